# yaml-language-server: $schema=../schema/config.schema.json
# Long prose, for any model. It is `balanced` at the model's own temperature, with the unlikely
# tokens cut so that the text does not drift into nonsense.
version: 1
loop_guard: {}
keep_quotes: true
temperature: 1
min_p: 0.02
controller:
  type: cruise
  tau: auto
  max_temperature: 2.5
