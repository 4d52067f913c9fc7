# yaml-language-server: $schema=../schema/config.schema.json
# Mirostat v2 with the paper's settings: holds the text's cross-entropy at tau.
# It cannot leave a loop or pass the surprise of plain sampling, and its tau suits GPT-2.
version: 1
controller:
  type: mirostat_v2
  tau: 3.0         # bits a token; lower is safer and repeats more, higher is bolder
  eta: 1.0         # how far mu moves for each bit of error
  feedback: model  # surprise under the uncut model, so tau is the true cross-entropy
