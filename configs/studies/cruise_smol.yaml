# yaml-language-server: $schema=../schema/study.schema.json
# How closely does cruise hold its target on a chat model? It needs the Python package's command.
version: 1
title: Cruise on SmolLM2
models: [{name: HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}]
prompts:
  - Write a long story about a lighthouse keeper.
  - Describe a walk through a market in a city by the sea.
  - Write an essay on whether cities should ban cars.
  - Write a letter to a friend whom you have not seen for years.
  - Explain to a child why the seasons change.
tokens: 200
end_of_text: ban
seeds: [1, 2, 3, 4]
samplers:
  - name: cruise
    config: {loop_guard: {}, controller: {type: cruise}}
    sweep: {controller.tau: [1, 2, 3, 4]}
