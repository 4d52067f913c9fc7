#pragma once

// What the model hub's client and the server both need of libcurl.

#include <string>

namespace tauloop::http {

/// Makes a libcurl handle trust the certificates that the usual variables name, such as
/// SSL_CERT_FILE. libcurl leaves those to its callers.
void trust_from_environment(void* curl);

/// Copies a text that libcurl has made, and frees it. Null gives an empty one.
std::string take_text(char* text);

/// The part that a CURLUPart names. It is empty if the URL lacks it, or is no URL.
std::string part_of(const std::string& url, int part);

}  // namespace tauloop::http
