# yaml-language-server: $schema=../schema/config.schema.json
# Mirostat v2 as llama.cpp runs it, with its defaults. tau is the mean surprise after the
# temperature and the cut, not the text's cross-entropy, so it does not carry over to other presets.
# It cannot leave a loop, and on a chat model tau 5 is out of its reach.
version: 1
temperature: 0.8
controller:
  type: mirostat_v2
  tau: 5.0
  eta: 0.1
  feedback: sampled
