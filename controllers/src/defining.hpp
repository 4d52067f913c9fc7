#pragma once

#include <tauloop/controllers/mu_controller.hpp>
#include <tauloop/internal/table.hpp>

namespace tauloop::internal {

template <class Struct>
typename Table<Struct>::Row tau_row() {
  return {&Struct::tau, "tau", 0, DBL_MAX, "the target cross-entropy, in bits a token"};
}

template <class Struct>
typename Table<Struct>::Row feedback_row() {
  return {&Struct::feedback,
          "feedback",
          {"model", "sampled"},
          "how a token's surprise is measured. `model` uses the model's own probabilities, as the "
          "Mirostat paper's code does, so tau is the text's cross-entropy. `sampled` uses those "
          "after truncation, as llama.cpp does, so the same tau gives different text"};
}

/// Of both Mirostats and the thermostat.
const Table<MuOptions>& mu_table();

/// That table's options, and then `further` ones. `limit` may name one that caps the first mu.
std::vector<Option> mu_options(const std::vector<Option>& further = {},
                               const std::string& limit = "");

}  // namespace tauloop::internal
