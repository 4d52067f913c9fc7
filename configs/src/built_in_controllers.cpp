#include "built_in.hpp"

#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/internal/controller_parameters.hpp>

namespace tauloop::internal {
namespace {

Option feedback_option() {
  return Option::choice("feedback", {"model", "sampled"})
      .with_help(
          "how a token's surprise is measured. `model` uses the model's own probabilities, as the "
          "Mirostat paper's code does, so tau is the text's cross-entropy. `sampled` uses those "
          "after truncation, as llama.cpp does, so the same tau gives different text");
}

Distribution feedback_in(const Values& values) {
  return values.choice("feedback") == "model" ? Distribution::model : Distribution::sampled;
}

/// The options that both Mirostats and the thermostat have, and then `further` ones.
std::vector<Option> mu_options(std::initializer_list<Parameter> further = {}) {
  using namespace parameters::mirostat;
  Option first_mu = option_for(mu_init);
  first_mu.derive = [](const Values& values) {
    MuLaw law{.eta = 0, .mu_min = -DBL_MAX, .mu_max = DBL_MAX, .mu_open = 0};
    if (values.by_name.contains(parameters::thermostat::max_surprise.name))
      law.highest_first_mu = number_in(values, parameters::thermostat::max_surprise);
    return law.first_mu(number_in(values, parameters::tau));
  };
  std::vector<Option> options{option_for(parameters::tau), option_for(eta),    feedback_option(),
                              std::move(first_mu),         option_for(mu_min), option_for(mu_max)};
  for (const Parameter& parameter : further) options.push_back(option_for(parameter));
  return options;
}

MuOptions mu_options_in(const Values& values) {
  using namespace parameters::mirostat;
  MuOptions options{.tau = number_in(values, parameters::tau),
                    .eta = number_in(values, eta),
                    .feedback = feedback_in(values),
                    .mu_init = number_in(values, mu_init)};
  if (values.has(mu_min.name)) options.mu_min = number_in(values, mu_min);
  if (values.has(mu_max.name)) options.mu_max = number_in(values, mu_max);
  return options;
}

ControllerDefinition mirostat_v2() {
  const auto make = [](const Values& values) {
    return std::make_shared<MirostatV2>(mu_options_in(values));
  };
  return {"mirostat_v2", "keeps the tokens whose surprise is at most mu", mu_options(), make};
}

ControllerDefinition mirostat_v1() {
  const auto make = [](const Values& values) {
    return std::make_shared<MirostatV1>(mu_options_in(values),
                                        integer_in(values, parameters::mirostat::m));
  };
  return {"mirostat_v1", "keeps the top k tokens, with k chosen from mu by a fit of Zipf's law",
          mu_options({parameters::mirostat::m}), make};
}

ControllerDefinition thermostat() {
  using namespace parameters::thermostat;
  const auto make = [](const Values& values) {
    return std::make_shared<Thermostat>(
        mu_options_in(values),
        HeatLaw{number_in(values, max_surprise), number_in(values, bits_per_doubling),
                number_in(values, confidence), number_in(values, max_temperature)});
  };
  return {"thermostat",
          "cuts as mirostat_v2 does until mu reaches max_surprise, and then raises the temperature",
          mu_options({max_surprise, bits_per_doubling, confidence, max_temperature}), make};
}

ControllerDefinition cruise() {
  using parameters::cruise::eta, parameters::cruise::min_p, parameters::cruise::min_temperature,
      parameters::cruise::max_temperature;
  const auto make = [](const Values& values) {
    return std::make_shared<Cruise>(
        CruiseOptions{number_in(values, parameters::tau), number_in(values, eta),
                      feedback_in(values), number_in(values, min_p),
                      number_in(values, min_temperature), number_in(values, max_temperature)});
  };
  return {"cruise",
          "drops the very unlikely tokens, and holds tau by moving a temperature",
          {option_for(parameters::tau), option_for(eta), feedback_option(), option_for(min_p),
           option_for(min_temperature), option_for(max_temperature)},
          make};
}

ControllerDefinition adaptive_p() {
  using namespace parameters::adaptive_p;
  const auto make = [](const Values& values) -> std::shared_ptr<const Controller> {
    if (number_in(values, target) < 0) return nullptr;
    return std::make_shared<AdaptiveP>(number_in(values, target), number_in(values, decay));
  };
  return {"adaptive_p",
          "prefers tokens whose probability is near a moving aim, which a trace shows as mu",
          {required_option_for(target), option_for(decay)},
          make};
}

}  // namespace

void add_controllers(Registry& registry) {
  // The first is the default `type`.
  for (const auto define : {mirostat_v2, mirostat_v1, thermostat, cruise, adaptive_p})
    registry.add_controller(define());
}

}  // namespace tauloop::internal
