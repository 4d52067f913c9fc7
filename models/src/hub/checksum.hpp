#pragma once

#include <filesystem>
#include <string>

namespace tauloop {

/// The hub's ETag is the SHA-256 of a large file, and git's SHA-1 of a small one. An ETag of any
/// other form, as a mirror may give, says nothing of the content, and matches any.
bool matches_etag(const std::filesystem::path& file, const std::string& etag);

}  // namespace tauloop
