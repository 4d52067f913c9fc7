# yaml-language-server: $schema=../schema/config.schema.json
# Nucleus sampling: draws among the likeliest tokens that hold 95% of the probability.
# Where the model is unsure that is thousands of tokens, so a small model can wander into nonsense.
version: 1
top_p: 0.95
