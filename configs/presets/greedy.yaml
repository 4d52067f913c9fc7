# yaml-language-server: $schema=../schema/config.schema.json
# Always the likeliest token. Repeatable, and prone to loops in long text.
version: 1
temperature: 0
