#include <tauloop/configs/registry.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/keys.hpp>

#include <algorithm>
#include <utility>

namespace tauloop {
namespace {

void require_name(const std::string& name, const internal::Names& taken) {
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != name.npos) {
    throw InputError("Registry: the name '" + name + "' is not in snake_case");
  }
  if (std::ranges::find(taken, name) != taken.end()) {
    throw InputError("Registry: the name '" + name + "' is taken");
  }
}

template <class Product>
void require_valid(const Definition<Product>& definition, internal::Names taken_options) {
  if (!definition.make)
    throw InputError("Registry: '" + definition.name + "' has no make function");
  for (const Option& option : definition.options) {
    require_name(option.name, taken_options);
    taken_options.push_back(option.name);
  }
}

template <class Definitions>
void make_way(const std::string& name, Definitions& definitions, internal::Names& replaceable) {
  const auto found = std::ranges::find(definitions, name, &Definitions::value_type::name);
  if (found != definitions.end() && std::erase(replaceable, name) > 0) definitions.erase(found);
}

}  // namespace

Option Option::number(std::string name, Value fallback, double low, double high) {
  if (const auto* whole = std::get_if<std::int64_t>(&fallback))
    fallback = static_cast<double>(*whole);
  return {std::move(name), Type::number, std::move(fallback), low, high};
}

Option Option::required(std::string name, double low, double high) {
  Option option = number(std::move(name), low, low, high);
  option.needed = true;
  return option;
}

Option Option::integer(std::string name, std::int64_t fallback, double low, double high) {
  return {std::move(name), Type::integer, fallback, std::max(low, -0x1p53), std::min(high, 0x1p53)};
}

Option Option::choice(std::string name, std::vector<std::string> choices) {
  Value first = choices.at(0);
  return {.name = std::move(name),
          .type = Type::choice,
          .fallback = std::move(first),
          .choices = std::move(choices)};
}

Option Option::flag(std::string name, bool fallback) {
  Option option = choice(std::move(name), {"false", "true"});
  option.fallback = option.choices[fallback ? 1 : 0];
  return option;
}

Option Option::with_help(std::string text) const {
  Option option = *this;
  option.help = std::move(text);
  return option;
}

void Registry::add_stage(StageDefinition definition) {
  static const internal::Names general = internal::names_of(internal::general_keys({}));
  require_name(definition.name, general);
  require_valid(definition, {});
  make_way(definition.name, stages_, replaceable_);
  require_name(definition.name, internal::names_of(stages_));
  places_[definition.name] = definition.name;
  stages_.push_back(std::move(definition));
}

void Registry::add_edit(StageDefinition definition) {
  add_stage(std::move(definition));
  places_[stages_.back().name] = "";
}

void Registry::add_alternative(const std::string& usual, StageDefinition definition) {
  const std::string place = place_of(usual);
  add_stage(std::move(definition));
  places_[stages_.back().name] = place;
}

void Registry::add_controller(ControllerDefinition definition) {
  require_valid(definition, {"type"});
  make_way(definition.name, controllers_, replaceable_);
  require_name(definition.name, internal::names_of(controllers_));
  controllers_.push_back(std::move(definition));
}

}  // namespace tauloop
