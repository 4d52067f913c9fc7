// The samplers and metrics in Python that a study names.

#include "study/reading.hpp"

#include <tauloop/experiments/metrics.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tauloop::study {

using internal::Node;

void read_own_sampler(const Node& sampler, Variant& variant, const std::filesystem::path& folder,
                      Study& study) {
  const Node* target = sampler.find("python");
  const Node* params = sampler.find("params");
  if (params != nullptr && target == nullptr)
    params->fail(
        "params are for a sampler of your own, which 'python' names; did you mean config?");
  if (target == nullptr) return;
  variant.own = {read_python(*target, "Class", folder, study), ""};
  variant.params = params != nullptr ? *params : Node{.where = target->where};
  if (variant.params.kind == Node::Kind::null) variant.params.kind = Node::Kind::map;
  if (variant.params.kind != Node::Kind::map)
    variant.params.fail("params must be a map of the class's keyword arguments");
}

void read_own_metrics(const Node& list, const std::filesystem::path& folder, Study& study) {
  constexpr std::size_t most = 32;
  if (list.children.size() > most)
    list.fail(fmt::format("the study is past the limit of {} metrics of its own", most));
  for (const Node& entry : entries_of(list, "metrics")) {
    OwnMetric metric{read_python(entry, "function", folder, study), ""};
    metric.column = metric.target.substr(metric.target.rfind(':') + 1);
    if (is_built_in_column(metric.column) ||
        std::ranges::count(study.metrics, metric.column, &OwnMetric::column) > 0) {
      entry.fail(fmt::format("the results have a column '{}' already; rename the function",
                             metric.column));
    }
    study.metrics.push_back(std::move(metric));
  }
}

}  // namespace tauloop::study
