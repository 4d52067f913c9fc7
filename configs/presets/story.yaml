# yaml-language-server: $schema=../schema/config.schema.json
# Long prose that neither loops nor drifts. Raise tau toward 5, that of human prose under GPT-2,
# for bolder text. On a chat model tau 3.5 is as wild as plain sampling, and its DRY cannot quote the
# prompt or recall a number from it. `creative` has neither fault.
version: 1
dry:
  multiplier: 0.8
controller:
  type: thermostat
  tau: 3.5
