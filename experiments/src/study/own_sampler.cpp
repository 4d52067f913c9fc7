#include "study/reading.hpp"

namespace tauloop::study {

void read_own_sampler(const internal::Node& sampler, Variant& variant,
                      const std::filesystem::path& folder) {
  const internal::Node* target = sampler.find("python");
  const internal::Node* params = sampler.find("params");
  if (params != nullptr && target == nullptr)
    params->fail(
        "params are for a sampler of your own, which 'python' names; did you mean config?");
  if (target == nullptr) return;
  const std::size_t colon = text_of(*target, "python").rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == target->text.size())
    target->fail("python must be file.py:Class or module:Class");
  variant.own.target = target->text;
  const std::string module = target->text.substr(0, colon);
  const std::filesystem::path file = folder / (module.ends_with(".py") ? module : module + ".py");
  std::error_code unusable;
  if (module.ends_with(".py") || std::filesystem::exists(file, unusable)) {
    variant.own.source = read_named(
        {.kind = internal::Node::Kind::scalar, .where = target->where, .text = file.string()}, {});
  }
  variant.params = params != nullptr ? *params : internal::Node{.where = target->where};
  if (variant.params.kind == internal::Node::Kind::null)
    variant.params.kind = internal::Node::Kind::map;
  if (variant.params.kind != internal::Node::Kind::map)
    variant.params.fail("params must be a map of the class's keyword arguments");
}

}  // namespace tauloop::study
