# yaml-language-server: $schema=../schema/study.schema.json
# Does each controller reach its target, and at what cost in repetition?
version: 1
title: The thermostat beside Mirostat
models: [openai-community/gpt2, distilbert/distilgpt2]
prompts:
  - text_file: texts/shannon.txt
  - "The last train had gone, and Mara was alone on the platform when"
  - "Q: How do I keep bread fresh for longer?\nA:"
tokens: 200
seeds: [1, 2, 3, 4]
samplers:
  - name: thermostat
    config: {controller: {type: thermostat}}
    sweep: &taus {controller.tau: [2, 3, 4, 5, 6, 7, 8]}
  - {name: mirostat v2, config: mirostat_v2, sweep: *taus}
  - {name: mirostat v1, config: mirostat_v1, sweep: &few {controller.tau: [2, 4, 6, 8]}}
  - name: v2 as in llama.cpp
    config: {controller: {type: mirostat_v2, eta: 0.1, feedback: sampled}}
    sweep: *few
