# yaml-language-server: $schema=../schema/config.schema.json
# Replies of a chat model. mu moves slowly, so a short answer or a quotation stays sure, and only a
# long reply is drawn toward tau. There is no DRY or penalty, since a reply may have to repeat the
# question's words. Nothing here ends a loop, and tau 2 suits only some models: `balanced` is better.
version: 1
controller:
  type: thermostat
  tau: 2.0
  eta: 0.1
