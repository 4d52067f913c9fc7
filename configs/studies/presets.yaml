# yaml-language-server: $schema=../schema/study.schema.json
# What DRY and the frequency penalty do to repetition at a low tau. About three minutes on two cores.
version: 1
title: Repetition at a low tau
models: [openai-community/gpt2]
prompts:
  - text_file: texts/shannon.txt
  - "The last train had gone, and Mara was alone on the platform when"
  - "Q: How do I keep bread fresh for longer?\nA:"
tokens: 200
seeds: [1, 2, 3, 4]
samplers:
  - name: tau 2
    config: {controller: {type: thermostat, tau: 2}}
  - name: tau 2 with DRY
    config: {controller: {type: thermostat, tau: 2}}
    sweep: {dry.multiplier: [0.8, 3], dry.allowed_length: [2, 3, 4]}
  - name: tau 2 with penalties
    config: {controller: {type: thermostat, tau: 2}, penalties: {last_n: 256}}
    sweep: {penalties.frequency: [0.1, 0.3]}
  - name: story
    config: {controller: {type: thermostat}}
    sweep: {controller.tau: [3, 3.5, 4], dry.multiplier: [0, 0.8]}
    prompts: [1]
    seeds: [1, 2, 3, 4, 5, 6, 7, 8]
    tokens: 400
