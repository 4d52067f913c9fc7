#pragma once

// Other engines' saved settings, as tauloop configs.

#include <tauloop/internal/node.hpp>
#include <tauloop/internal/settings.hpp>

#include <istream>
#include <string>
#include <string_view>

namespace tauloop::internal {

struct Imported {
  std::string yaml;
  /// The active settings that it does not honour. The YAML's comments name them too.
  Names losses;
};

struct ImportOptions {
  std::string engine = {};   ///< If it is empty, it is told from the file.
  std::string section = {};  ///< Which settings to take from a file that has several.
};

/// Neither the result nor an error quotes a value that is not a sampler's, since it may be a prompt
/// or a key.
Imported import_settings(std::string_view text, const std::string& origin,
                         const ImportOptions& options);

/// The same for a GGUF file, which is too large to read whole.
Imported import_gguf(std::istream& file, const std::string& origin, const ImportOptions& options);

struct ImportedRequest {
  Node config;
  Names losses;
};

/// The config that samples as llama-server does for a request with these fields.
ImportedRequest import_request(const Node& fields);

inline bool is_gguf(std::string_view start) { return start.starts_with("GGUF"); }

Names engine_names();

bool is_modelfile(std::string_view text);

/// Whether it has a key that another engine writes, other than `ours`.
bool is_foreign(const Node& document, const Names& ours);

inline constexpr const char* advice_to_import =
    "\n  if these are another engine's settings, convert them with: tauloop import FILE > my.yaml";

}  // namespace tauloop::internal
