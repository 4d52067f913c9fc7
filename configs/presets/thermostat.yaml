# yaml-language-server: $schema=../schema/config.schema.json
# Mirostat v2 that raises the temperature once cutting less no longer helps, so it also reaches
# targets above the surprise of plain sampling. Its cut jumps from step to step, which lets in more
# junk than `cruise` does at the same tau.
version: 1
controller:
  type: thermostat
  tau: 3.0               # bits a token; tauloop calibrate helps to choose it
  max_surprise: 16       # the cut goes no further; mu beyond it becomes heat
  bits_per_doubling: 20  # of mu, for each doubling of the temperature
  confidence: 0.9        # a step whose top token is likelier than this is not heated
  max_temperature: 4
