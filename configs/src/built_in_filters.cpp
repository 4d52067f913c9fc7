#include "built_in.hpp"

#include <tauloop/filters/dynamic_temperature.hpp>
#include <tauloop/filters/epsilon_cutoff.hpp>
#include <tauloop/filters/eta_cutoff.hpp>
#include <tauloop/filters/min_p.hpp>
#include <tauloop/filters/p_less.hpp>
#include <tauloop/filters/temperature.hpp>
#include <tauloop/filters/top_a.hpp>
#include <tauloop/filters/top_h.hpp>
#include <tauloop/filters/top_k.hpp>
#include <tauloop/filters/top_n_sigma.hpp>
#include <tauloop/filters/top_p.hpp>
#include <tauloop/filters/typical.hpp>
#include <tauloop/filters/xtc.hpp>
#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop::internal {
namespace {

int min_keep_in(const Values& values) { return static_cast<int>(values.integer("min_keep")); }

/// A filter that is written as one number, is off at its default or below 0, and obeys min_keep.
template <class Filter>
StageDefinition filter(const Parameter& parameter, std::string summary) {
  const auto make = [parameter](const Values& values) {
    const double value = number_in(values, parameter);
    return make_if<Filter>(value >= 0 && value != parameter.default_value, value,
                           min_keep_in(values));
  };
  return {parameter.name, std::move(summary), {option_for(parameter)}, make};
}

StageDefinition temperature() {
  const auto make = [](const Values& values) {
    const double value = number_in(values, parameters::temperature);
    return make_if<Temperature>(value != 1, value);
  };
  return {"temperature",
          "divides the logits; 0 is greedy",
          {option_for(parameters::temperature)},
          make};
}

StageDefinition dynamic_temperature() {
  using namespace parameters::dynamic_temperature;
  const auto make = [](const Values& values) {
    return std::make_shared<DynamicTemperature>(number_in(values, low), number_in(values, high),
                                                number_in(values, exponent));
  };
  return {"dynamic_temperature",
          "a temperature that rises with the entropy, in place of the fixed one",
          {required_option_for(low), required_option_for(high), option_for(exponent)},
          make};
}

StageDefinition top_k() {
  const auto make = [](const Values& values) {
    const int k = integer_in(values, parameters::top_k);
    return make_if<TopK>(k > 0, k);
  };
  return {"top_k", "keeps the k likeliest tokens", {option_for(parameters::top_k)}, make};
}

StageDefinition xtc() {
  using namespace parameters::xtc;
  const auto make = [](const Values& values) {
    const double chance = number_in(values, probability);
    return make_if<Xtc>(chance > 0, chance, number_in(values, threshold), min_keep_in(values));
  };
  return {"xtc",
          "excludes top choices: at some steps, keeps only the least likely of the tokens above a "
          "threshold",
          {option_for(probability), option_for(threshold)},
          make};
}

StageDefinition p_less() {
  const auto make = [](const Values& values) {
    return make_if<PLess>(values.flag("p_less"), min_keep_in(values));
  };
  return {"p_less",
          "keeps the tokens whose probability is at least the sum of all the probabilities squared",
          {Option::flag("p_less")},
          make};
}

}  // namespace

void add_filters(Registry& registry) {
  registry.add_stage(temperature());
  registry.add_alternative("temperature", dynamic_temperature());
  // A new stage must go last. A stored config's `order` lists all the older ones, and it has to
  // stay equal to the config that it was made from.
  for (StageDefinition stage :
       {filter<TopNSigma>(parameters::top_n_sigma,
                          "keeps the logits within n standard deviations of the top one"),
        top_k(),
        filter<Typical>(parameters::typical_p,
                        "keeps the tokens whose surprise is nearest to the entropy, until their "
                        "probabilities add up to p"),
        filter<TopP>(parameters::top_p,
                     "keeps the likeliest tokens, until their probabilities add up to p"),
        filter<MinP>(parameters::min_p,
                     "keeps the tokens that are at least p times as likely as the top one"),
        filter<TopA>(parameters::top_a,
                     "keeps the tokens whose probability is at least this value times the square "
                     "of the top one's"),
        filter<EpsilonCutoff>(parameters::epsilon_cutoff,
                              "keeps the tokens whose probability is at least epsilon"),
        filter<EtaCutoff>(parameters::eta_cutoff,
                          "keeps the tokens whose probability is at least min(eta, sqrt(eta) "
                          "exp(-entropy)), with the entropy in nats"),
        xtc(),
        filter<TopH>(parameters::top_h,
                     "keeps the likeliest tokens, for as long as their terms of the entropy add up "
                     "to at most this share of it"),
        p_less()})
    registry.add_stage(std::move(stage));
}

}  // namespace tauloop::internal
