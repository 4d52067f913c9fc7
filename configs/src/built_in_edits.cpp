#include "built_in.hpp"

#include <tauloop/filters/dry.hpp>
#include <tauloop/filters/keep_quotes.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/filters/no_repeat_ngram.hpp>
#include <tauloop/filters/penalties.hpp>
#include <tauloop/internal/settings.hpp>
#include <tauloop/io/strings.hpp>

#include <climits>

namespace tauloop::internal {
namespace {

Option window_option(int usual) {
  return Option::integer("last_n", usual, -1, INT_MAX)
      .with_help("how many of the last tokens are looked at; -1 is all");
}

Option prompt_option() {
  return Option::flag("prompt", true)
      .with_help("whether the prompt's tokens are looked at, or only the generated ones");
}

StageDefinition logit_bias() {
  const auto make = [](const Values& values) {
    Biases biases;
    ListBiases lists;
    for (const auto& [name, bias] : values.get<Biases>("logit_bias")) {
      if (TokenList ids = list_named(name); !ids.empty()) {
        lists.emplace_back(std::move(ids), bias);
      } else {
        biases.emplace_back(text_named(name), bias);
      }
    }
    return make_if<LogitBias>(!biases.empty() || !lists.empty(), biases, lists);
  };
  return {"logit_bias",
          "adds to these tokens' logits",
          {Option{"logit_bias", Option::Type::biases, Biases()}.with_help(
              "A map from token or phrase to number; `-.inf` bans. A key of digits is an id, one "
              "such as `\"[464, 3290]\"` is a list of ids, and any other is a text, such as `\" "
              "the\"`. For the text 7, write `'[\"7\"]'`")},
          make};
}

StageDefinition penalties() {
  const auto make = [](const Values& values) {
    const auto number = [&](const char* name) { return static_cast<float>(values.number(name)); };
    const PenaltyLaw law{number("repeat"), number("frequency"), number("presence")};
    const int last_n = whole(values, "last_n");
    const bool acts = law.repeat != 1 || law.frequency != 0 || law.presence != 0;
    return make_if<Penalties>(acts && last_n != 0, law, last_n, values.flag("prompt"));
  };
  return {"penalties",
          "lowers the tokens that were seen lately",
          {Option::number("repeat", 1.0, 1e-6, 1e6)
               .with_help("divides a positive logit, and multiplies a negative one. GPT-2's logits "
                          "lie near -100, where even 1.1 is close to a ban"),
           Option::number("frequency", 0.0, -1e6, 1e6)
               .with_help("is then subtracted for each time that the token was seen"),
           Option::number("presence", 0.0, -1e6, 1e6).with_help("is subtracted once"),
           window_option(64), prompt_option()},
          make};
}

StageDefinition dry() {
  const auto make = [](const Values& values) {
    DryOptions options{values.number("multiplier"), values.number("base"),
                       whole(values, "allowed_length"), whole(values, "last_n")};
    options.prompt = values.flag("prompt");
    for (const TokenName& name : values.get<TokenNames>("breakers")) {
      if (TokenList ids = list_named(name); !ids.empty()) {
        options.breaker_lists.push_back(std::move(ids));
      } else {
        options.breakers.push_back(text_named(name));
      }
    }
    return make_if<Dry>(options.multiplier > 0 && options.last_n != 0, options);
  };
  return {"dry",
          "lowers the tokens that would extend a repeat",
          {Option::number("multiplier", 0.0, 0, 1e6)
               .with_help("for a repeat of L tokens, the loss is `multiplier` `base`^(L - "
                          "`allowed_length`); 0 is off"),
           Option::number("base", DryOptions{}.base, 1, 1e6).with_help("how fast the loss grows"),
           Option::integer("allowed_length", DryOptions{}.allowed_length, 1, INT_MAX)
               .with_help("the shortest repeat whose extension is penalised"),
           window_option(-1),
           Option{"breakers", Option::Type::tokens, TokenNames()}.with_help(
               "a list of what a repeat does not reach back past: ids, lists of ids, or quoted "
               "texts. A text stands for every token that contains it or, if none does, for that "
               "text across tokens"),
           prompt_option()},
          make};
}

StageDefinition no_repeat_ngram() {
  const auto make = [](const Values& values) {
    const int size = whole(values, "size");
    const int last_n = whole(values, "last_n");
    return make_if<NoRepeatNgram>(size > 0 && last_n != 0, size, last_n, values.flag("prompt"));
  };
  return {"no_repeat_ngram",
          "bans the tokens that would repeat an n-gram, unless that would leave none",
          {Option::integer("size", 0, 0, INT_MAX).with_help("n, in tokens; 0 is off"),
           window_option(-1), prompt_option()},
          make};
}

StageDefinition loop_guard() {
  static const Names actions{"steer", "stop", "flag"};  // In the order of the values.
  const auto make = [](const Values& values) {
    return std::make_shared<LoopGuard>(
        LoopGuardOptions{named<LoopGuardOptions::Action>(actions, values.choice("action")).value(),
                         whole(values, "patience"), values.flag("strict")});
  };
  return {
      "loop_guard",
      "watches the generated text for a loop, and changes nothing until it finds one",
      {Option::choice("action", actions)
           .with_help("what it then does: lowers the tokens that would repeat, ends the text, "
                      "or only marks the steps. `loop_guard: {}` turns it on with the defaults"),
       Option::integer("patience", LoopGuardOptions{}.patience, 1, 1e6)
           .with_help("about how many tokens a text may go on saying for the third time"),
       Option::flag("strict").with_help(
           "whether loose circling counts from the start, and not only after a first alarm. "
           "It then steers most sound text too, so it is only for text that need not repeat "
           "anything")},
      make};
}

StageDefinition keep_quotes() {
  return {"keep_quotes",
          "takes the top token whenever it goes on quoting the prompt",
          {Option::flag("keep_quotes")
               .with_help("That is when it ends a 3-gram which the prompt has more often than the "
                          "text so far, or is one of the text's first two tokens and is in the "
                          "prompt. Names, numbers and sentences are then copied about as well "
                          "as by greedy decoding")},
          [](const Values& values) { return make_if<KeepQuotes>(values.flag("keep_quotes")); }};
}

}  // namespace

void add_edits(Registry& registry) {
  for (const auto define : {logit_bias, penalties, dry, no_repeat_ngram, loop_guard, keep_quotes})
    registry.add_edit(define());
}

}  // namespace tauloop::internal
