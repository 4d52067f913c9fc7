#include "backends/llama_settings.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace tauloop::server {
namespace {

namespace fs = std::filesystem;
using internal::environment;

/// "--api_key" is the flag "--api-key" to llama-server.
bool is_flag(std::string word, LlamaSettings::Names names) {
  std::ranges::replace(word, '_', '-');
  return std::ranges::count(names, word) > 0;
}

constexpr const char* for_https = "for HTTPS, put a reverse proxy in front of tauloop";

std::string unescaped(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != text.npos; ++at) {
    const std::size_t kind = std::string_view("nrt'\"\\").find(text[at + 1]);
    if (kind != text.npos) text.replace(at, 2, 1, "\n\r\t'\"\\"[kind]);
  }
  return text;
}

}  // namespace

LlamaSettings::LlamaSettings(const Options& options) : options_(options) {
  if (!options.upstream) return;
  for (const std::string& word : {options.model, options.llama_server,
                                  options.server_flags.empty() ? "" : options.server_flags[0]}) {
    if (!word.empty())
      throw InputError(
          fmt::format("'{}' was not expected; with --upstream, no llama-server is run", word));
  }
}

std::vector<std::string> LlamaSettings::values(Names flag) const {
  std::vector<std::string> found;
  const std::vector<std::string>& words = options_.server_flags;
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    if (is_flag(words[at], flag)) found.push_back(words[++at]);
  }
  return found;
}

std::string LlamaSettings::value(Names flag, const char* variable) const {
  if (options_.upstream) return "";  // The variables are then that server's.
  const std::vector<std::string> given = values(flag);
  return given.empty() ? environment(variable) : given.back();
}

bool LlamaSettings::is_on(Names flag, const char* variable) const {
  return is_flag(value({}, variable), {"1", "on", "true", "enabled"}) ||
         std::ranges::any_of(options_.server_flags,
                             [&](const std::string& word) { return is_flag(word, flag); });
}

std::string LlamaSettings::model() const {
  for (const std::string& name : {value({"-hf", "-hfr", "--hf-repo"}, "LLAMA_ARG_HF_REPO"),
                                  options_.model, value({"-m", "--model"}, "LLAMA_ARG_MODEL")}) {
    if (!name.empty()) return name;
  }
  return "";
}

bool LlamaSettings::is_downloaded() const {
  return !(value({"-hf", "-hfr", "--hf-repo"}, "LLAMA_ARG_HF_REPO") +
           value({"-mu", "--model-url"}, "LLAMA_ARG_MODEL_URL") +
           value({"-dr", "--docker-repo"}, "LLAMA_ARG_DOCKER_REPO"))
              .empty();
}

bool LlamaSettings::only_prints() const {
  return is_on({"--version", "--usage", "--help", "-h", "--list-devices", "-cl", "--cache-list",
                "--completion-bash", "--license"});
}

bool LlamaSettings::shows_whole_log() const {
  return options_.verbose || is_on({"-v", "--verbose", "--log-verbose"});
}

nlohmann::json LlamaSettings::unreported_defaults() const {
  nlohmann::json defaults = nlohmann::json::object();
  for (const auto& [flag, name] : {std::pair("--adaptive-target", "adaptive_target"),
                                   {"--adaptive-decay", "adaptive_decay"}}) {
    if (const std::string text = value({flag}, ""); !text.empty())
      defaults[name] = std::strtod(text.c_str(), nullptr);
  }
  for (const std::string& breaker : values({"--dry-sequence-breaker"})) {
    nlohmann::json& breakers = defaults["dry_sequence_breakers"];
    if (breaker == "none") breakers = nlohmann::json::array();
    if (breaker != "none")
      breakers.push_back(is_on({"--no-escape"}) ? breaker : unescaped(breaker));
  }
  return defaults;
}

std::vector<std::string> LlamaSettings::flags() const {
  std::vector<std::string> words;
  if (!options_.model.empty()) words = {"--model", options_.model};
  // Newer builds would name the model by its whole path, and that is in every preset's name too.
  // After --model that name stays, since clients of llama-server may know it.
  const std::string file_name = fs::path(options_.model).filename().string();
  if (!file_name.empty() && value({"-a", "--alias"}, "LLAMA_ARG_ALIAS").empty() &&
      file_name.find(',') == file_name.npos)  // A comma would make two aliases.
    words.insert(words.end(), {"--alias", file_name});
  for (std::size_t at = 0; at < options_.server_flags.size(); ++at) {
    const std::string& word = options_.server_flags[at];
    if (is_flag(word, {"--api-prefix", "--cors-origins"}) &&
        at + 1 < options_.server_flags.size()) {
      ++at;
    } else if (!is_flag(word, {"--reuse-port"})) {
      words.push_back(word);
    }
  }
  return words;
}

LlamaSettings::Names LlamaSettings::proxys_variables() {
  static const Names names{"TAULOOP_API_KEY",        "TAULOOP_UPSTREAM_KEY",
                           "LLAMA_ARG_API_KEY_FILE", "LLAMA_ARG_API_PREFIX",
                           "LLAMA_ARG_HOST",         "LLAMA_ARG_PORT",
                           "LLAMA_ARG_REUSE_PORT",   "LLAMA_ARG_CORS_ORIGINS"};
  return names;
}

void LlamaSettings::check(bool has_key) const {
  if (options_.upstream) return;
  if (!options_.model.empty() && !values({"-m", "--model"}).empty())
    throw InputError("the model is named twice; keep either the first word or --model");
  const auto refuse = [&](const char* flag, const char* variable, const char* advice) {
    if (!is_on({flag}) &&
        (environment(variable).empty() || is_flag(environment(variable), {"0", "off", "false"})))
      return;
    throw InputError(
        fmt::format("{} cannot be honoured; {}", is_on({flag}) ? flag : variable, advice));
  };
  refuse("--ssl-key-file", "LLAMA_ARG_SSL_KEY_FILE", for_https);
  refuse("--ssl-cert-file", "LLAMA_ARG_SSL_CERT_FILE", for_https);
  refuse("--connect", "LLAMA_ARG_CONNECT", "its tunnel would lead past tauloop");
  check_config_files(has_key);

  // llama-server would refuse this too, if it knew who can reach it.
  const bool has_tools = !(value({"--tools"}, "LLAMA_ARG_TOOLS") +
                           value({"--mcp-servers-config"}, "LLAMA_ARG_MCP_SERVERS_CONFIG") +
                           value({"--mcp-servers-json"}, "LLAMA_ARG_MCP_SERVERS_JSON"))
                              .empty() ||
                         is_on({"-ag", "--agent"}, "LLAMA_ARG_AGENT") ||
                         is_on({"--ui-mcp-proxy", "--webui-mcp-proxy"}, "LLAMA_ARG_UI_MCP_PROXY");
  if (has_tools && options_.needs_no_key && !is_on({"--allow-unauthenticated-tools"}))
    throw InputError(
        "with --no-api-key, anyone could run llama-server's tools; give a key instead");
}

/// llama-server reads these files by itself, but what they say about clients would apply only to
/// its private socket.
void LlamaSettings::check_config_files(bool has_key) const {
  constexpr std::size_t most_bytes = 1 << 20;
  const std::string own = environment("XDG_CONFIG_HOME");
  const fs::path users = own.empty() ? environment("HOME") + "/.config" : own;
  for (const fs::path& folder : {fs::path("/etc"), users}) {
    const fs::path path = folder / "llama.cpp/config.ini";
    if (std::error_code ignored; !fs::exists(path, ignored)) continue;
    for (const std::string& line : internal::split(internal::read_text(path, most_bytes), '\n')) {
      std::string name =
          internal::lower_case(internal::trimmed(line.substr(0, line.find_first_of("=#;["))));
      std::ranges::replace(name, '_', '-');
      for (const std::string_view prefix : {"llama-arg-", "llama-"}) {
        if (name.starts_with(prefix)) name.erase(0, prefix.size());
      }
      const bool is_lost = (name.starts_with("api-key") && !has_key) || name == "api-prefix" ||
                           (name == "host" && !options_.host) ||
                           (name == "port" && !options_.port) ||
                           ((name == "tools" || name == "agent" || name.find("mcp") != name.npos) &&
                            options_.needs_no_key);
      if (!is_lost && !name.starts_with("ssl-") && name != "connect") continue;
      throw InputError(
          fmt::format("{} sets {}, which tauloop serve does not take from there; {}", path.string(),
                      name, name.starts_with("ssl-") ? for_https : "move it to the command line"));
    }
  }
}

}  // namespace tauloop::server
