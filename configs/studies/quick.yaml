# yaml-language-server: $schema=../schema/study.schema.json
# A first look, in about three minutes on two cores: does each sampler hold a target, repeat or drift?
version: 1
title: Mirostat beside top-k and top-p
models: [openai-community/gpt2]
prompts:
  - text_file: texts/shannon.txt
  - {text_file: texts/workshop_prompt.txt, reference_file: texts/workshop_reference.txt}
tokens: 300
seeds: [1, 2, 3, 4, 5, 6, 7]
baseline: human
samplers:
  - name: top-k
    sweep: {top_k: [3, 30, 1000]}
  - name: top-p
    sweep: {top_p: [0.4, 0.7, 0.9, 1.0]}
  - name: mirostat v1
    config: mirostat_v1
    sweep: {controller.tau: [2, 3, 4]}
  - name: mirostat v2
    config: mirostat_v2
    sweep: {controller.tau: [2, 3, 4]}
