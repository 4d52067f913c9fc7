# yaml-language-server: $schema=../../configs/schema/study.schema.json
# Which cut keeps a chat model's answers right as the temperature rises?
version: 1
title: Accuracy as the temperature rises
models: [{name: HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}]
prompts: questions.csv
columns: {prompt: question, answer: gold}
system: Answer in one short sentence.
tokens: 64
end_of_text: stop
seeds: [1, 2, 3, 4]
baseline: greedy
samplers:
  - {name: greedy, config: greedy}
  - {name: plain, sweep: {temperature: [0.7, 1, 1.25]}}
  - {name: top-p 0.9, config: {top_p: 0.9}, sweep: {temperature: [1, 1.25, 1.5]}}
  - {name: min-p 0.1, config: {min_p: 0.1}, sweep: {temperature: [1, 2, 3]}}
