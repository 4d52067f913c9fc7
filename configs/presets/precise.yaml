# yaml-language-server: $schema=../schema/config.schema.json
# Code, facts and quotation: always the likeliest token, until the text falls into a loop. The guard
# then takes that back. Any text that does not loop is exactly greedy's.
version: 1
temperature: 0
loop_guard: {}
