# yaml-language-server: $schema=../schema/config.schema.json
# Predictable text that does not loop. Alone, tau 2 is often reached by repeating; DRY bars that way.
# DRY also sees the prompt, so this cannot quote it or recall a number from it. See `balanced`.
version: 1
dry:
  multiplier: 0.8
controller:
  type: thermostat
  tau: 2.0
