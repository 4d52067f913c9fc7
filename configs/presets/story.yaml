# yaml-language-server: $schema=../schema/config.schema.json
# Long prose that neither loops nor drifts. Raise tau toward 5, that of human prose under GPT-2,
# for bolder text.
version: 1
dry:
  multiplier: 0.8
controller:
  type: thermostat
  tau: 3.5
