#include "hub/checksum.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/files.hpp>

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <memory>
#include <vector>

namespace tauloop {

bool matches_etag(const std::filesystem::path& file, const std::string& etag) {
  const bool in_git = etag.size() == 40;
  if ((!in_git && etag.size() != 64) || etag.find_first_not_of("0123456789abcdef") != etag.npos)
    return true;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  if (!hash || EVP_DigestInit(hash.get(), in_git ? EVP_sha1() : EVP_sha256()) != 1)
    throw Error("OpenSSL could not start a checksum");
  if (in_git) {
    const std::string header = fmt::format("blob {}", std::filesystem::file_size(file));
    EVP_DigestUpdate(hash.get(), header.c_str(), header.size() + 1);  // With its closing zero.
  }
  std::ifstream stream = internal::open_file(file);
  std::vector<char> piece(1 << 20);
  while (stream.read(piece.data(), std::ssize(piece)).gcount() > 0)
    EVP_DigestUpdate(hash.get(), piece.data(), static_cast<std::size_t>(stream.gcount()));
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal(hash.get(), digest.data(), &size);
  return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + size, "")) == etag;
}

}  // namespace tauloop
