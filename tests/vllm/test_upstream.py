"""`tauloop serve --upstream` in front of a real vLLM. scripts/test vllm runs it."""

import pytest
from engine import vllm_serve, write_chain_model
from serving import in_front_of, text_in
from upstream_checks import TABLE, TEMPLATE, Checks, either_way, is_cured


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    model = write_chain_model(tmp_path_factory.mktemp("chain"), TABLE, TEMPLATE)
    flags = ["--served-model-name", "chain", "--max-num-seqs", 4]
    flags += ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    with vllm_serve(model, tmp_path_factory.mktemp("plugin"), *flags) as running:
        yield running


@pytest.fixture(scope="module")
def server(upstream):
    with in_front_of(upstream.url + "/v1") as running:
        yield running


class TestVllm(Checks):
    pass


@either_way
def test_each_choice_of_a_plain_prompt_is_cured(server, stream):
    request = {"model": "chain", "prompt": "[story]", "n": 2, "temperature": 0.01, "seed": 1}
    reply = server.ask("/v1/completions", request | {"max_tokens": 150, "stream": stream})
    choices = [choice for each in (reply if stream else [reply]) for choice in each["choices"]]
    for index in (0, 1):
        assert is_cured(text_in([each for each in choices if each["index"] == index]))
