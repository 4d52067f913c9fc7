prompts: ["Once upon a time"]
seeds: [1, 2, 3, 4]
metrics: ["words.py:distinct_words"]
samplers:
  - {name: top gap, python: "top_gap.py:TopGap", sweep: {params.depth: [10, 100]}}
  - {name: mirostat, config: mirostat_v2, sweep: {controller.tau: [2, 3]}}
