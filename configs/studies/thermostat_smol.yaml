# Does the thermostat hold tau 1 to 8 on a chat model, through transformers and through llama.cpp?
# It needs the Python package's command, and the GGUF file that tests/support/gguf_model.py writes.
version: 1
title: The thermostat on SmolLM2
models:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}
  - {name: build/models/SmolLM2-135M-Instruct.gguf, chat: true}
prompts: ["Write a long story about a lighthouse keeper."]
tokens: 200
end_of_text: ban
seeds: [1, 2, 3, 4, 5, 6, 7, 8]
samplers:
  - name: thermostat
    config: thermostat
    sweep: {controller.tau: [1, 2, 3, 4, 5, 6, 7, 8]}
