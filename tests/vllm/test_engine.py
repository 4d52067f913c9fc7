"""The processor in a real vLLM, offline and as a server. scripts/test vllm runs it."""

import json
import math
import re

import numpy as np
import pytest
import transformers
from chain_model import words
from engine import run_offline, vllm_serve, write_chain_model
from serving import found, text_in
from upstream_checks import CHAT, INTRO, LOOP, SOUND, TABLE, TEMPLATE, asking, either_way

from tauloop import Config, Sampler, _vocabulary

FORK = {" north": 0, " south": -1, " east": -2}
WANDERING = TABLE | {"[fork]": FORK} | {way: FORK for way in FORK}
CONFIGS = [
    {"controller": {"type": "mirostat_v2", "tau": 1}},
    {"temperature": 3, "controller": {"type": "cruise", "tau": {"max": 1.5}}},
    {"penalties": {"frequency": 0.05}, "top_k": 3, "keep_quotes": True, "loop_guard": {}},
]
ADAPTER = ["--logits-processors", "tauloop.vllm:LogitsProcessor"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_chain_model(tmp_path_factory.mktemp("chain"), WANDERING, TEMPLATE)


def requests_for(tokens):
    def request(config, seed, **more):
        fields = {"prompt": "[fork]", "max_tokens": tokens, "seed": seed, "ignore_eos": True}
        return fields | {"extra_args": {"tauloop": config}} | more

    guard = {"loop_guard": {"patience": 30}}
    return [
        *(request(config, seed) for seed, config in enumerate(CONFIGS)),
        request(CONFIGS[0], 10, n=3, temperature=0.3, top_k=2),
        request(CONFIGS[1], 20, regex="( north| east)+"),
        request(guard, 30, prompt="[story]", temperature=0, max_tokens=150, ignore_eos=False),
    ]


def replay(model, requests, replies):
    """Each choice must have the tokens that a Sampler draws from the engine's logits."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    texts = _vocabulary.of_transformers(tokenizer, len(tokenizer))
    for request, reply in zip(requests, replies, strict=True):
        config = request["extra_args"]["tauloop"]
        if request.get("temperature") == 0:
            config = config | {"temperature": 0}
        assert len(reply["choices"]) == request.get("n", 1)
        for number, choice in enumerate(reply["choices"]):
            sampler = Sampler(
                Config(config), len(texts), seed=request["seed"] + number, vocabulary=texts
            )
            sampler.add_prompt(reply["prompt"])
            assert [sampler.sample(np.array(row, "f4")).token for row in choice["rows"]] == choice[
                "tokens"
            ]
    assert " south" not in replies[-2]["choices"][0]["text"]
    assert replies[-1]["choices"][0]["text"].endswith("morning came.")


def test_tokens_are_a_samplers_under_preemption_and_asynchronous_scheduling(model, tmp_path):
    engine = {
        "async_scheduling": True,
        "max_model_len": 256,
        "num_gpu_blocks_override": 6,
        "block_size": 128,
    }
    done = run_offline(model, tmp_path, engine, requests_for(160))
    assert done["counts"]["vllm:num_preemptions"] > 0
    replay(model, requests_for(160), done["replies"])


def test_tokens_are_a_samplers_under_speculation(model, tmp_path):
    drafts = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_max": 2}
    done = run_offline(
        model, tmp_path, {"speculative_config": drafts, "max_model_len": 256}, requests_for(60)
    )
    counts = done["counts"]
    assert (
        0
        < counts["vllm:spec_decode_num_accepted_tokens"]
        < counts["vllm:spec_decode_num_draft_tokens"]
    )
    replay(model, requests_for(60), done["replies"])


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    default = json.dumps({"tauloop": {"loop_guard": {"patience": 30}}})
    flags = [*ADAPTER, "--additional-config", default, "--served-model-name", "chain"]
    flags += ["--logprobs-mode", "processed_logprobs", "--max-num-seqs", 4]
    with vllm_serve(model, tmp_path_factory.mktemp("plugin"), *flags) as running:
        yield running


def own(config):
    return {"vllm_xargs": {"tauloop": config if isinstance(config, bool) else json.dumps(config)}}


def count(server, name):
    with server.open("/metrics") as response:
        return float(re.search(rf"^tauloop:{name}_total (\S+)", response.read().decode(), re.M)[1])


def test_the_default_guard_keeps_a_requests_own_sampling(server):
    assert text_in(server.ask(CHAT, asking("?", False))) == SOUND
    for fields in [{"temperature": 0}, {"temperature": 1.3, "top_k": 2}]:
        request = asking("[fork]", False, max_tokens=30, **fields)
        assert text_in(server.ask(CHAT, request)) == text_in(server.ask(CHAT, request | own(False)))
    seeded = asking("[fork]", False, max_tokens=30, temperature=1, seed=None) | own({"seed": 5})
    assert text_in(server.ask(CHAT, seeded)) == text_in(
        server.ask(CHAT, seeded | {"seed": 5} | own(False))
    )


def test_the_default_guard_ends_a_loop_and_the_operator_sees_it(server):
    loops, uncured = count(server, "loops"), count(server, "uncured_loops")
    assert text_in(server.ask(CHAT, asking("[story]", False) | own(False))).count(LOOP) > 30
    for fields in [{}, own({"top_k": 1})]:
        reply = server.ask(CHAT, asking("[story]", False) | fields)
        assert text_in(reply).endswith("morning came.") and found(reply, "finish_reason") == [
            "stop"
        ]
    assert (count(server, "loops"), count(server, "uncured_loops")) == (loops + 2, uncured)
    assert "has fallen into a loop" in server.printed()


@either_way
@pytest.mark.parametrize(
    "fields",
    [{}, {"ignore_eos": True}, {"structured_outputs": {"regex": "[A-Za-z ,.]+!"}}],
    ids=["plain", "ignore_eos", "grammar"],
)
@pytest.mark.parametrize("config", [{}, {"temperature": 0}], ids=["guard alone", "drawn"])
def test_a_reply_that_the_guard_stops_says_so(server, stream, fields, config):
    uncured = count(server, "uncured_loops")
    stop = own(config | {"loop_guard": {"action": "stop"}})
    reply = server.ask(CHAT, asking("[story]", stream, **fields) | stop)
    assert text_in(reply).startswith(INTRO + LOOP) and len(words(text_in(reply))) < 150
    assert [each for each in found(reply, "finish_reason", "stop_reason") if each] == [
        "length",
        "tauloop: loop",
    ]
    assert count(server, "uncured_loops") == uncured + 1


def test_processed_log_probabilities_are_those_that_tauloop_drew_from(server):
    request = asking("[fork]", False, max_tokens=20, temperature=0.2, logprobs=True, top_logprobs=2)
    reply = server.ask(CHAT, request | own({"temperature": 2, "top_k": 2}))
    north = -math.log1p(math.exp(-0.5))
    wanted = {" north": north, " south": north - 0.5}
    steps = reply["choices"][0]["logprobs"]["content"]
    assert {step["token"] for step in steps} == wanted.keys()
    for step in steps:
        assert step["logprob"] == pytest.approx(wanted[step["token"]], abs=0.01)
        assert {each["token"]: each["logprob"] for each in step["top_logprobs"]} == pytest.approx(
            wanted, abs=0.01
        )


def test_a_bad_config_is_refused_when_it_arrives(server):
    assert "top_p" in str(server.ask(CHAT, asking("?", False) | own({"top_p": 90}), status=400))
