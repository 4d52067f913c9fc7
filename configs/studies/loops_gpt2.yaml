# yaml-language-server: $schema=../schema/study.schema.json
# The loop guard on a base model, which never ends its turn, and so has to be kept out of loops for
# the whole text. The guard was tuned on other prompts.
version: 1
title: The loop guard on GPT-2
prompts: texts/openings.txt
tokens: 900
samplers:
  - {name: greedy, config: greedy}
  - {name: greedy with the guard, config: precise}
  - {name: top-p 0.4, config: {top_p: 0.4}}
  - {name: top-p 0.4 with the guard, config: {top_p: 0.4, loop_guard: {}}}
  - {name: Mirostat, config: {controller: {tau: 2}}}
  - {name: Mirostat with the guard, config: {controller: {tau: 2}, loop_guard: {}}}
  - {name: Mirostat with the strict guard, config: {controller: {tau: 2}, loop_guard: {strict: true}}}
