#pragma once

// Each takes arbitrary bytes. It may throw tauloop::Error; anything else is a fault.

#include <string>

namespace tauloop::fuzz {

void config(const std::string& bytes);
void study(const std::string& bytes);
void prompt_list(const std::string& bytes);
void scan(const std::string& bytes);
void request(const std::string& bytes);
void events(const std::string& bytes);
void import_file(const std::string& bytes);
void npy(const std::string& bytes);
void safetensors(const std::string& bytes);
void tokenizer(const std::string& bytes);
void state(const std::string& bytes);
void results(const std::string& bytes);
void sampler(const std::string& bytes);

/// Aborts, so that libFuzzer keeps the input.
void require(bool holds, const char* what);

}  // namespace tauloop::fuzz
