#pragma once

#include <tauloop/io/file_lock.hpp>

#include <filesystem>
#include <memory>
#include <vector>

namespace tauloop {

/// Makes the folder if need be, holds it against other processes, and removes what a killed one had
/// half written. Throws if it is in use, or holds files that a study would replace but did not
/// write.
std::unique_ptr<FileLock> lock_results(const std::filesystem::path& folder);

/// The files that studies and reports have written in the folder, and the ratings.
std::vector<std::filesystem::path> files_of_results(const std::filesystem::path& folder);

}  // namespace tauloop
