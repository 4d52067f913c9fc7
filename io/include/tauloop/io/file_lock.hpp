#pragma once

#include <filesystem>

namespace tauloop {

/// An exclusive lock between processes, which ends with this object or with its process.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  bool try_lock();

 private:
  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace tauloop
