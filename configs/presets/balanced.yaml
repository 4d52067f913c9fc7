# yaml-language-server: $schema=../schema/config.schema.json
# The general default, for any model. It samples at a moderate temperature, copies from the prompt as
# greedy decoding would, and ends loops. A long text is held at the level of surprise that it began
# with. That can add heat where prose turns into code, so use `precise` for code.
version: 1
loop_guard: {}
keep_quotes: true
temperature: 0.7
controller:
  type: cruise
  tau: auto
  min_p: 0.003
  max_temperature: 2
