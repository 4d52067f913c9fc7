#pragma once

// The numeric options of the built-in stages.

#include <tauloop/filters/dry.hpp>
#include <tauloop/filters/dynamic_temperature.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/filters/penalties.hpp>
#include <tauloop/filters/xtc.hpp>
#include <tauloop/internal/parameter.hpp>

#include <climits>

namespace tauloop::internal::parameters {

// Each of these is a whole stage, which is off at its default.
inline constexpr Parameter temperature{"temperature", 1, 0};
inline constexpr Parameter top_k{.name = "top_k",
                                 .default_value = 0,
                                 .low = -1,
                                 .high = INT_MAX,
                                 .is_integer = true,
                                 .help = "0 and -1 turn it off"};
inline constexpr Parameter top_p{
    .name = "top_p",
    .default_value = 1,
    .low = 0,
    .high = 1,
    .help = "0 keeps one token. The sum may fall short of p by one part in 2^22, for rounding"};
inline constexpr Parameter min_p{"min_p", 0, 0, 1};
inline constexpr Parameter top_a{"top_a", 0, 0};
inline constexpr Parameter epsilon_cutoff{"epsilon_cutoff", 0, 0, 1};
inline constexpr Parameter eta_cutoff{"eta_cutoff", 0, 0, 1};
inline constexpr Parameter top_n_sigma{
    .name = "top_n_sigma", .default_value = 0, .help = "0 or less turns it off"};
inline constexpr Parameter typical_p{.name = "typical_p",
                                     .default_value = 1,
                                     .low = 0,
                                     .high = 1,
                                     .help = "It may drop the top token"};
inline constexpr Parameter top_h{
    .name = "top_h",
    .default_value = 0,
    .low = 0,
    .high = 1,
    .help = "As in transformers, only the top 100 tokens are looked at. 0 turns it off"};

namespace dynamic_temperature {
inline constexpr Parameter low{
    .name = "low", .low = 0, .help = "the temperature when the model is sure of one token"};
inline constexpr Parameter high{
    .name = "high", .low = 0, .help = "the temperature when all tokens are equally likely"};
inline constexpr Parameter exponent{
    .name = "exponent",
    .default_value = DynamicTemperature::default_exponent,
    .low = 0,
    .help =
        "for n tokens of entropy H, the temperature is `low` + (`high` - `low`) (H / ln "
        "n)^`exponent`"};
}  // namespace dynamic_temperature

namespace xtc {
inline constexpr Parameter probability{.name = "probability",
                                       .default_value = 0,
                                       .low = 0,
                                       .high = 1,
                                       .help = "the chance that it acts at a step; 0 turns it off"};
inline constexpr Parameter threshold{.name = "threshold",
                                     .default_value = Xtc::default_threshold,
                                     .low = 0,
                                     .high = 1,
                                     .help = "the probability from which a token counts as likely"};
}  // namespace xtc

constexpr Parameter window_of(int default_tokens) {
  return {.name = "last_n",
          .default_value = default_tokens,
          .low = -1,
          .high = INT_MAX,
          .is_integer = true,
          .help = "how many of the last tokens are looked at; -1 is all of them"};
}

namespace penalties {
inline constexpr Parameter repeat{
    .name = "repeat",
    .default_value = PenaltyLaw{}.repeat,
    .low = FLT_MIN,
    .high = 1e6,
    .config_low = 1e-6,
    .help =
        "divides a positive logit, and multiplies a negative one. GPT-2's logits lie near -100, "
        "where even 1.1 is close to a ban"};
inline constexpr Parameter frequency{
    .name = "frequency",
    .default_value = PenaltyLaw{}.frequency,
    .low = -1e6,
    .high = 1e6,
    .help = "is subtracted from the logit once for each time that the token was seen"};
inline constexpr Parameter presence{
    .name = "presence",
    .default_value = PenaltyLaw{}.presence,
    .low = -1e6,
    .high = 1e6,
    .help = "is subtracted from the logit if the token was seen at all"};
inline constexpr Parameter last_n = window_of(Penalties::default_last_n);
}  // namespace penalties

namespace dry {
inline const Parameter multiplier{
    .name = "multiplier",
    .default_value = DryOptions{}.multiplier,
    .low = 0,
    .high = 1e6,
    .help =
        "a token that would extend a repeat of L tokens loses `multiplier` × `base`^(L - "
        "`allowed_length`) of its logit; 0 turns DRY off"};
inline const Parameter base{.name = "base",
                            .default_value = DryOptions{}.base,
                            .low = 1,
                            .high = 1e6,
                            .help = "how fast the penalty grows with the repeat's length"};
inline const Parameter allowed_length{.name = "allowed_length",
                                      .default_value = DryOptions{}.allowed_length,
                                      .low = 1,
                                      .high = INT_MAX,
                                      .is_integer = true,
                                      .help = "the shortest repeat whose extension is penalised"};
inline const Parameter last_n = window_of(DryOptions{}.last_n);
}  // namespace dry

namespace no_repeat_ngram {
inline constexpr Parameter size{.name = "size",
                                .default_value = 0,
                                .low = 1,
                                .high = INT_MAX,
                                .is_integer = true,
                                .config_low = 0,
                                .help = "the n-gram's length, in tokens; 0 turns it off"};
inline constexpr Parameter last_n = window_of(-1);
}  // namespace no_repeat_ngram

namespace loop_guard {
inline constexpr Parameter patience{
    .name = "patience",
    .default_value = LoopGuardOptions{}.patience,
    .low = 1,
    .high = 1e6,
    .is_integer = true,
    .help =
        "scales how much may repeat before the alarm: 40 halves every limit, and 160 "
        "doubles it. A lower value cuts loops shorter, and may mistake a table for one"};
inline constexpr Parameter turns{
    .name = "turns",
    .default_value = 0,
    .low = 0,
    .high = 1000,
    .is_integer = true,
    .help =
        "in `serve`, a reply or a tool call that comes this many times in a row is written again, "
        "differently; 0 is never"};
}  // namespace loop_guard

}  // namespace tauloop::internal::parameters
