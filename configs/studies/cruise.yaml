# yaml-language-server: $schema=../schema/study.schema.json
# How closely does cruise hold its target, and is its text better than the thermostat's under a larger
# judge? Its gains were found on other prompts.
version: 1
title: Cruise beside the thermostat
prompts: texts/openings.txt
tokens: 200
samplers:
  - name: cruise
    config: &cruise {loop_guard: {}, controller: {type: cruise}}
    sweep: {controller.tau: [2, 3, 4, 5, 6]}
    seeds: [1, 2]
  - name: judged cruise
    config: *cruise
    sweep: &levels {controller.tau: [3, 4]}
    judge: &judge openai-community/gpt2-medium
  - name: judged thermostat
    config: {loop_guard: {}, controller: {type: thermostat}}
    sweep: *levels
    judge: *judge
  - name: judged top-p
    config: {loop_guard: {}}
    sweep: {top_p: [0.65, 0.8]}
    judge: *judge
