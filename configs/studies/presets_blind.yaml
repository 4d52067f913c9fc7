# yaml-language-server: $schema=../schema/study.schema.json
# Pairs of replies, to be read blind. It needs the Python package's command.
version: 1
title: Balanced beside llama.cpp's defaults
models: [{name: HuggingFaceTB/SmolLM2-360M-Instruct, backend: transformers, chat: true}]
prompts: texts/writing_prompts.txt
tokens: 250
end_of_text: stop
samplers:
  - {name: balanced, config: balanced}
  - name: llama.cpp's defaults
    config: {top_k: 40, top_p: 0.95, min_p: 0.05, temperature: 0.8, compose: sequential, order: [top_k, top_p, min_p]}
