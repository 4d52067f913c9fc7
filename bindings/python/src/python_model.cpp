#include "python_model.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>
#include <vector>

namespace tauloop::python {
namespace {

using namespace nb::literals;
using Tokens = std::vector<Token>;

/// A back end holds the keys and values of one *wave*: sequences that began together, and can only
/// leave. Feeding any other sequence starts a new wave, from the tokens that are kept here.
class PythonModel final : public LanguageModel {
 public:
  PythonModel(const nb::object& backend, const std::string& name) : backend_(hold(backend)) {
    const nb::object info = backend.attr("info");
    for (const nb::handle text : backend.attr("vocabulary")) {
      const auto bytes = nb::cast<nb::bytes>(text);
      texts_.emplace_back(bytes.c_str(), bytes.size());
    }
    info_ = {name,
             nb::cast<std::string>(info.attr("revision")),
             static_cast<int>(texts_.size()),
             nb::cast<int>(info.attr("context")),
             nb::cast<Tokens>(info.attr("end_of_text")),
             nb::cast<std::size_t>(info.attr("weight_bytes")),
             nb::cast<std::size_t>(info.attr("cache_bytes_per_token")),
             true,
             nb::cast<std::map<std::string, std::string>>(info.attr("options"))};
  }

  const ModelInfo& info() const override { return info_; }
  std::string_view text_of(Token token) const override {
    return texts_.at(static_cast<std::size_t>(token));
  }

  Tokens encode(std::string_view text) const override {
    return in_python([&] { return nb::cast<Tokens>(backend_->attr("encode")(text)); });
  }

  std::string as_prompt(std::string_view text) const override {
    return in_python([&] { return nb::cast<std::string>(backend_->attr("as_prompt")(text)); });
  }

  std::unique_ptr<Cache> new_cache(int capacity, const Cache* prefix) const override {
    auto sequence = std::make_unique<Sequence>();
    if (prefix != nullptr) sequence->tokens = static_cast<const Sequence*>(prefix)->tokens;
    sequence->capacity = capacity;
    return sequence;
  }

  void forward(std::span<const Feed> feeds, std::span<float> logits) override {
    const auto outputs = static_cast<std::size_t>(feeds[0].outputs);
    if (std::ranges::any_of(feeds, [&](const Feed& feed) { return of(feed).wave != wave_; }))
      start_wave(feeds);
    ++wave_;  // Those that are not fed now have left.
    std::vector<int> rows;
    std::vector<Tokens> tokens;
    for (const Feed& feed : feeds) {
      Sequence& sequence = of(feed);
      if (feed.tokens.size() != feeds[0].tokens.size() || feed.outputs != feeds[0].outputs)
        throw Error("a wave's sequences must advance together");
      rows.push_back(std::exchange(sequence.row, static_cast<int>(rows.size())));
      sequence.wave = wave_;
      sequence.tokens.insert(sequence.tokens.end(), feed.tokens.begin(), feed.tokens.end());
      tokens.emplace_back(feed.tokens.begin(), feed.tokens.end());
    }
    in_python([&] {
      const nb::ndarray<nb::numpy, float> out(logits.data(), {feeds.size(), outputs, texts_.size()},
                                              nb::none());
      backend_->attr("advance")(rows, tokens, nb::cast(out, nb::rv_policy::reference));
    });
  }

 private:
  struct Sequence final : Cache {
    Tokens tokens;
    int capacity = 0;
    long wave = -1;
    int row = 0;
  };

  static Sequence& of(const Feed& feed) { return *static_cast<Sequence*>(feed.cache); }

  void start_wave(std::span<const Feed> feeds) {
    std::map<Tokens, std::size_t> numbers;
    std::vector<Tokens> prefixes;
    std::vector<std::size_t> owners;
    int capacity = 0;
    for (const Feed& feed : feeds) {
      const auto [number, fresh] = numbers.try_emplace(of(feed).tokens, prefixes.size());
      if (fresh) prefixes.push_back(of(feed).tokens);
      of(feed).row = static_cast<int>(owners.size());
      owners.push_back(number->second);
      capacity = std::max(capacity, of(feed).capacity);
    }
    in_python([&] { backend_->attr("start")(prefixes, owners, capacity); });
  }

  Held backend_;
  ModelInfo info_;
  std::vector<std::string> texts_;
  long wave_ = 0;
};

}  // namespace

std::unique_ptr<LanguageModel> open_python_model(const ModelOptions& options) {
  return in_python([&] {
    const nb::module_ backends = nb::module_::import_("tauloop._backend");
    const nb::object wanted = backends.attr("Options")(
        "name"_a = options.name, "revision"_a = options.revision, "threads"_a = options.threads,
        "dtype"_a = options.dtype, "device"_a = options.device, "chat"_a = options.chat);
    return std::make_unique<PythonModel>(
        backends.attr("open_backend")(options.chosen_backend(), wanted), options.name);
  });
}

}  // namespace tauloop::python
