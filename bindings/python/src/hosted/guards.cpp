// `_Guard` and `_Guards`: the loop guard for a host that samples by itself. They read only tokens.

#include "../arguments.hpp"
#include "../vocabulary.hpp"
#include "layout.hpp"

#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/internal/loop_watch.hpp>

#include <nanobind/stl/tuple.h>

#include <tuple>

namespace tauloop::python {
namespace {

using Tokens = std::vector<Token>;

/// Makes a token all but certain, unless the host has masked it.
constexpr float forcing_logit = 1e6;

/// Watches one text.
class Guard {
 public:
  Guard(nb::handle config, nb::handle prompt, nb::handle vocabulary)
      : pipeline_(LazyVocabulary(vocabulary).bind(config_from(config))),
        guard_(find_guard(pipeline_)),
        tokens_(tokens_from(prompt)),
        prompt_length_(tokens_.size()) {
    if (guard_ == nullptr) throw InputError("the config has no loop guard");
    read_prompt();
  }

  void add(Token token) {
    const bool stops = guard_->options().action == LoopGuardOptions::Action::stop;
    if (stops && has_alarm() && stop_length_ == 0) stop_length_ = tokens_.size() + 1;
    tokens_.push_back(token);
    watch_->add({token});
  }

  /// Returns whether the text should end here.
  bool add_all(nb::handle tokens) {
    for (const Token token : tokens_from(tokens)) {
      add(token);
      was_suspected_ = was_suspected_ || is_suspected();
      has_looped_ = has_looped_ || has_alarm();
    }
    return should_stop();
  }

  /// Makes the text the host's, which has this length and last token, and otherwise our tokens.
  void follow(std::size_t length, Token last) {
    if (length <= prompt_length_) return shorten(prompt_length_);
    if (length <= tokens_.size() && tokens_[length - 1] == last) return shorten(length);
    shorten(length - 1);
    while (tokens_.size() < length) add(last);
  }

  bool is_suspected() const { return watch_->is_suspected() || has_alarm(); }
  bool has_alarm() const { return watch_->steering().alarm; }
  bool should_stop() const { return stop_length_ > 0; }
  bool was_suspected() const { return was_suspected_; }
  bool has_looped() const { return has_looped_; }
  bool is_in_loop() const { return has_alarm() && watch_->is_suspected(); }
  std::size_t length() const { return tokens_.size(); }

  /// The tokens that the next step should avoid, each once, and by how many nats.
  std::pair<Tokens, float> steering() const {
    Tokens repeating;
    if (!has_alarm() || !guard_->options().steers()) return {};
    watch_->find_repeating([&](Token token) {
      repeating.push_back(token);
      return false;
    });
    std::ranges::sort(repeating);
    repeating.erase(std::unique(repeating.begin(), repeating.end()), repeating.end());
    return {std::move(repeating), static_cast<float>(watch_->steering().pressure)};
  }

 private:
  void read_prompt() {
    watch_.reset(static_cast<internal::LoopWatch*>(guard_->make_memory().release()));
    for (const Token token : std::span(tokens_).first(prompt_length_)) {
      if (token >= 0) watch_->add({.token = token, .in_prompt = true});
    }
  }

  void shorten(std::size_t length) {
    if (stop_length_ > length) stop_length_ = 0;
    while (tokens_.size() > length && watch_->take_back({tokens_.back()})) tokens_.pop_back();
    if (tokens_.size() <= length) return;
    tokens_.resize(length);
    read_prompt();
    for (const Token token : std::span(tokens_).subspan(prompt_length_)) watch_->add({token});
  }

  Pipeline pipeline_;
  const LoopGuard* guard_;
  Tokens tokens_;
  std::size_t prompt_length_;
  std::unique_ptr<internal::LoopWatch> watch_;
  std::size_t stop_length_ = 0;  ///< At which the text is to end, or 0.
  bool was_suspected_ = false;   ///< These two are kept up by `add_all`.
  bool has_looped_ = false;
};

/// A guard for each of vLLM's slots that has one.
class Guards {
 public:
  Guards(const Guards&) = delete;
  Guards(int slots, nb::handle vocabulary)
      : vocabulary_(nb::borrow(vocabulary)), slots_(static_cast<std::size_t>(slots)) {}

  /// `generated` has tokens only if the host has pre-empted the request.
  void start(int slot, nb::handle config, nb::handle prompt, nb::handle generated,
             nb::handle ends) {
    Guard guard(config, prompt, vocabulary_);
    guard.add_all(generated);
    const std::size_t length = guard.length();
    at(slot) = {std::move(guard), tokens_from(ends), length};
  }

  void leave(int slot) { at(slot).reset(); }

  /// Whether the last step that was read had a text that may be in a loop.
  bool has_suspicion() const { return has_suspicion_; }

  /// Reads a step's tokens. Returns rows, tokens and what to add to their logits, or None.
  std::optional<std::tuple<nb::object, nb::object, nb::object>> read(Layout::Table table) {
    const Layout layout(std::move(table));
    std::vector<std::int64_t> rows;
    std::vector<std::int64_t> tokens;
    std::vector<float> amounts;
    has_suspicion_ = false;
    for (int row = 0; row < layout.rows(); ++row) {
      auto& watched = at(layout.slot(row));
      if (!watched || layout.length(row) < watched->known_at_start) continue;
      Guard& guard = watched->guard;
      guard.follow(layout.length(row), layout.last(row));
      if (!guard.is_suspected() && !guard.should_stop()) continue;
      has_suspicion_ = true;
      const auto [avoided, nats] = guard.steering();
      for (const Token token : guard.should_stop() ? watched->ends : avoided) {
        rows.push_back(row);
        tokens.push_back(token);
        amounts.push_back(guard.should_stop() ? forcing_logit : -nats);
      }
    }
    if (rows.empty()) return std::nullopt;
    return {{as_array(std::move(rows)), as_array(std::move(tokens)), as_array(std::move(amounts))}};
  }

 private:
  struct Watched {
    Guard guard;
    Tokens ends;
    std::size_t known_at_start;  ///< Rows for fewer tokens than this are thrown away.
  };

  std::optional<Watched>& at(int slot) { return slots_.at(static_cast<std::size_t>(slot)); }

  nb::object vocabulary_;
  std::vector<std::optional<Watched>> slots_;
  bool has_suspicion_ = false;
};

}  // namespace

void bind_guards(nb::module_& module) {
  module.attr("_FORCING_LOGIT") = forcing_logit;
  nb::class_<Guard>(module, "_Guard")
      .def(nb::init<nb::handle, nb::handle, nb::handle>(), "config"_a, "prompt"_a,
           "vocabulary"_a.none())
      .def("add", &Guard::add_all)
      .def_prop_ro("was_suspected", &Guard::was_suspected)
      .def_prop_ro("has_looped", &Guard::has_looped)
      .def_prop_ro("is_in_loop", &Guard::is_in_loop);
  nb::class_<Guards>(module, "_Guards")
      .def(nb::init<int, nb::handle>(), "slots"_a, "vocabulary"_a.none())
      .def("start", &Guards::start)
      .def("leave", &Guards::leave)
      .def("read", &Guards::read)
      .def_prop_ro("has_suspicion", &Guards::has_suspicion);
}

}  // namespace tauloop::python
