#pragma once

// The numeric options of the built-in controllers.

#include <tauloop/controllers/adaptive_p.hpp>
#include <tauloop/controllers/cruise.hpp>
#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/controllers/thermostat.hpp>
#include <tauloop/internal/parameter.hpp>

namespace tauloop::internal::parameters {

inline constexpr Parameter tau{.name = "tau",
                               .default_value = MuOptions{}.tau,
                               .low = 0,
                               .help = "the target cross-entropy, in bits a token"};

/// Those of both Mirostats and the thermostat.
namespace mirostat {
inline constexpr Parameter eta{
    .name = "eta",
    .default_value = MuOptions{}.eta,
    .low = 0,
    .help = "the learning rate: after each token, mu becomes mu - eta × (surprise - tau)"};
inline constexpr Parameter mu_init{
    .name = "mu_init",
    .help =
        "the first mu. By default it is twice tau, and for the thermostat at most `max_surprise`"};
inline constexpr Parameter mu_min{
    .name = "mu_min",
    .help =
        "a lower bound on mu. Bounds cost accuracy: without them, the cross-entropy misses tau by "
        "exactly (first mu - last mu) / (eta × steps)"};
inline constexpr Parameter mu_max{.name = "mu_max", .help = "an upper bound on mu"};
inline constexpr Parameter m{
    .name = "m",
    .default_value = MirostatV1::default_m,
    .low = 2,
    .high = max_vocab_size,
    .is_integer = true,
    .help =
        "how many of the top tokens the Zipf exponent s is fitted to. For a vocabulary of N, k is "
        "((s - 1) 2^mu / (1 - N^(1 - s)))^(1/s), rounded down"};
}  // namespace mirostat

namespace thermostat {
inline constexpr Parameter max_surprise{
    .name = "max_surprise",
    .default_value = HeatLaw{}.max_surprise,
    .low = 0,
    .help = "tokens with more surprise than this, in bits, are always dropped, however high mu is"};
inline constexpr Parameter bits_per_doubling{
    .name = "bits_per_doubling",
    .default_value = HeatLaw{}.bits_per_doubling,
    .low = DBL_MIN,
    .config_low = 1e-6,
    .help = "the thermostat's temperature is 2^((mu - `max_surprise`) / `bits_per_doubling`)"};
inline constexpr Parameter confidence{
    .name = "confidence",
    .default_value = HeatLaw{}.confidence,
    .low = 0,
    .high = 1,
    .help = "the temperature is not raised at a step whose top token is likelier than this"};
inline constexpr Parameter max_temperature{.name = "max_temperature",
                                           .default_value = HeatLaw{}.max_temperature,
                                           .low = 1,
                                           .help = "the thermostat's highest temperature"};
}  // namespace thermostat

namespace cruise {
inline constexpr Parameter eta{
    .name = "eta",
    .default_value = CruiseOptions{}.eta,
    .low = 0,
    .high = 100,
    .help =
        "how hard cruise corrects the text's running error. A higher value holds tau more closely, "
        "and costs quality"};
inline constexpr Parameter min_p{
    .name = "min_p",
    .default_value = CruiseOptions{}.min_p,
    .low = 1e-12,
    .high = 1,
    .help =
        "cruise keeps the tokens that are at least this share as likely as the top one. Its "
        "temperature tightens that cut when it is below 1, but never loosens it"};
inline constexpr Parameter min_temperature{.name = "min_temperature",
                                           .default_value = CruiseOptions{}.min_temperature,
                                           .low = 0.01,
                                           .high = 100,
                                           .help = "cruise's lowest temperature"};
inline constexpr Parameter max_temperature{.name = "max_temperature",
                                           .default_value = CruiseOptions{}.max_temperature,
                                           .low = 0.01,
                                           .high = 100,
                                           .help = "cruise's highest temperature"};
}  // namespace cruise

namespace adaptive_p {
inline constexpr Parameter target{
    .name = "target",
    .low = 0,
    .high = 1,
    .config_low = -1,
    .help =
        "what the chosen tokens' probability should average; below 0 turns it off. Every token "
        "keeps some chance, so put `min_p` before it"};
inline constexpr Parameter decay{.name = "decay",
                                 .default_value = AdaptiveP::default_decay,
                                 .low = 0,
                                 .high = 0.99,
                                 .help = "how much of that running average is kept at each step"};
}  // namespace adaptive_p

}  // namespace tauloop::internal::parameters
