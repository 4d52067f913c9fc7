"""What must hold of `tauloop serve --upstream` in front of every real server.

Each server runs the same model, which follows a table. The user's message is the last token of the
prompt, and so chooses the reply.
"""

import json
import time

import psutil
import pytest
from chain_model import END, START, chain, looping, words
from serving import figures_in, found, text_in, wait_until

INTRO, ENDING = "Once upon some dark night,", " Then morning came."
LOOP = " The old keeper climbed those long stairs again today."
SOUND = "Waves broke over grey rocks while gulls circled above."
DOUBT, ANSWER = " Perhaps my first guess about this riddle was wrong!", "Peach, most certainly so."
CALL = ["<tool_call>", '\n{"name": "weather"', ', "arguments": {"city": "', "Oslo", '"}}\n']
TABLE = (
    chain(START, *words(SOUND), END)
    | chain("[story]", *words(INTRO), " The")
    | looping(LOOP, " Then")
    | chain(*words(ENDING), END)
    | chain("[call]", *CALL, "</tool_call>", END)
    | chain("[think]", "<think>", " Perhaps")
    | looping(DOUBT, " Enough")
    | chain(" Enough", "</think>", *words(ANSWER), END)
)
TEMPLATE = """{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{%- for message in messages %}
{%- if message.role != 'assistant' %}[{{ message.role }}]{{ message.content }}{% else %}
{%- if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}
{{- message.content or '' }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}</s>{% endif %}{% endfor %}"""
PLACE = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PLACE}}]
CHAT = "/v1/chat/completions"
JSON = {"Content-Type": "application/json"}
either_way = pytest.mark.parametrize("stream", [False, True])


def asking(cue, stream, **fields):
    request = {"model": "chain", "messages": [{"role": "user", "content": cue}], "stream": stream}
    if stream:
        request["stream_options"] = {"include_usage": True}
    return request | {"temperature": 0, "seed": 1, "max_tokens": 300} | fields


def lasting(value):
    """A reply without what differs from one run to the next, or what tauloop adds."""
    passing = ("tauloop", "id", "created", "created_at", "timings", "prompt_tokens_details")
    if isinstance(value, dict):
        kept = [key for key in value if key not in passing and not key.endswith("_duration")]
        return {key: lasting(value[key]) for key in kept}
    return [lasting(each) for each in value] if isinstance(value, list) else value


def last_of(reply, *keys):
    return [each for each in found(reply, *keys) if each][-1]


def is_cured(text):
    """A stream has sent a few words of the second copy, and a detour's noise may add one."""
    return text in [INTRO + copies * LOOP + ENDING for copies in (1, 2, 3)]


def has_callers(server, upstream):
    connections = psutil.Process(server.process.pid).net_connections()
    return any(each.raddr and each.raddr.port == upstream.port for each in connections)


class Checks:
    """A subclass gives the fixtures `upstream` and `server`."""

    @either_way
    def test_a_sound_reply_is_the_upstreams_own(self, server, upstream, stream):
        for request in [
            asking("?", stream, max_tokens=None),
            asking("[story]", stream, max_tokens=30),
        ]:
            ours, theirs = (each.ask(CHAT, request) for each in (server, upstream))
            assert text_in(ours) == text_in(theirs) and len(text_in(ours)) > 50
            assert lasting(ours) == lasting(theirs)
            assert figures_in(ours)["tokens"] == last_of(theirs, "completion_tokens")

    @either_way
    def test_a_loop_is_gone(self, server, upstream, stream):
        theirs = upstream.ask(CHAT, asking("[story]", stream))
        assert text_in(theirs).count(LOOP) > 30
        reply = server.ask(CHAT, asking("[story]", stream))
        assert is_cured(text_in(reply)) and last_of(reply, "finish_reason") == "stop"
        assert figures_in(reply)["rewinds"] >= 1 and len(set(found(reply, "id"))) == 1
        assert last_of(reply, "prompt_tokens") == last_of(theirs, "prompt_tokens")
        # Servers differ in whether they count the end of the text.
        assert last_of(reply, "completion_tokens") - len(words(text_in(reply))) in (0, 1)

    @either_way
    def test_a_tool_call_is_the_upstreams_own(self, server, upstream, stream):
        request = asking("[call]", stream, tools=TOOLS, max_tokens=None)
        ours, theirs = (each.ask(CHAT, request) for each in (server, upstream))
        assert json.loads("".join(filter(None, found(ours, "arguments")))) == {"city": "Oslo"}
        assert last_of(ours, "finish_reason") == "tool_calls"
        assert lasting(ours) == lasting(theirs)

    @either_way
    def test_a_client_that_hangs_up_frees_the_upstream(self, server, upstream, stream):
        request = asking("[story]", stream, tauloop={"loop_guard": {"action": "flag"}})
        connection = server.connect()
        connection.request("POST", CHAT, json.dumps(request | {"max_tokens": 16000}), JSON)
        wait_until(lambda: has_callers(server, upstream))
        # Where the model has a process of its own, it is paused, and so cannot just finish.
        models = upstream.descendants()
        for process in models:
            process.suspend()
        connection.close()
        try:
            wait_until(lambda: not has_callers(server, upstream), 10)
            time.sleep(0.3)
        finally:
            for process in models:
                process.resume()
        assert text_in(server.ask(CHAT, asking("?", stream), timeout=60)) == SOUND

    def test_the_list_of_models_is_the_upstreams_own(self, server, upstream):
        ours, theirs = (each.ask("/v1/models")["data"] for each in (server, upstream))
        assert {each["id"] for each in ours} == {each["id"] for each in theirs}
