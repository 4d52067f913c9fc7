# yaml-language-server: $schema=../schema/study.schema.json
# The loop guard on a base model, which never ends its turn, and so has to be kept out of loops for
# the whole text. The guard was tuned on other prompts.
version: 1
title: The loop guard on GPT-2
prompts:
  - "The storm reached the coast just after midnight, and"
  - "Researchers at the university have found that"
  - "I have been baking bread for ten years, and"
  - "The new phone comes with"
  - "In the beginning of the eighteenth century,"
  - "The home side took the lead in the second half when"
  - "\"Where were you last night?\" she asked."
  - "Here is a list of things that every student needs:"
  - "The court ruled on Thursday that"
  - "To install the program, first"
  - "The town lies on the east bank of the river and"
  - "What I remember most about my father is"
  - "Shares of the company fell sharply after"
  - "The dragon had not been seen for a hundred years, until"
  - "There are three reasons why"
  - "The album was released in 1994 and"
  - "Doctors now recommend that"
  - "Once the ship had left orbit, the captain"
  - "Frequently asked questions"
  - "The problem with modern education is"
tokens: 900
samplers:
  - {name: greedy, config: greedy}
  - {name: greedy with the guard, config: precise}
  - {name: top-p 0.4, config: {top_p: 0.4}}
  - {name: top-p 0.4 with the guard, config: {top_p: 0.4, loop_guard: {}}}
  - {name: Mirostat, config: {controller: {tau: 2}}}
  - {name: Mirostat with the guard, config: {controller: {tau: 2}, loop_guard: {}}}
  - {name: Mirostat with the strict guard, config: {controller: {tau: 2}, loop_guard: {strict: true}}}
