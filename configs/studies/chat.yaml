# yaml-language-server: $schema=../schema/study.schema.json
# Does the chat preset end its turns, answer and copy as reliably as plain sampling? It needs the
# Python package's command. The report's breakdown by prompt has the result.
version: 1
title: The chat preset beside plain sampling
models: [{name: HuggingFaceTB/SmolLM2-135M-Instruct, backend: transformers, chat: true}]
prompts:
  - {text: "What is the capital of France?", answer: Paris}
  - {text: "Which planet is the largest in the solar system?", answer: Jupiter}
  - text: 'Repeat this sentence exactly: "The old lighthouse keeper climbed the stairs every evening at seven."'
    answer: The old lighthouse keeper climbed the stairs every evening at seven
  - "Give me one tip for keeping bread fresh."
tokens: 200
end_of_text: stop
seeds: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117,
        118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133, 134,
        135, 136, 137, 138, 139, 140, 141, 142, 143, 144, 145, 146, 147, 148, 149, 150]
samplers:
  - {name: plain}
  - {name: chat, config: chat}
