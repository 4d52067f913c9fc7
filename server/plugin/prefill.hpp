#pragma once

#include "model_vocabulary.hpp"
#include "protocol.hpp"

#include <span>
#include <vector>

namespace tauloop::server {

/// For each token of a prompt, whether the reply goes on from it, so that the loop guard is to read
/// it as the reply's own. In a chat, the proxy knows those texts. Of any other prompt, it is the
/// repeating that the prompt ends in.
std::vector<bool> find_prefill(std::span<const Token> prompt, const SamplingJob& job,
                               const ModelVocabulary& vocabulary);

}  // namespace tauloop::server
