#pragma once

#include "entries.hpp"

#include <tauloop/internal/json.hpp>
#include <tauloop/internal/keys.hpp>

#include <string>

namespace tauloop::internal::importing {

/// A file as one engine reads it. Settings go by their names in the table's `spellings`.
class Saved {
 public:
  Saved(const Entries& entries, const Node& engine) : entries_(entries), engine_(engine) {}

  /// A field of the engine's entry in engines.yaml.
  const Node& fact(std::string_view name) const { return at(engine_, name); }

  const Entries& entries() const { return entries_; }

  /// The spellings of a setting that reach this engine.
  Names spellings_of(const std::string& setting) const;

  /// The file's entry under one of these names, unless it is null.
  const Node* entry(const Names& spellings) const;

  /// The file's value, or else the engine's default. It is null if the engine has no such setting.
  const Node& value(const std::string& setting) const;

  bool has(const std::string& setting) const { return value(setting).kind != Node::Kind::null; }
  bool flag(const std::string& setting) const { return number(setting) != 0; }

  /// In our units, without the noise of a float, and within our range for it. `otherwise` is for a
  /// setting that the engine lacks.
  double number(const std::string& setting, double otherwise = 0) const;

 private:
  const Entries& entries_;
  const Node& engine_;
};

/// What one file comes to, in the order that it is to be written.
struct Conversion {
  Json config = Json::object();
  Names notes;
  Names losses;    ///< What the engine applied, or may have, and the config does not.
  Names left_out;  ///< Settings that are on in the file, but which the engine did not apply.
};

Conversion convert(const Saved& saved);

/// The stages that ran, on or off, by our names for them.
Names source_order(const Saved& saved, Names& losses);
Names order_beside_mirostat(const Saved& saved, Names& losses);

/// Adds the cut that an engine makes before its chain. `chain` has the stages that are on.
void write_first_cut(const Saved& saved, Names& chain, Conversion& made);

/// Reports the cases in which a stage of the engine's does not do what ours of that name does.
void report_differences(const Saved& saved, const Names& chain, Conversion& made);

/// Reports each setting that is on in the file and not in the config. `running` are the stages that
/// the engine ran.
void report_unused_settings(const Saved& saved, const Names& running, Conversion& made);

/// The file's biases and bans, as a `logit_bias`.
Json biases_of(const Saved& saved, Conversion& made);

Json breakers_of(const Saved& saved);

}  // namespace tauloop::internal::importing
