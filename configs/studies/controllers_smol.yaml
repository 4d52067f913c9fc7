# yaml-language-server: $schema=../schema/study.schema.json
# The controllers' study on a chat model, through transformers and through llama.cpp. It needs the
# Python package's command, and the GGUF file that tests/support/gguf_model.py writes.
version: 1
title: The thermostat beside Mirostat, on SmolLM2
models:
  - {name: &smol HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}
  - {name: build/models/SmolLM2-135M-Instruct.gguf, chat: true}
prompts: ["Write a long story about a lighthouse keeper."]
tokens: 200
end_of_text: ban
seeds: [1, 2, 3, 4, 5, 6, 7, 8]
samplers:
  - name: thermostat
    config: thermostat
    sweep: &taus {controller.tau: [1, 2, 3, 4, 5, 6, 7, 8]}
  - {name: mirostat v2, config: mirostat_v2, sweep: *taus, models: *smol, seeds: &few [1, 2, 3, 4]}
  - name: mirostat v1
    config: mirostat_v1
    sweep: {controller.tau: [2, 4, 6, 8]}
    models: *smol
    seeds: *few
