# yaml-language-server: $schema=../schema/config.schema.json
# Long prose that neither loops nor drifts. DRY keeps it from reusing its own phrases, and the band
# from growing flat or wild. Raise tau.min for bolder text.
version: 1
dry:
  multiplier: 0.8
  prompt: false
loop_guard: {}
keep_quotes: true
min_p: 0.01
controller:
  type: cruise
  tau: {min: 2.5, max: 4.5}
