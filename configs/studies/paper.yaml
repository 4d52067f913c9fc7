# yaml-language-server: $schema=../schema/study.schema.json
# The experiments of Basu et al., "Mirostat" (ICLR 2021), and min-p beside top-p as the temperature
# rises. Under an hour on two cores. The texts are credited in texts/README.md.
version: 1
title: The Mirostat paper, reproduced
models: [openai-community/gpt2, distilbert/distilgpt2, openai-community/gpt2-medium]
prompts:
  - text_file: texts/shannon.txt
  - {text_file: texts/twain_prompt.txt, reference_file: texts/twain_reference.txt}
  - {text_file: texts/carroll_prompt.txt, reference_file: texts/carroll_reference.txt}
  - {text_file: texts/workshop_prompt.txt, reference_file: texts/workshop_reference.txt}
tokens: 200
end_of_text: continue
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]
baseline: plain

samplers:
  # Surprise token by token.
  - {name: narrow nucleus, config: {top_p: 0.4}, showcase: true, models: &gpt2 [openai-community/gpt2], prompts: &shannon [0]}
  - {name: plain, config: {top_p: 1.0}, showcase: true, models: *gpt2, prompts: *shannon}
  - {name: mirostat, config: mirostat_v1, showcase: true, models: *gpt2, prompts: *shannon}

  # Cross-entropy against each method's setting, and repetition against cross-entropy.
  - name: top-k
    sweep: {top_k: [1, 2, 3, 5, 10, 20, 50, 100, 300, 1000, 3000, 10000, 50257]}
    models: *gpt2
    prompts: *shannon
  - name: top-p  # on all three models
    sweep: {top_p: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0]}
    prompts: *shannon
  - name: mirostat v1
    config: mirostat_v1
    sweep: &taus {controller.tau: [1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8]}
    models: *gpt2
    prompts: *shannon
  - {name: mirostat v2, config: mirostat_v2, sweep: *taus, models: *gpt2, prompts: *shannon}
  - name: v2 as in llama.cpp
    config: {controller: {type: mirostat_v2, eta: 0.1, feedback: sampled}}
    sweep: {controller.tau: [2, 3, 4]}
    models: *gpt2
    prompts: *shannon
  - name: top-p by temperature
    sweep: {top_p: [0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9], temperature: [0.8, 1.0, 1.2]}
    models: *gpt2
    prompts: *shannon

  # Cross-entropy against length.
  - {name: small k, group: Small k and p, sweep: {top_k: [3, 10]}, tokens: 900, models: *gpt2, prompts: *shannon}
  - {name: small p, group: Small k and p, sweep: {top_p: [0.4, 0.6]}, tokens: 900, models: *gpt2, prompts: *shannon}
  - {name: large k, group: Large k and p, sweep: {top_k: [10000]}, tokens: 900, models: *gpt2, prompts: *shannon}
  - {name: large p, group: Large k and p, sweep: {top_p: [0.98, 1.0]}, tokens: 900, models: *gpt2, prompts: *shannon}
  - {name: moderate k, group: Moderate k and p, sweep: {top_k: [1000]}, tokens: 900, models: *gpt2, prompts: *shannon}
  - {name: moderate p, group: Moderate k and p, sweep: {top_p: [0.8, 0.9]}, tokens: 900, models: *gpt2, prompts: *shannon}
  - name: long mirostat
    group: Controllers
    config: mirostat_v2
    sweep: {controller.tau: [2, 3, 4, 5]}
    tokens: 900
    models: *gpt2
    prompts: *shannon

  # Beyond the paper.
  - name: long thermostat
    group: Controllers
    config: thermostat
    sweep: {controller.tau: [2, 5]}
    tokens: 900
    models: *gpt2
    prompts: *shannon
    seeds: [1, 2, 3, 4, 5, 6, 7, 8]
  - name: min-p 0.1
    config: {min_p: 0.1}
    sweep: &heat {temperature: [0.7, 1, 1.25, 1.5, 2, 3]}
    models: *gpt2
    prompts: *shannon
  - {name: top-p 0.9, config: {top_p: 0.9}, sweep: *heat, models: *gpt2, prompts: *shannon}

  # Texts for people to rate: tauloop rate DIR --tokens 300.
  - name: rated mirostat
    config: mirostat_v1
    sweep: {controller.tau: [2.5, 3, 4, 5]}
    tokens: 300
    models: *gpt2
    prompts: &passages [1, 2, 3]
    seeds: &few [1, 2, 3, 4, 5, 6]
  - name: rated top-p
    match: {key: top_p, cross_entropy: [2.5, 3, 4, 5], pilots: 12}
    tokens: 300
    models: *gpt2
    prompts: *passages
    seeds: *few
