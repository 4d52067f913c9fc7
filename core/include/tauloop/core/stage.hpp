#pragma once

#include <tauloop/core/candidates.hpp>
#include <tauloop/core/component.hpp>
#include <tauloop/core/cut.hpp>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

/// One step of a Pipeline, such as a temperature, a truncation or a penalty.
class Stage : public Component {
 public:
  virtual void apply(Candidates& candidates) const = 0;

  /// A copy that knows the tokens' texts, or null if it has no use for them.
  virtual std::shared_ptr<const Stage> with_vocabulary(Vocabulary /*vocabulary*/) const {
    return nullptr;
  }
};

/// A temperature and then a cut, as plain data.
struct Operation {
  double temperature = 1;
  Cut cut;
};

/// A stage that is one fixed Operation, which every back end can run.
class PlainStage : public Stage {
 public:
  const Operation& operation() const { return operation_; }

  void apply(Candidates& candidates) const final {
    candidates.apply_temperature(operation_.temperature);
    candidates.cut(operation_.cut);
  }

  std::vector<double> settings() const final {
    return {operation_.temperature, operation_.cut.value,
            static_cast<double>(operation_.cut.at_least)};
  }

  void lower(internal::Lowering& lowering) const final;

 protected:
  explicit PlainStage(Operation operation) : operation_(operation) {}

 private:
  Operation operation_;
};

}  // namespace tauloop
