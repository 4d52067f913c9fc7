#pragma once

#include <tauloop/core/error.hpp>
#include <tauloop/core/option.hpp>

#include <algorithm>
#include <cmath>
#include <optional>

namespace tauloop::internal {

/// The options of a stage or a controller that has a struct of them. Each row names a member once,
/// and gives the constructor's check, the config's key and the factory's reading of it.
template <class Struct>
class Table {
 public:
  /// An option's default is its member's initial value. If that is NaN, the option is required. If
  /// it is ±DBL_MAX or nullopt, the option may be left unset.
  struct Row {
    template <class Number, class Owner>
    Row(Number Owner::*member, const std::string& name, double low, double high, std::string help) {
      const double usual = std::optional<double>(Struct{}.*member).value_or(DBL_MAX);
      if constexpr (std::is_integral_v<Number>) {
        option = Option::integer(name, Struct{}.*member, low, high);
        read = [=](Struct& made, const Values& values) {
          made.*member = static_cast<Number>(values.integer(name));
        };
      } else {
        option = std::isnan(usual)
                     ? Option::required(name, low, high)
                     : Option::number(name, std::abs(usual) < DBL_MAX ? usual : Value(), low, high);
        read = [=](Struct& made, const Values& values) {
          if (values.has(name)) made.*member = static_cast<Number>(values.number(name));
        };
      }
      option.help = std::move(help);
      // A float that was read at the limit may have been rounded past it.
      if constexpr (std::is_same_v<Number, float>) low = static_cast<float>(low);
      check = [=](const Struct& given) {
        return require_range(name, std::optional<double>(given.*member).value_or(low), low, high);
      };
    }

    /// The choices are in the order of the enumeration.
    template <class Choice>
    Row(Choice Struct::*member, const std::string& name, const std::vector<std::string>& choices,
        std::string help)
        : option(Option::choice(name, choices).with_help(std::move(help))),
          read([=](Struct& made, const Values& values) {
            made.*member = static_cast<Choice>(std::ranges::find(choices, values.choice(name)) -
                                               choices.begin());
          }),
          check([=](const Struct& given) { return static_cast<double>(given.*member); }) {
      option.fallback = choices.at(static_cast<std::size_t>(Struct{}.*member));
    }

    Row(bool Struct::*member, const std::string& name, std::string help)
        : Row(member, name, {"false", "true"}, std::move(help)) {}

    Row(TokenNames Struct::*member, const std::string& name, std::string help)
        : option(Option{name, Option::Type::tokens, TokenNames()}.with_help(std::move(help))),
          read([=](Struct& made, const Values& values) {
            made.*member = values.get<TokenNames>(name);
          }) {}

    Option option;
    std::function<void(Struct&, const Values&)> read;
    std::function<double(const Struct&)> check;
  };

  Table(std::initializer_list<Row> rows) : rows_(rows) {}

  std::vector<Option> options() const {
    std::vector<Option> all;
    for (const Row& row : rows_) all.push_back(row.option);
    return all;
  }

  Struct read(const Values& values) const {
    Struct made;
    for (const Row& row : rows_) row.read(made, values);
    return made;
  }

  /// Throws an InputError that names an option which is out of range. Returns the numbers, flags
  /// and choices in order, for Component::keep_settings.
  std::vector<double> check(const Struct& given) const {
    std::vector<double> numbers;
    for (const Row& row : rows_) {
      if (row.check) numbers.push_back(row.check(given));
    }
    return numbers;
  }

 private:
  std::vector<Row> rows_;
};

/// Returns `value`, or throws an InputError that names the option and its range.
inline double checked(const Option& option, double value) {
  return require_range(option.name, value, option.low, option.high);
}

}  // namespace tauloop::internal
