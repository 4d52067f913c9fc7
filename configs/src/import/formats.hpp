#pragma once

// The files that are not a map of settings to begin with. Each reader makes such a map of one.

#include "engines.hpp"

#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::internal::importing {

struct Source {
  Node document;
  std::string engine = {};  ///< If the format tells it.
  Names notes = {};
  Names losses = {};
  bool is_yaml = false;  ///< Which points to text-generation-webui, the one engine that saves it.
  bool needs_a_setting = false;  ///< Without one, the user has probably picked the wrong file.
};

/// A Modelfile's parameters. The last of a repeated one counts, as in Ollama.
Node parse_modelfile(std::string_view text, const std::string& origin);

/// One of llama.cpp's options, by its name without dashes in front, or by its variable's.
struct Flag {
  std::string name;
  std::string value;
  std::string where;
};

/// The key of a request that a flag sets, or nothing if it does not bear on sampling.
std::string key_of_flag(std::string_view name);

/// The request that samples as these flags do. The last of a repeated one counts.
Source from_flags(const std::vector<Flag>& flags, const std::string& origin);

/// Nothing unless the text has a command line of llama.cpp's, alone or in a script.
std::optional<Source> read_command_line(std::string_view text, const std::string& origin);

/// Nothing unless it is an INI file, as llama-server's --models-preset takes.
std::optional<Source> read_server_presets(std::string_view text, const std::string& origin,
                                          const std::string& section);

/// The general.sampling keys of a GGUF file, which is read only as far as its metadata goes.
Source read_gguf(std::istream& file, const std::string& origin);

/// Nothing unless it is a preset of LM Studio's, whose fields are a list of keys and values.
std::optional<Source> read_lm_studio(const Node& document);

}  // namespace tauloop::internal::importing
