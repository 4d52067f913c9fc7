#pragma once

#include <tauloop/models/stopping.hpp>
#include <tauloop/models/text.hpp>
#include <tauloop/models/trace.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace tauloop {

/// One text while it is being generated, which a rewind can shorten. It borrows its arguments.
class Transcript {
 public:
  Transcript(const LanguageModel& model, const StopRules& rules)
      : model_(&model), rules_(&rules), watcher_(rules, model.info().end_of_text) {}

  void add(TraceStep step);

  /// Drops the last steps. The next one that is added records that.
  void take_back(std::size_t count);

  /// Ends the text, and so adds to its last step what was waiting for more.
  void close();

  const Trace& trace() const { return trace_; }
  std::size_t size() const { return trace_.steps.size(); }
  bool ended() const { return watcher_.ended(); }

  /// What a reader gets to see with this step, as StopWatcher::add gives it.
  const std::string& shown(std::size_t step) const { return shown_[step]; }

 private:
  void append(const TraceStep& step);

  const LanguageModel* model_;
  const StopRules* rules_;
  StopWatcher watcher_;
  TextAssembler assembler_;
  Trace trace_;
  std::vector<std::string> shown_;
  int rewinds_ = 0;  ///< These two are for the next step.
  int discarded_tokens_ = 0;
};

}  // namespace tauloop
