// The built-in stages, in their default order, and the built-in controllers.

#include "built_in.hpp"

#include <tauloop/configs/registry.hpp>
#include <tauloop/controllers/adaptive_p.hpp>
#include <tauloop/controllers/cruise.hpp>
#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/controllers/thermostat.hpp>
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

#include <algorithm>
#include <climits>
#include <utility>

namespace tauloop {
namespace {

using internal::make_if;
using internal::whole;

/// A filter that is written as one number, is off at its default or below 0, and obeys min_keep.
template <class Filter>
StageDefinition filter(const Option& option, std::string summary) {
  return {option.name, std::move(summary), {option}, [option](const Values& values) {
            const double value = values.number(option.name);
            return make_if<Filter>(value >= 0 && Value(value) != option.fallback, value,
                                   whole(values, "min_keep"));
          }};
}

void add_stages(Registry& registry) {
  registry.add_stage({"temperature",
                      "divides the logits; 0 is greedy",
                      {Option::number("temperature", 1.0, 0)},
                      [](const Values& values) {
                        return make_if<Temperature>(values.number("temperature") != 1,
                                                    values.number("temperature"));
                      }});
  registry.add_alternative(
      "temperature",
      {"dynamic_temperature",
       "a temperature that rises with the entropy",
       {Option::required("low", 0).with_help(
            "it takes the place of `temperature`, and is `low` + (`high` - `low`) (H / ln "
            "n)^`exponent` for n survivors"),
        Option::required("high", 0).with_help(
            "the temperature when all survivors are equally likely"),
        Option::number("exponent", 1.0, 0).with_help("above 1, it stays near `low` for longer")},
       [](const Values& values) {
         return std::make_shared<DynamicTemperature>(values.number("low"), values.number("high"),
                                                     values.number("exponent"));
       }});
  registry.add_stage(
      filter<TopNSigma>(Option::number("top_n_sigma", 0.0)
                            .with_help("The deviation is that of the population; 0 or less is off"),
                        "keeps logits within n deviations of the top one"));
  registry.add_stage({"top_k",
                      "keeps the first k tokens",
                      {Option::integer("top_k", 0, -1, INT_MAX).with_help("0 and -1 are off")},
                      [](const Values& values) {
                        return make_if<TopK>(whole(values, "top_k") > 0, whole(values, "top_k"));
                      }});
  registry.add_stage(filter<Typical>(
      Option::number("typical_p", 1.0, 0, 1)
          .with_help("The order is that of abs(-ln p - H), so it may drop the top token"),
      "keeps the tokens nearest the entropy until their probability reaches p"));
  registry.add_stage(
      filter<TopP>(Option::number("top_p", 1.0, 0, 1)
                       .with_help("One part in 2^22 is allowed for rounding; 0 keeps one token"),
                   "keeps the shortest prefix whose probability reaches p"));
  registry.add_stage(filter<MinP>(Option::number("min_p", 0.0, 0, 1),
                                  "keeps tokens at least p times as likely as the top one"));
  registry.add_stage(filter<TopA>(Option::number("top_a", 0.0, 0),
                                  "keeps probabilities of at least a times the top one's square"));
  registry.add_stage(filter<EpsilonCutoff>(Option::number("epsilon_cutoff", 0.0, 0, 1),
                                           "keeps probabilities of at least epsilon"));
  registry.add_stage(
      filter<EtaCutoff>(Option::number("eta_cutoff", 0.0, 0, 1),
                        "keeps probabilities of at least min(eta, sqrt(eta) exp(-entropy))"));
  registry.add_stage({"xtc",
                      "sometimes drops all but the last of the likely tokens",
                      {Option::number("probability", 0.0, 0, 1).with_help("of doing so at a step"),
                       Option::number("threshold", 0.1, 0, 1)
                           .with_help("the probability from which a token counts as likely")},
                      [](const Values& values) {
                        return make_if<Xtc>(values.number("probability") > 0,
                                            values.number("probability"),
                                            values.number("threshold"), whole(values, "min_keep"));
                      }});
  // Newer stages go last, so that a stored config, whose `order` has all the older ones, still
  // equals the config that it was made from.
  registry.add_stage(filter<TopH>(
      Option::number("top_h", 0.0, 0, 1)
          .with_help("As in transformers, only the first 100 tokens are looked at; 0 is off"),
      "keeps the first tokens whose terms of the entropy sum to at most this share of it"));
  registry.add_stage({"p_less",
                      "keeps probabilities of at least the sum of all probabilities squared",
                      {Option::flag("p_less")},
                      [](const Values& values) {
                        return make_if<PLess>(values.flag("p_less"), whole(values, "min_keep"));
                      }});
}

Option tau_option() {
  return Option::number("tau", MuOptions{}.tau, 0).with_help("the target, in bits a token");
}

Option feedback_option() {
  return Option::choice("feedback", {"model", "sampled"})
      .with_help(
          "the distribution that surprise is taken in. With `model`, as in the paper's "
          "code, tau is the text's cross-entropy. `sampled` is llama.cpp's way. A tau "
          "does not carry from one to the other");
}

Distribution feedback_in(const Values& values) {
  return values.choice("feedback") == "model" ? Distribution::model : Distribution::sampled;
}

std::vector<Option> mu_options(const std::vector<Option>& further = {}) {
  Option mu_init = Option::number("mu_init", {})
                       .with_help(
                           "the first mu, held within the bounds; by default 2 tau, and for the "
                           "thermostat at most `max_surprise`");
  mu_init.derive = [](const Values& values) {
    return std::min(2 * values.number("tau"), values.by_name.contains("max_surprise")
                                                  ? values.number("max_surprise")
                                                  : DBL_MAX);
  };
  std::vector<Option> options{
      tau_option(),
      Option::number("eta", MuOptions{}.eta, 0)
          .with_help("after each token, mu becomes mu - eta (surprise - tau)"),
      feedback_option(),
      mu_init,
      Option::number("mu_min", {})
          .with_help("a bound on mu. Bounds cost accuracy: without them, the mean surprise misses "
                     "tau by exactly (first mu - last mu) / (eta steps)"),
      Option::number("mu_max", {}).with_help("the other bound")};
  options.insert(options.end(), further.begin(), further.end());
  return options;
}

MuOptions mu_settings(const Values& values) {
  return {.tau = values.number("tau"),
          .eta = values.number("eta"),
          .feedback = feedback_in(values),
          .mu_init = values.number("mu_init"),
          .mu_min = values.has("mu_min") ? values.number("mu_min") : -DBL_MAX,
          .mu_max = values.has("mu_max") ? values.number("mu_max") : DBL_MAX};
}

ControllerDefinition cruise() {
  const CruiseOptions usual;
  return {
      "cruise",
      "moves a temperature, behind a cut that is relative to the top token",
      {tau_option(),
       Option::number("eta", usual.eta, 0, 100)
           .with_help("for `cruise`: how hard it corrects the text's summed miss. A higher value "
                      "holds tau more closely, and costs quality. Cruise also takes `tau`, "
                      "`feedback`, `schedule` and `sections`, as `mirostat_v2` does"),
       feedback_option(),
       Option::number("min_p", usual.min_p, 1e-12, 1)
           .with_help(
               "for `cruise`: its cut keeps tokens at least this share as likely as the top one. A "
               "temperature below 1 tightens it, and one above does not loosen it"),
       Option::number("min_temperature", usual.min_temperature, 0.01, 100)
           .with_help("for `cruise`: the lowest temperature that it applies"),
       Option::number("max_temperature", usual.max_temperature, 0.01, 100)
           .with_help("for `cruise`: the highest temperature that it applies")},
      [](const Values& values) {
        return std::make_shared<Cruise>(CruiseOptions{
            values.number("tau"), values.number("eta"), feedback_in(values), values.number("min_p"),
            values.number("min_temperature"), values.number("max_temperature")});
      }};
}

void add_controllers(Registry& registry) {
  registry.add_controller(
      {"mirostat_v2", "keeps tokens whose surprise is at most mu", mu_options(),
       [](const Values& values) { return std::make_shared<MirostatV2>(mu_settings(values)); }});
  registry.add_controller(
      {"mirostat_v1", "keeps the k that a Zipf fit of the top m tokens gives for mu",
       mu_options(
           {Option::integer("m", 100, 2, max_vocab_size)
                .with_help(
                    "the tokens in the fit of the exponent s. Of N, it keeps ((s - 1) 2^mu / (1 - "
                    "N^(1 - s)))^(1/s), rounded down. Its other keys are `mirostat_v2`'s")}),
       [](const Values& values) {
         return std::make_shared<MirostatV1>(mu_settings(values), whole(values, "m"));
       }});
  const HeatLaw heat;
  registry.add_controller(
      {"thermostat",
       "cuts as mirostat_v2 up to max_surprise, and beyond that raises the temperature",
       mu_options(
           {Option::number("max_surprise", heat.max_surprise, 0)
                .with_help("the cut goes no further, in bits. Its other keys are `mirostat_v2`'s, "
                           "and the next three"),
            Option::number("bits_per_doubling", heat.bits_per_doubling, 1e-6)
                .with_help(
                    "the further temperature is 2^((mu - `max_surprise`) / `bits_per_doubling`)"),
            Option::number("confidence", heat.confidence, 0, 1)
                .with_help("a step whose top token is likelier than this is not heated"),
            Option::number("max_temperature", heat.max_temperature, 1)
                .with_help("mu stops where the further temperature reaches this")}),
       [](const Values& values) {
         return std::make_shared<Thermostat>(
             mu_settings(values),
             HeatLaw{values.number("max_surprise"), values.number("bits_per_doubling"),
                     values.number("confidence"), values.number("max_temperature")});
       }});
  registry.add_controller(cruise());
  registry.add_controller(
      {"adaptive_p",
       "prefers tokens whose probability is near the target",
       {Option::required("target", -1, 1)
            .with_help("what the chosen token's probability is to average; below 0 is off. There "
                       "is no tau, and a trace's `mu` is the moving aim. Every survivor keeps some "
                       "chance, so put `min_p` before it"),
        Option::number("decay", 0.9, 0, 0.99)
            .with_help("how much of that average is kept at each step")},
       [](const Values& values) {
         return values.number("target") < 0
                    ? nullptr
                    : std::make_shared<AdaptiveP>(values.number("target"), values.number("decay"));
       }});
}

}  // namespace

Registry::Registry() {
  // Every config that is read makes one, and a copy is far quicker than the checks.
  static const Registry built_in = [this] {
    internal::add_edits(*this);
    add_stages(*this);
    add_controllers(*this);
    // Programs that are older than these may use the names for their own.
    replaceable_ = {"no_repeat_ngram", "loop_guard", "keep_quotes", "top_h", "p_less", "cruise"};
    return *this;
  }();
  *this = built_in;
}

}  // namespace tauloop
