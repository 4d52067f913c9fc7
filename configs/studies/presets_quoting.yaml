# yaml-language-server: $schema=../schema/study.schema.json
# Do the presets recall a number and copy a sentence as often as greedy decoding does? They were tuned
# on other tasks. It needs the Python package's command.
version: 1
title: The presets, on tasks that quote
models:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, backend: transformers, chat: true}
prompts: texts/quoting_chat.jsonl
tokens: 32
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
