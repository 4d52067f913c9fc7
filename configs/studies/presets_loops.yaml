# yaml-language-server: $schema=../schema/study.schema.json
# Do the presets that sample loop on every third prompt of loops.yaml? It needs the Python package's
# command.
version: 1
title: The presets, on prompts that invite loops
models:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, backend: transformers, chat: true}
prompts: texts/loop_prompts.txt
tokens: 1000
end_of_text: stop
memory_gib: 8
samplers:
  - name: balanced
    config: balanced
    prompts: &some [0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30, 33, 36, 39, 42, 45, 48, 51, 54, 57, 60, 63]
  - {name: creative, config: creative, prompts: *some}
