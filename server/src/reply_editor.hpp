#pragma once

// Passing llama-server's responses on, with a `tauloop` object added to those that generate.

#include "generation.hpp"
#include "http.hpp"
#include "settings.hpp"

#include <functional>
#include <string>

namespace tauloop::server {

/// Passes a response on as it is.
void relay(Upstream& upstream, Client& client);

/// Passes on a response that llama.cpp's own sampler wrote, and says so in it.
void relay_unsampled(Upstream& upstream, Client& client, const std::string& reason);

/// Passes on the response to a request that has `generation`'s handle. Throws RequestError if our
/// sampler fails.
void relay_sampled(Upstream& upstream, Client& client, Generation& generation,
                   const Settings& settings, const nlohmann::json& request,
                   const ModelFacts& model);

}  // namespace tauloop::server
