# yaml-language-server: $schema=../schema/study.schema.json
# What the remedies of loops.yaml cost on tasks whose right answer has to repeat something. It needs
# the Python package's command.
version: 1
title: Remedies for loops, on tasks that must repeat
models: [{name: HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}]
prompts: texts/copy_tasks.jsonl
tokens: 400
end_of_text: stop
baseline: no remedy
samplers:
  - {name: no remedy, config: greedy}
  - {name: loop guard, config: precise}
  - {name: DRY, config: {temperature: 0, dry: {multiplier: 0.8, breakers: ["\n", ":", "\"", "*"]}}}
  - {name: repetition penalty, config: {temperature: 0, penalties: {repeat: 1.1, last_n: -1}}}
  - {name: presence penalty, config: {temperature: 0, penalties: {presence: 1.5, last_n: -1, prompt: false}}}
  - {name: n-gram ban, config: {temperature: 0, no_repeat_ngram: {size: 4}}}
