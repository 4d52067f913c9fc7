# yaml-language-server: $schema=../schema/study.schema.json
# Does a ceiling keep hot sampling out of the confusion trap, and leave cool sampling alone? It needs
# the Python package's command, and the models as GGUF files.
version: 1
title: A ceiling of 4 bits
models:
  - {name: build/models/SmolLM2-1.7B-Instruct-Q4_0.gguf, chat: true}
  - {name: build/models/SmolLM2-135M-Instruct-Q8_0.gguf, chat: true}
prompts: texts/writing_prompts.txt
tokens: 200
end_of_text: stop
batch_size: 16
memory_gib: 6
samplers:
  - {name: plain, sweep: &hot {temperature: [1.5, 2]}, prompts: &some [0, 1, 3, 5, 7, 9, 11, 13, 14, 19, 23, 26]}
  - {name: cruise, config: {controller: {type: cruise, tau: {max: 4}}}, sweep: {temperature: [0.7, 1.5, 2]}}
  - {name: mirostat v2, config: {controller: {type: mirostat_v2, tau: {max: 4}}}, sweep: *hot, prompts: *some}
  - {name: mirostat v1, config: {controller: {type: mirostat_v1, tau: {max: 4}}}, sweep: *hot, prompts: *some}
  - {name: thermostat, config: {controller: {type: thermostat, tau: {max: 4}}}, sweep: *hot, prompts: *some}
