# yaml-language-server: $schema=../schema/config.schema.json
# Draws among the tokens that are at least 5% as likely as the top one. A small model can still
# loop under it.
version: 1
min_p: 0.05
