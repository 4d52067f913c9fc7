# yaml-language-server: $schema=../schema/config.schema.json
# Long prose, for any model. It is bolder than `balanced`, and has more room to lift a text that is
# sinking into repetition. It follows instructions less surely, and is not for code or sums.
version: 1
loop_guard: {}
keep_quotes: true
temperature: 0.9
min_p: 0.02
controller:
  type: cruise
  tau: auto
  max_temperature: 2.5
