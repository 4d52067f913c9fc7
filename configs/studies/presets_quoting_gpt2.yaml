# yaml-language-server: $schema=../schema/study.schema.json
# Do the presets recall a number and copy a sentence as greedy decoding does, on a base model?
version: 1
title: The presets, on tasks that quote, on GPT-2
prompts: texts/quoting_base.jsonl
tokens: 16
end_of_text: stop
baseline: greedy
samplers:
  - {name: greedy, config: greedy}
  - {name: precise, config: precise}
  - {name: balanced, config: balanced, seeds: &seeds [1, 2, 3, 4, 5]}
  - {name: creative, config: creative, seeds: *seeds}
  - name: llama.cpp's defaults
    config: {top_k: 40, top_p: 0.95, min_p: 0.05, temperature: 0.8, compose: sequential, order: [top_k, top_p, min_p]}
    seeds: *seeds
