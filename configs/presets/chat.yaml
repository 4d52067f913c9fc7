# yaml-language-server: $schema=../schema/config.schema.json
# Replies of a chat model, as varied as the model makes them. The controller acts only if a reply
# begins to ramble.
version: 1
loop_guard: {}
keep_quotes: true
temperature: 0.9
min_p: 0.01
controller:
  type: cruise
  tau: {max: 3}
