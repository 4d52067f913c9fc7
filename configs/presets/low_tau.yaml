# yaml-language-server: $schema=../schema/config.schema.json
# Predictable prose that does not loop. A base model often reaches 2 bits by repeating itself, and
# DRY bars that way.
version: 1
dry:
  multiplier: 0.8
  prompt: false
loop_guard: {}
keep_quotes: true
temperature: 0.9
min_p: 0.01
controller:
  type: cruise
  tau: {min: 1.5, max: 2}
