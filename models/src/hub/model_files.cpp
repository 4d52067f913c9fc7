#include "hub/model_files.hpp"

#include "hub/checksum.hpp"
#include "hub/http.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/file_lock.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <utility>

namespace tauloop {
namespace {

namespace fs = std::filesystem;
using internal::environment;

/// A name that is safe as one part of a path and of a URL.
bool is_plain(std::string_view part) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
  return !part.empty() && part.size() <= 128 && part.find_first_not_of(plain) == part.npos &&
         part[0] != '.' && part.find("..") == part.npos;
}

/// A branch, a tag or a commit, or one such as refs/pr/1.
bool is_revision(std::string_view name) {
  const std::size_t slash = name.find('/');
  return name.size() <= 255 && is_plain(name.substr(0, slash)) &&
         (slash == name.npos || is_revision(name.substr(slash + 1)));
}

std::string in_url(const std::string& revision) {
  std::string escaped;
  for (const char letter : revision) escaped += letter == '/' ? "%2F" : std::string(1, letter);
  return escaped;
}

bool is_commit(std::string_view revision) {
  return revision.size() == 40 && revision.find_first_not_of("0123456789abcdef") == revision.npos;
}

fs::path path_from(const char* variable, const fs::path& otherwise) {
  const std::string value = environment(variable);
  if (value.starts_with("~/")) return environment("HOME") + value.substr(1);
  return value.empty() ? otherwise : fs::path(value);
}

fs::path hub_home() {
  return path_from(
      "HF_HOME",
      path_from("XDG_CACHE_HOME", fs::path(environment("HOME")) / ".cache") / "huggingface");
}

std::string first_word(const fs::path& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

bool is_set(const char* variable) {
  const std::string value = internal::lower_case(environment(variable));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::string hub_token() {
  if (is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  const std::string token = environment("HF_TOKEN");
  return token.empty() ? first_word(path_from("HF_TOKEN_PATH", hub_home() / "token"))
                       : token.substr(0, token.find_first_of(" \r\n"));
}

std::string endpoint() {
  std::string url = environment("HF_ENDPOINT");
  while (url.ends_with('/')) url.pop_back();
  return url.empty() ? "https://huggingface.co" : url;
}

/// The seconds after which the server asks to be tried again, or 0.
double asked_wait(http::Response& response) {
  // A rate limit's header is like `"api";r=0;t=55`: no requests remain for the next 55 seconds.
  const std::string& limit = response.headers["ratelimit"];
  const std::size_t seconds = limit.find("t=", limit.rfind('"') + 1);
  if (response.status == 429 && seconds != limit.npos)
    return std::strtod(&limit[seconds + 2], nullptr) + 1;
  return std::strtod(response.headers["retry-after"].c_str(), nullptr);
}

/// Repeats an exchange that failed for a temporary reason, after 0.25, 0.5, 1 and 2 seconds, or as
/// long as the server asks, up to the five minutes over which the hub counts requests.
template <class Send>
http::Response with_retries(Send send, const std::function<void()>& tick) {
  using Seconds = std::chrono::duration<double>;
  for (int attempt = 0;; ++attempt) {
    http::Response response = send();
    if (!response.transient || attempt == 4) return response;
    const double asked = asked_wait(response);
    const auto until = std::chrono::steady_clock::now() +
                       Seconds(asked > 0 ? std::min(asked, 301.0) : 0.25 * (1 << attempt));
    for (; std::chrono::steady_clock::now() < until; tick())
      std::this_thread::sleep_for(Seconds(0.05));
  }
}

void require_success(const http::Response& response, const std::string& name,
                     const std::string& url) {
  if (response.status == 401 || response.status == 403) {
    throw InputError(
        fmt::format("the hub refused '{}' (HTTP {}): check the name, and set HF_TOKEN if the model "
                    "is private or gated",
                    name, response.status));
  }
  if (response.failure.empty() && response.status < 400) return;
  throw Error(fmt::format(
      "cannot download {}: {}; run the command again to go on from what has arrived", url,
      response.failure.empty() ? fmt::format("HTTP {}", response.status) : response.failure));
}

}  // namespace

ModelFiles::ModelFiles(const ModelOptions& options, Progress progress)
    : name_(options.name),
      revision_(options.revision),
      progress_(std::move(progress)),
      folder_(name_),
      from_hub_(!fs::is_directory(folder_)) {
  if (!from_hub_) return;
  const std::size_t slash = name_.find('/');
  const std::string owner = name_.substr(0, slash);
  const std::string model = slash == name_.npos ? "" : name_.substr(slash + 1);
  if (fs::exists(folder_) || !is_plain(owner) || (slash != name_.npos && !is_plain(model))) {
    throw InputError(
        fmt::format("the model '{}' is neither a folder nor a Hugging Face name such as {}", name_,
                    default_model));
  }
  if (!is_revision(revision_))
    throw InputError(fmt::format("'{}' is not a branch, tag or commit", revision_));
  folder_ = path_from("HF_HUB_CACHE", hub_home() / "hub") /
            ("models--" + owner + (model.empty() ? "" : "--" + model));
  commit_ = is_commit(revision_) ? revision_ : first_word(folder_ / "refs" / revision_);
  if (!is_commit(commit_)) commit_.clear();
}

std::optional<fs::path> ModelFiles::local(const std::string& file) const {
  const fs::path path = from_hub_ ? folder_ / "snapshots" / commit_ / file : folder_ / file;
  return fs::is_regular_file(path) ? std::optional(path) : std::nullopt;
}

fs::path ModelFiles::require(const std::string& file) {
  if (const auto path = find(file)) return *path;
  throw InputError(
      from_hub_ ? fmt::format("the hub has no {} for '{}' (HTTP 404): check the name", file, name_)
                : fmt::format("the folder {} has no {}", name_, file));
}

std::optional<fs::path> ModelFiles::find(const std::string& file) {
  if (auto path = local(file); path || !from_hub_) return path;
  if (is_set("HF_HUB_OFFLINE")) {
    throw Error(fmt::format("{} of '{}' is not in the cache at {}, and HF_HUB_OFFLINE is set", file,
                            name_, folder_.string()));
  }
  const std::optional<Remote> remote = look_up(file);
  if (!remote) return std::nullopt;

  const fs::path locks = folder_.parent_path() / ".locks" / folder_.filename();
  const fs::path snapshot = folder_ / "snapshots" / commit_;
  const fs::path ref = folder_ / "refs" / revision_;
  for (const fs::path& needed : {locks, snapshot, folder_ / "blobs", ref.parent_path()}) {
    fs::create_directories(needed);
  }
  FileLock lock(locks / (remote->etag + ".lock"));
  while (!lock.try_lock()) {
    report(file + ", which another process is fetching", 0, static_cast<double>(remote->size));
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  const fs::path blob = folder_ / "blobs" / remote->etag;
  if (!fs::exists(blob)) download(file, *remote, blob);
  if (!fs::exists(snapshot / file)) {
    fs::remove(snapshot / file);  // A link whose blob was deleted.
    fs::create_symlink(fs::path("../../blobs") / remote->etag, snapshot / file);
  }
  if (!is_commit(revision_) && !is_commit(first_word(ref))) internal::write_file(ref, commit_);
  return snapshot / file;
}

std::optional<ModelFiles::Remote> ModelFiles::look_up(const std::string& file) {
  // Once one file is known, the others come from the same commit.
  http::Request request{.url = fmt::format("{}/{}/resolve/{}/{}", endpoint(), name_,
                                           commit_.empty() ? in_url(revision_) : commit_, file),
                        .token = hub_token(),
                        .tick = [&] { report(file, 0, 0); }};
  http::Response response;
  for (int hop = 0; hop < 5; ++hop) {
    response = with_retries([&] { return http::send(request); }, request.tick);
    // A redirect to storage has the headers that we need. A renamed repository's or a proxy's lacks
    // them, and is followed.
    const bool within_hub = response.redirect.starts_with(endpoint() + "/");
    if (!response.redirect.starts_with("http") || response.headers.contains("x-linked-size") ||
        (!within_hub && response.headers.contains("x-repo-commit")))
      break;
    if (!within_hub && !http::same_host(response.redirect, endpoint())) request.token.clear();
    request.url = response.redirect;
  }
  if (response.status == 404) return std::nullopt;
  require_success(response, name_, request.url);

  const auto header = [&](const std::string& linked, const std::string& plain) {
    return response.headers[response.headers.contains(linked) ? linked : plain];
  };
  std::string etag = header("x-linked-etag", "etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  const std::string size = header("x-linked-size", response.status == 200 ? "content-length" : "");
  if (commit_.empty()) commit_ = response.headers["x-repo-commit"];
  if (!is_plain(etag) || !is_commit(commit_)) {
    throw Error(
        fmt::format("{} did not answer with a commit and an ETag, as a hub does; check HF_ENDPOINT",
                    request.url));
  }
  return Remote{request.url, request.token, etag, std::strtoull(size.c_str(), nullptr, 10)};
}

void ModelFiles::download(const std::string& file, const Remote& remote, const fs::path& blob) {
  const fs::path partial = blob.string() + ".incomplete";
  std::uint64_t arrived = 0;
  const std::function<void()> tick = [&] {
    report(file, static_cast<double>(arrived), static_cast<double>(remote.size));
  };
  const auto attempt = [&] {
    arrived =
        fs::exists(partial) && fs::file_size(partial) < remote.size ? fs::file_size(partial) : 0;
    std::ofstream out;
    const auto check = [&] {
      if (!out)
        throw fs::filesystem_error("cannot write", partial, {errno, std::generic_category()});
    };
    const auto receive = [&](std::string_view bytes, bool resumed) {
      if (!out.is_open()) {
        if (!resumed) arrived = 0;
        out.open(partial, std::ios::binary | (arrived > 0 ? std::ios::in : std::ios::trunc));
        out.seekp(static_cast<std::streamoff>(arrived));
      }
      out.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
      check();
      arrived += bytes.size();
    };
    http::Response response = http::send({remote.url, remote.token, arrived, receive, tick});
    if (out.is_open()) out.close();
    check();
    if (response.failure.empty() && response.status < 300 &&
        (remote.size != 0 ? arrived != remote.size : arrived == 0)) {
      response.failure = fmt::format("{} of {} bytes arrived", arrived, remote.size);
      response.transient = true;
    } else if (response.failure.empty() && response.status < 300 &&
               !matches_etag(partial, remote.etag)) {
      // Locks do not hold on some shared file systems, so another process may have written here.
      fs::remove(partial);
      response.failure = "what arrived does not have the checksum that the hub gave";
      response.transient = true;
    }
    return response;
  };
  require_success(with_retries(attempt, tick), name_, remote.url);
  tick();
  fs::rename(partial, blob);
}

void ModelFiles::report(const std::string& file, double done, double total) const {
  if (progress_) progress_(fmt::format("downloading {}", file), done, total);
}

fs::path model_file(const ModelOptions& options, const std::string& file,
                    const Progress& progress) {
  return ModelFiles(options, progress).require(file);
}

}  // namespace tauloop
