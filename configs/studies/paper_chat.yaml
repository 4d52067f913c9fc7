# yaml-language-server: $schema=../schema/study.schema.json
# The Mirostat paper's main figures, on a chat model. It needs the Python package's command, and the
# model as a GGUF file. The end of the text is banned, so that every run is as long as the paper's.
version: 1
title: The Mirostat paper, on a chat model
models: [{name: build/models/SmolLM2-1.7B-Instruct-Q4_0.gguf, chat: true}]
prompts:
  - Write a long story about a ferryman and his last passenger.
  - Write a long essay on why people keep diaries.
  - Explain in detail how a river shapes its valley.
  - Write a long letter from an explorer to her brother.
tokens: 200
end_of_text: ban
seeds: [1, 2]
batch_size: 16
memory_gib: 6
samplers:
  - {name: top-k, sweep: {top_k: [2, 10, 100, 1000]}}
  - {name: top-p, sweep: {top_p: [0.3, 0.5, 0.7, 0.9, 1.0]}}
  - {name: mirostat v2, config: mirostat_v2, sweep: {controller.tau: [1, 1.5, 2, 3, 5]}}
  - {name: mirostat v1, config: mirostat_v1, sweep: {controller.tau: [1, 2, 3]}}

  # Cross-entropy against length.
  - {name: small k, group: Small k and p, sweep: {top_k: [2]}, tokens: 800}
  - {name: small p, group: Small k and p, sweep: {top_p: [0.4]}, tokens: 800}
  - {name: large p, group: Large p, sweep: {temperature: [1.0, 1.2]}, tokens: 800}
  - {name: long mirostat, group: Controllers, config: mirostat_v2, sweep: {controller.tau: [1, 2]}, tokens: 800}
