"""`tauloop serve` takes loops back, with the real llama-server and a model that follows a table."""

import itertools
import json

import chain_model
import pytest
from chain_model import END, START, chain, looping, words
from serving import LLAMA_SERVER, events_in, figures_in, found, serve, stock, text_in, wait_until

pytestmark = pytest.mark.skipif(not LLAMA_SERVER.exists(), reason="no llama-server")


INTRO, ENDING = "Once upon some dark night,", " Then morning came."
LOOP = " The old keeper climbed those long stairs again today."
DOUBT = " Perhaps my first guess about this riddle was wrong!"
RELAPSE = " Surely every other answer would need much more thought?"
ANSWER = "Peach, certainly."
CALL, ARGUMENTS, CLOSE = '<call>{"name": "', '", "arguments": {"city": "', '"}}</call>'
# A request chooses its reply with a bias on one of these first tokens.
OPENINGS = {
    "story": "Once",
    "think": "<think>",
    "call": CALL,
    "json": '{"city": "',
    "hi": "Hello",
    "again": " The",
}
TABLE = (
    {START: dict.fromkeys(OPENINGS.values(), -20) | {CALL: 0, "Greetings": -5}}
    | chain(*words(INTRO), " The")
    | looping(LOOP, " Then")
    | chain(*words(ENDING))
    | {" came.": {END: 0, CLOSE: -8, '"}': -8}}
    | chain("<think>", " Perhaps")
    | looping(DOUBT, " Surely")
    # No steering gets the model out of this one.
    | {
        token: {after: 1e7}
        for token, (after,) in chain(*words(RELAPSE), " Surely").items()  # Its row's one key.
    }
    | chain("</think>", "\n\n", *words(ANSWER), END)
    | {CALL: {"weather": 0, "notes": -9}, "notes": {ARGUMENTS: 0}, "weather": {ARGUMENTS: 0}}
    | {ARGUMENTS: {"Oslo": 0, "Rome": -1, "Long": -5}}
    | chain("Long", " upon")
    | chain("Oslo", CLOSE, END)
    | chain("Rome", CLOSE)
    | chain('{"city": "', "Once")
    | chain('"}', END)
    | chain("Hello", " friend", END)
    | chain("Greetings", " friend")
)
PLACE = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PLACE}}]
USER = {"role": "user", "content": "?"}
FLAGS = ["--ctx-size", 4 * 8192, "--parallel", 4]
CURED = INTRO + LOOP + ENDING


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chain_model.write(tmp_path_factory.mktemp("gguf") / "chain.gguf", TABLE)


@pytest.fixture(scope="module")
def server(model):
    with serve(model, "--inspect", passed_on=FLAGS) as running:
        yield running


def asking(opening="story", **fields):
    biases = {OPENINGS[opening]: 30} | fields.pop("biases", {})
    guard = {"loop_guard": fields.pop("guard", True)}
    return {"tauloop": {"temperature": 0, "logit_bias": biases} | guard, "seed": 1} | fields


def is_cured(text, stream):
    """A stream has sent the first words of the second copy before it can know, and finishes it."""
    return text == (INTRO + 2 * LOOP + ENDING if stream else CURED)


ROUTES = [
    ("/completion", {"prompt": START}, "tokens_predicted", "stop_type", "eos", "limit"),
    (
        "/infill",
        {"input_prefix": "?", "input_suffix": "!"},
        "tokens_predicted",
        "stop_type",
        "eos",
        "limit",
    ),
    ("/v1/completions", {"prompt": START}, "completion_tokens", "finish_reason", "stop", "length"),
    (
        "/v1/chat/completions",
        {"messages": [USER], "stream_options": {"include_usage": True}},
        *("completion_tokens", "finish_reason", "stop", "length"),
    ),
    (
        "/v1/messages",
        {"messages": [USER]},
        "output_tokens",
        "stop_reason",
        "end_turn",
        "max_tokens",
    ),
    ("/v1/responses", {"input": "?"}, "output_tokens", "status", "completed", "incomplete"),
]


def routes(test):
    test = pytest.mark.parametrize("route", ROUTES, ids=lambda route: route[0])(test)
    return pytest.mark.parametrize("stream", [False, True])(test)


def sent_to(server, route, stream, **fields):
    return server.ask(route[0], asking(stream=stream, max_tokens=1000, **route[1] | fields))


def ending_in(reply, key):
    last = reply[-1].get("response") if isinstance(reply, list) else reply
    return last[key] if last and key in last else [each for each in found(reply, key) if each][-1]


def test_the_stock_server_loops(model):
    with stock(model, *FLAGS) as peer:
        request = {"prompt": INTRO, "temperature": 0, "n_predict": 900}
        assert peer.ask("/completion", request)["content"] == 100 * LOOP


@routes
def test_every_route_rewinds_with_one_id_and_the_kept_tokens_as_its_usage(server, route, stream):
    _, _, usage, ending, ended, _ = route
    reply = sent_to(server, route, stream)
    text, figures = text_in(reply), figures_in(reply)
    assert is_cured(text, stream) and ending_in(reply, ending) == ended
    assert found(reply, usage)[-1] == figures["tokens"] == len(words(text)) + 1
    assert figures["looped"] and figures["rewinds"] == 1 and figures["discarded_tokens"] > 50
    # A response has an id, and so has its message.
    assert len(set(found(reply, "id", "item_id"))) <= (2 if "responses" in route[0] else 1)


@routes
def test_a_reply_that_ends_in_its_loop_never_says_that_it_is_done(server, route, stream):
    reply = sent_to(server, route, stream, guard={"action": "stop"})
    assert text_in(reply).count(LOOP) > 5 and figures_in(reply)["tokens"] < 200
    assert ending_in(reply, route[3]) == route[5]


@routes
def test_a_length_limit_counts_the_kept_tokens_and_a_suspicion_changes_none(server, route, stream):
    short = {"max_tokens": 60, "max_output_tokens": 60}
    reply = server.ask(route[0], asking(stream=stream, **route[1] | short))
    assert words(text_in(reply)) == words(INTRO + 9 * LOOP)[:60]
    assert figures_in(reply)["suspected"] and figures_in(reply)["rewinds"] == 0


@pytest.mark.parametrize("stream", [False, True])
def test_log_probabilities_are_those_of_the_kept_tokens(server, stream):
    request = asking(messages=[USER], logprobs=True, top_logprobs=1, stream=stream)
    reply = server.ask("/v1/chat/completions", request)
    choices = [each["choices"][0] for each in (reply if stream else [reply])]
    tokens = [each for choice in choices for each in choice.get("logprobs", {}).get("content", [])]
    assert is_cured("".join(token["token"] for token in tokens), stream)
    way_out = next(token for token in tokens if token["token"] == " Then")
    assert way_out["logprob"] == pytest.approx(-1.313, abs=1e-3)  # -log(1 + e)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prompts, choices", [(1, 3), (6, 1), (2, 2)])
def test_several_choices_and_prompts_each_rewind(server, stream, prompts, choices):
    starts = [START, "Hello", START, "x" + START, "Hello", "y" + START][:prompts]
    request = asking(prompt=starts, n=choices, stream=stream)
    reply = server.ask("/v1/completions", request)
    texts = [""] * prompts * choices
    for event in reply if stream else [reply]:
        for choice in event["choices"]:
            texts[choice["index"]] += choice["text"]
    for index, text in enumerate(texts):
        assert text == " friend" if starts[index // choices] == "Hello" else is_cured(text, stream)
    assert figures_in(reply)["rewinds"] == choices * (prompts - starts.count("Hello"))
    assert len(set(found(reply, "id"))) == 1


def test_a_stream_of_more_equal_prompts_than_slots_outlasts_its_rewinds(server):
    config = {"temperature": 0.1, "logit_bias": {"Once": 30, "Hello": 30}, "loop_guard": True}
    request = asking(prompt=[START] * 12, stream=True, tauloop=config)
    texts = [""] * 12
    for event in server.ask("/v1/completions", request):
        texts[event["choices"][0]["index"]] += event["choices"][0]["text"]
    assert 0 < texts.count("Hello friend") < 12
    assert all(text == "Hello friend" or is_cured(text, True) for text in texts)


def test_of_several_prompts_only_the_one_that_was_cut_says_so(server):
    request = asking(prompt=["Hello", START] * 3, guard={"action": "stop"})
    assert found(server.ask("/v1/completions", request), "finish_reason") == ["stop", "length"] * 3


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_loop_inside_a_tool_call_leaves_one_valid_call(server, stream, choice):
    request = asking("call", biases={"Long": 6}, messages=[USER], tools=TOOLS, stream=stream)
    reply = server.ask("/v1/chat/completions", request | {"tool_choice": choice})
    assert is_cured(
        json.loads("".join(found(reply, "arguments")))["city"].replace("Long", "Once"), stream
    )
    assert found(reply, "name") == ["weather"] and len(set(found(reply, "id"))) == 2
    assert ending_in(reply, "finish_reason") == "tool_calls"


def test_a_calls_ids_hold_through_a_rewind_in_a_stream_of_responses(server):
    tools = [{"type": "function"} | TOOLS[0]["function"]]
    request = asking("call", biases={"Long": 6}, input="?", tools=tools, stream=True)
    events = server.ask("/v1/responses", request)
    assert figures_in(events)["rewinds"] == 1
    added = next(each["item"] for each in events if each["type"] == "response.output_item.added")
    assert set(found(events, "call_id")) == {added["call_id"]}
    assert len(set(found(events, "item_id"))) == 1
    assert events[-1]["response"]["id"] == events[0]["response"]["id"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "form", [{"json_schema": PLACE}, {"grammar": r'root ::= "{\"city\": \"" [^"]* "\"}"'}]
)
def test_schemas_and_grammars_hold(server, stream, form):
    reply = server.ask("/completion", asking("json", prompt=START, stream=stream, **form))
    assert is_cured(json.loads(text_in(reply))["city"], stream)


def test_a_loop_that_a_grammar_forces_costs_a_bounded_number_of_rewinds(server):
    request = asking(prompt="x", grammar=f'root ::= "{LOOP}"{{40}}', max_tokens=4000)
    reply = server.ask("/completion", request)
    assert reply["content"] == 40 * LOOP and reply["stop_type"] == "limit"
    assert reply["tauloop"]["rewinds"] == 8


@pytest.mark.parametrize("stream", [False, True])
def test_thinking_that_loops_again_is_closed_and_the_model_answers(server, stream):
    reply = server.ask("/v1/chat/completions", asking("think", messages=[USER], stream=stream))
    thinking = "".join(found(reply, "reasoning_content"))
    assert thinking.strip().startswith(DOUBT.strip()) and 1 <= thinking.count(RELAPSE) <= 2
    assert text_in(reply).strip() == ANSWER and ending_in(reply, "finish_reason") == "stop"
    assert figures_in(reply)["rewinds"] == 2


@pytest.mark.parametrize("circles", [False, True])
def test_after_a_rewind_thinking_is_closed_if_it_circles_but_not_if_it_moves_on(tmp_path, circles):
    new = [" " + "".join(letters) for letters in itertools.product("bcdfghjkl", repeat=3)][:600]
    table = chain(START, "<think>", " Perhaps") | looping(DOUBT, " Could")
    table |= chain("</think>", "\n\n", *words(ANSWER), END)
    if circles:  # Its sentence has another word each time, so it never raises the alarm.
        sentence = words(" Could that hidden thing then really be")
        table |= {word: {after: 1e7} for word, (after,) in chain(".", *sentence).items()}
        table |= {" be": dict.fromkeys(new, 0)} | {word: {".": 0} for word in new}
    else:
        table |= chain(" Could", *new, ".", " Yes", "</think>")
    with serve(chain_model.write(tmp_path / "chain.gguf", table), passed_on=FLAGS) as server:
        request = {"messages": [USER], "temperature": 0, "seed": 1, "max_tokens": 2000}
        reply = server.ask("/v1/chat/completions", request)
    (thinking,) = found(reply, "reasoning_content")
    assert text_in(reply).strip() == ANSWER and reply["tauloop"]["rewinds"] == 1
    assert thinking.strip().endswith("." if circles else ". Yes")
    assert not circles or 512 < reply["tauloop"]["tokens"] < 600


def test_a_stop_ends_the_reply_where_the_end_of_a_turn_would_not(tmp_path):
    """With gpt-oss's three marks in a vocabulary, llama.cpp goes on after <|end|>."""
    table = chain(START, " The") | looping(LOOP, " Then")
    table |= {mark: {" The": 0} for mark in ("<|end|>", "<|call|>", "<|return|>")}
    path = chain_model.write(tmp_path / "chain.gguf", table, end_of_turn="<|end|>")
    with serve(path, passed_on=FLAGS) as server:
        request = {"prompt": START, "temperature": 0, "n_predict": 900}
        reply = server.ask("/completion", request | {"tauloop": {"loop_guard": {"action": "stop"}}})
    assert reply["tauloop"]["looped"] and reply["tokens_predicted"] < 200


def test_a_prefill_that_ends_in_a_loop_gets_no_more_of_it(server):
    prefill = INTRO + 15 * LOOP
    messages = [USER, {"role": "assistant", "content": prefill}]
    for route, fields in [
        ("/v1/chat/completions", {"messages": messages}),
        ("/completion", {"prompt": START + prefill}),
    ]:
        reply = server.ask(route, asking(stream=True, **fields))
        assert text_in(reply).removeprefix(prefill) == ENDING and figures_in(reply)["looped"]
        assert [each for each in found(reply, "finish_reason", "stop_type") if each][-1] in (
            "stop",
            "eos",
        )


@pytest.mark.parametrize("said, counts", [("Continue.", True), ("Say that 50 times.", False)])
def test_replies_to_continue_count_as_one_text(server, said, counts):
    messages, looped = [USER], []
    for _ in range(4):
        request = asking("again", messages=messages, max_tokens=36, biases={" Then": 30})
        reply = server.ask("/v1/chat/completions", request)
        looped.append(reply["tauloop"]["looped"])
        messages += [reply["choices"][0]["message"], {"role": "user", "content": said}]
    assert not looped[0] and any(looped) == counts


def failed_calls(count):
    function = {"name": "weather", "arguments": '{ "city":"Oslo" }'}
    call = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": function}],
    }
    return [USER, *[call, {"role": "tool", "tool_call_id": "1", "content": "failed"}] * count]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "earlier, turns, city, repeated",
    [(0, 2, "Oslo", 0), (6, 0, "Oslo", 6), (2, 4, "Oslo", 2), (3, 4, "Rome", 0)],
)
def test_a_repeated_call_is_reported_and_with_turns_written_again(
    server, stream, earlier, turns, city, repeated
):
    request = asking("call", guard={"turns": turns}, stream=stream)
    reply = server.ask(
        "/v1/chat/completions", request | {"messages": failed_calls(earlier), "tools": TOOLS}
    )
    assert json.loads("".join(found(reply, "arguments"))) == {"city": city}
    assert found(reply, "name") == ["weather"]
    assert figures_in(reply)["repeated_turns"] == repeated


def test_with_turns_another_call_to_the_same_tool_is_untouched(server):
    request = asking("call", guard={"turns": 2}, biases={"Rome": 1.1}, tools=TOOLS)
    reply = server.ask("/v1/chat/completions", request | {"messages": failed_calls(5)})
    assert "Rome" in found(reply, "arguments")[0] and reply["tauloop"]["rewinds"] == 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ROUTES[3:], ids=lambda route: route[0])
def test_a_repeated_text_is_reported_and_with_turns_written_again(server, route, stream):
    turns = [USER, *[{"role": "assistant", "content": "Hello friend", "type": "message"}, USER] * 2]
    request = {"messages": turns, "stream": stream, "max_tokens": 99}
    if "input" in route[1]:
        request["input"] = request.pop("messages")
    same = server.ask(route[0], asking("hi", **request))
    assert (text_in(same), figures_in(same)["repeated_turns"]) == ("Hello friend", 2)
    other = server.ask(route[0], asking("hi", guard={"turns": 3}, **request))
    assert text_in(other) != "Hello friend" and figures_in(other)["repeated_turns"] == 0


def test_a_stream_is_kept_alive_while_it_holds_a_loop_back(model):
    """The model is paused while a loop is forming, so only the proxy can send anything."""
    request = asking(prompt=START, stream=True, guard={"patience": 100_000})
    with (
        serve(model, "--inspect", passed_on=["--parallel", 1]) as server,
        server.open("/completion", request) as response,
    ):
        inner = server.inner()
        wait_until(lambda: any(each["tokens"] > 50 for each in server.ask("/inspect/replies")))
        inner.suspend()
        try:
            sent = list(events_in(iter(response.readline, b":\n")))
        finally:
            inner.resume()
    assert (INTRO + 2 * LOOP).startswith(text_in(sent))


def test_a_template_that_tells_the_time_does_not_lose_the_rewind(model):
    clock = "{{ strftime_now('%s') }}" + chain_model.TEMPLATE
    # The loop is let run for seconds, so the second attempt has another prompt.
    request = asking(messages=[USER], guard={"patience": 10_000})
    with serve(model, passed_on=["--parallel", 1, "--chat-template", clock]) as server:
        reply = server.ask("/v1/chat/completions", request, timeout=120)
    assert text_in(reply) == CURED and reply["tauloop"]["rewinds"] == 1


def test_a_draft_model_changes_no_rewind(model):
    draft = ["--model-draft", model, "--spec-type", "draft-simple", "--spec-draft-p-min", 0]
    with serve(model, passed_on=[*FLAGS, *draft]) as drafting:
        for stream in (False, True):
            reply = drafting.ask("/completion", asking(prompt=START, stream=stream))
            assert is_cured(text_in(reply), stream) and found(reply, "draft_n_accepted")[-1] > 0


def test_the_inspector_and_the_metrics_show_what_was_taken_back(server):
    def counts():
        with server.open("/metrics") as response:
            lines = response.read().decode().splitlines()
        return {line.split()[0]: int(line.split()[1]) for line in lines if line[0] != "#"}

    before = counts()
    figures = server.ask("/completion", asking(prompt=START))["tauloop"]
    number = server.ask("/inspect/replies")[0]["number"]
    run = server.ask(f"/inspect/replies/{number}")
    assert "".join(run["texts"]) == CURED + END
    (discarded,) = run["discarded"]
    assert discarded["at"] == len(words(INTRO + LOOP)) and discarded["text"].startswith(5 * LOOP)
    assert run["settings"]["config"]["loop_guard"]["action"] == "rewind"
    grown = {name[8:-6]: count - before[name] for name, count in counts().items()}
    assert grown == dict.fromkeys(["replies", "suspected", "loops", "rewinds"], 1) | {
        "discarded_tokens": figures["discarded_tokens"],
        "uncured_loops": 0,
        "repeated_turns": 0,
    }
