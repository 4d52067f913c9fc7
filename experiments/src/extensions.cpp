#include <tauloop/experiments/extensions.hpp>

namespace tauloop {

std::unique_ptr<LanguageModel> Extensions::open(const ModelOptions& options,
                                                const Progress& progress) const {
  return open_model(options, progress, open_backend);
}

std::shared_ptr<const Stage> Extensions::stage_for(const OwnSampler& sampler) const {
  if (!make_sampler) refuse_without_python("the sampler " + sampler.target);
  return make_sampler(sampler);
}

MetricFunction Extensions::function_for(const OwnMetric& metric) const {
  if (!make_metric) refuse_without_python("the metric " + metric.target);
  return make_metric(metric);
}

std::unique_ptr<Cluster> Extensions::cluster_at(const std::string& address, int threads) const {
  if (!connect) refuse_without_python("--ray", "[ray]");
  return connect(address, threads);
}

}  // namespace tauloop
