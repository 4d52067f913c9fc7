# yaml-language-server: $schema=../schema/study.schema.json
# Do the presets loop or drift over 900 tokens of GPT-2? They were tuned on other prompts.
version: 1
title: The presets, on long texts
prompts: texts/openings.txt
tokens: 900
samplers:
  - {name: balanced, config: balanced}
  - {name: creative, config: creative}
  - {name: story, config: story}
  - {name: low_tau, config: low_tau}
  - name: llama.cpp's defaults
    config: {top_k: 40, top_p: 0.95, min_p: 0.05, temperature: 0.8, compose: sequential, order: [top_k, top_p, min_p]}
