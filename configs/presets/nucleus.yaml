# yaml-language-server: $schema=../schema/config.schema.json
# Nucleus sampling: draws among the likeliest tokens that hold 95% of the probability.
version: 1
top_p: 0.95
