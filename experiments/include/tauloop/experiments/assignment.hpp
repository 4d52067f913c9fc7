#pragma once

// Runs of one model, described so fully that any process can do them.

#include <tauloop/experiments/extensions.hpp>
#include <tauloop/experiments/study.hpp>
#include <tauloop/models/generation.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tauloop {

struct Assignment {
  struct Job {
    std::size_t recipe = 0;
    std::size_t prompt = 0;  ///< Also the run's random stream.
    std::uint64_t seed = 0;
    int tokens = 0;
  };

  ModelOptions model;
  std::string revision;  ///< That which the model must turn out to have.
  BatchLimits limits;
  StopRules stop = {};
  std::map<std::size_t, std::vector<Token>> prompts = {};
  std::map<std::size_t, Recipe> recipes = {};
  std::vector<Job> jobs = {};
};

struct Reports {
  /// A finished job's trace, as JSON Lines, with its number of tokens.
  std::function<void(std::size_t job, const std::string& trace, std::size_t tokens)> on_trace;

  /// Called often, with the tokens written since the last call. It may throw.
  std::function<void(std::size_t tokens)> on_progress;
};

/// Throws InputError if the recipe cannot run on this vocabulary.
Pipeline pipeline_for(const Recipe& recipe, Vocabulary vocabulary, const Extensions& extensions);

void perform(const Assignment& assignment, LanguageModel& model, const Extensions& extensions,
             const Reports& reports);

/// The same, in parts of at most a batch.
void perform(const Assignment& assignment, Cluster& cluster, const Reports& reports);

/// A cluster's process. It keeps its model open from one part to the next.
class Worker {
 public:
  explicit Worker(Extensions extensions) : extensions_(std::move(extensions)) {}

  std::vector<std::string> run(const std::string& part);

 private:
  Extensions extensions_;
  std::string opened_;
  std::unique_ptr<LanguageModel> model_;
};

}  // namespace tauloop
