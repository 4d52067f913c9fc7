#pragma once

#include "engines.hpp"

#include <tauloop/internal/json.hpp>
#include <tauloop/internal/keys.hpp>

#include <map>
#include <string>

namespace tauloop::internal::importing {

/// A file's entries by their lower-case keys, with those of its wrappers.
using Entries = std::map<std::string, const Node*>;

Entries entries_in(const Node& document);

/// A file as one engine reads it. Settings go by their names in the table's `spellings`.
class Saved {
 public:
  Saved(const Entries& entries, const Node& engine) : entries_(entries), engine_(engine) {}

  const Node& fact(std::string_view name) const { return at(engine_, name); }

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
  Names losses;
};

Conversion convert(const Saved& saved);

/// The stages that ran, on or off, by our names for them.
Names source_order(const Saved& saved);
Names order_beside_mirostat(const Saved& saved);

/// The file's biases and bans, as a `logit_bias`.
Json biases_of(const Saved& saved, Names& losses);

Json breakers_of(const Saved& saved);

}  // namespace tauloop::internal::importing
