# yaml-language-server: $schema=../schema/config.schema.json
# Draws among the 40 likeliest tokens. A small k repeats itself; a large one drifts.
version: 1
top_k: 40
