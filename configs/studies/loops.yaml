# yaml-language-server: $schema=../schema/study.schema.json
# The loop guard beside the usual remedies, on greedy replies of up to 1,000 tokens. The guard was
# tuned on other prompts. It needs the Python package's command, and about four hours of one core.
version: 1
title: Remedies for loops
models:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, backend: transformers, chat: true}
prompts: texts/loop_prompts.txt
tokens: 1000
end_of_text: stop
memory_gib: 8
baseline: no remedy
samplers:
  - {name: no remedy, config: greedy}
  - {name: loop guard, config: {temperature: 0, loop_guard: {action: steer}}}
  - name: DRY
    config: {temperature: 0, dry: {multiplier: 0.8, breakers: ["\n", ":", "\"", "*"]}}
    models: &small [HuggingFaceTB/SmolLM2-135M-Instruct]
  - {name: repetition penalty, config: {temperature: 0, penalties: {repeat: 1.1, last_n: -1}}, models: *small}
  - name: presence penalty
    config: {temperature: 0, penalties: {presence: 1.5, last_n: -1, prompt: false}}
    models: *small
  - {name: n-gram ban, config: {temperature: 0, no_repeat_ngram: {size: 4}}, models: *small}
