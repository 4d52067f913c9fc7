#pragma once

namespace tauloop::http {

/// Makes a libcurl handle trust the certificates that the usual variables name, such as
/// SSL_CERT_FILE. libcurl leaves those to its callers.
void trust_from_environment(void* curl);

}  // namespace tauloop::http
