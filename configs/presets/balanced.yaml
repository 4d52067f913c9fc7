# yaml-language-server: $schema=../schema/config.schema.json
# The general default, for any model. It samples at a moderate temperature, finishes a quotation as
# greedy decoding would, and takes loops back. Long prose is held at the level of surprise that it
# began with, and code, sums and quotations are left to the temperature alone.
version: 1
loop_guard: {}
keep_quotes: true
temperature: 0.8
min_p: 0.01
controller:
  type: cruise
  tau: auto
  max_temperature: 2
