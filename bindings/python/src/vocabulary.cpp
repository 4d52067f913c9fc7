#include "vocabulary.hpp"

#include "gil.hpp"

namespace tauloop::python {
namespace {

std::vector<std::string> texts_in(nb::handle source) {
  const nb::object listed = call_helper("tauloop._arrays", "as_vocabulary", source);
  std::vector<std::string> texts;
  for (const nb::handle text : listed) {
    const auto bytes = nb::borrow<nb::bytes>(text);
    texts.emplace_back(bytes.c_str(), bytes.size());
  }
  return texts;
}

}  // namespace

LazyVocabulary::LazyVocabulary(nb::handle source, bool may_fail)
    : shared_(nb::isinstance<LazyVocabulary>(source)
                  ? nb::cast<const LazyVocabulary&>(source).shared_
                  : std::make_shared<Shared>(Shared{nb::borrow(source), may_fail})) {}

Pipeline LazyVocabulary::bind(const Config& config) {
  auto& [source, may_fail, texts, bound] = *shared_;
  if (source.is_none() || !config.uses_vocabulary()) return config.pipeline();
  if (const auto found = bound.find(config.json()); found != bound.end()) return found->second;
  try {
    if (texts.empty()) texts = texts_in(source);
  } catch (const nb::python_error& error) {
    if (!may_fail || config.needs_vocabulary() || !error.matches(PyExc_ValueError)) throw;
  }
  // A server's requests may each bring another config, so only so many are kept.
  constexpr std::size_t most_kept = 64;
  if (bound.size() == most_kept) bound.clear();
  return bound.emplace(config.json(), config.pipeline().with_vocabulary(texts)).first->second;
}

nb::object LazyVocabulary::used() const {
  if (shared_->texts.empty()) return nb::none();
  nb::list texts;
  for (const std::string& text : shared_->texts) texts.append(nb::bytes(text.data(), text.size()));
  return {std::move(texts)};
}

}  // namespace tauloop::python
