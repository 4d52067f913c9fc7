#pragma once

#include <tauloop/models/language_model.hpp>

#include <filesystem>
#include <optional>
#include <string>

namespace tauloop {

/// A model's files: a folder, or one revision of a hub repository in the Hugging Face cache, laid
/// out and locked as the Python client does it. A cached file is used without the network.
class ModelFiles {
 public:
  ModelFiles(const ModelOptions& options, Progress progress);

  /// Downloads the file if need be. Nothing means that the model has no such file.
  std::optional<std::filesystem::path> find(const std::string& file);

  /// Throws InputError if the model has no such file.
  std::filesystem::path require(const std::string& file);

  /// The file, if it is there already.
  std::optional<std::filesystem::path> local(const std::string& file) const;

  /// The hub's commit, once a file has been found; empty for a folder.
  const std::string& commit() const { return commit_; }

 private:
  struct Remote {
    std::string url;
    std::string token;
    std::string etag;
    std::uint64_t size;
  };

  std::optional<Remote> look_up(const std::string& file);
  void download(const std::string& file, const Remote& remote, const std::filesystem::path& blob);
  void report(const std::string& file, double done, double total) const;

  std::string name_;
  std::string revision_;
  Progress progress_;
  std::filesystem::path folder_;  ///< The model's own folder, or the repository's in the cache.
  bool from_hub_;
  std::string commit_;
};

}  // namespace tauloop
