#pragma once

#include <tauloop/core/controller.hpp>
#include <tauloop/core/stage.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/filters/token_name.hpp>

#include <cfloat>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace tauloop {

using TokenNames = std::vector<TokenName>;

/// A checked setting: absent, a number, a whole number, the name of a choice, or tokens.
using Value = std::variant<std::monostate, double, std::int64_t, std::string, TokenNames, Biases>;

/// The settings of one stage or controller, with the defaults filled in. A stage's also
/// hold the config's `min_keep`.
struct Values {
  std::map<std::string, Value, std::less<>> by_name;

  template <class T>
  const T& get(const std::string& name) const {
    return std::get<T>(by_name.at(name));
  }
  bool has(const std::string& name) const { return by_name.at(name).index() != 0; }
  double number(const std::string& name) const { return std::get<double>(by_name.at(name)); }
  std::int64_t integer(const std::string& name) const {
    return std::get<std::int64_t>(by_name.at(name));
  }
  const std::string& choice(const std::string& name) const {
    return std::get<std::string>(by_name.at(name));
  }
  bool flag(const std::string& name) const { return choice(name) == "true"; }
};

/// One setting, declared once. The loader, its errors, the schema and the help come from this.
struct Option {
  enum class Type : std::uint8_t { number, integer, choice, tokens, biases };

  std::string name;
  Type type = Type::number;
  Value fallback = {};  ///< The default. Without one the setting may be absent, or null.
  double low = -DBL_MAX;
  double high = DBL_MAX;
  std::vector<std::string> choices = {};

  /// A default that follows from the other options.
  std::function<Value(const Values&)> derive = {};

  bool needed = false;  ///< Leaving it out is an error.

  /// For the schema and the reference. It may hold Markdown's backticks.
  std::string help = {};

  Option with_help(std::string text) const;

  static Option number(std::string name, Value fallback, double low = -DBL_MAX,
                       double high = DBL_MAX);
  static Option required(std::string name, double low, double high = DBL_MAX);
  static Option integer(std::string name, std::int64_t fallback, double low, double high);

  /// The first choice is the default.
  static Option choice(std::string name, std::vector<std::string> choices);

  /// A choice of true or false.
  static Option flag(std::string name, bool fallback = false);
  bool is_flag() const { return choices == std::vector<std::string>{"false", "true"}; }
};

/// A name that configs can use, and how to make what it names.
template <class Product>
struct Definition {
  std::string name;
  std::string summary;

  /// A stage whose only option has the stage's own name is written `name: value`. Any other is
  /// written as a map of its options, and is off when absent.
  std::vector<Option> options;

  /// May throw InputError. A stage's may return null, for settings that turn it off.
  std::function<std::shared_ptr<const Product>(const Values&)> make;
};

using StageDefinition = Definition<Stage>;
using ControllerDefinition = Definition<Controller>;

/// The table of names. A new one holds the built-in stages and controllers. Adding a name that is
/// taken is an error, with one exception: yours replaces a built-in that is newer than the first
/// release, so that a program which already uses that name keeps working.
class Registry {
 public:
  Registry();

  /// The stage runs after those added before it, unless a config's `order` says otherwise.
  void add_stage(StageDefinition definition);

  /// An edit runs before every other stage, and has no place in `order`.
  void add_edit(StageDefinition definition);

  /// An alternative runs in the place of the stage `usual`, and a config may have only one of them.
  void add_alternative(const std::string& usual, StageDefinition definition);

  void add_controller(ControllerDefinition definition);

  const std::vector<StageDefinition>& stages() const { return stages_; }

  /// A stage's name in `order`: its own, its usual stage's, or none for an edit.
  const std::string& place_of(const std::string& stage) const { return places_.at(stage); }

  /// The first is the default `type`.
  const std::vector<ControllerDefinition>& controllers() const { return controllers_; }

 private:
  struct Empty {};
  explicit Registry(Empty /*tag*/) {}
  static const Registry& built_in();

  std::vector<StageDefinition> stages_;
  std::map<std::string, std::string> places_;
  std::vector<ControllerDefinition> controllers_;
  std::vector<std::string> replaceable_;  ///< Built-in names that a user may take over.
};

}  // namespace tauloop
