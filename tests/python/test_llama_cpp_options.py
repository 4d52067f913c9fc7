"""Each option of llama-cpp-python does what docs/adapters.md says, on a tiny Llama."""

import gc
import inspect
import json
import weakref

import numpy as np
import pytest
import tiny_llama
from harness import options_of

from tauloop import RowError, Sampler
from tauloop.llama_cpp import LogitsProcessor

pytest.importorskip("llama_cpp.llama")
import llama_cpp  # noqa: E402

TABLE = options_of("llama-cpp-python")
CONFIG = {"seed": 1, "top_k": 4, "controller": {"type": "cruise"}}
CAT = tiny_llama.TOKENS.index("▁cat")
HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = str(tiny_llama.write_gguf(tmp_path_factory.mktemp("llama") / "m.gguf"))
    threads = {"n_threads": 1, "n_threads_batch": 1}
    return lambda **options: llama_cpp.Llama(path, n_ctx=128, **threads, verbose=False, **options)


@pytest.fixture(scope="module")
def llama(load):
    return load(logits_all=True)


def write(llama, config=CONFIG, within=lambda processor: processor, **options):
    """The processor's steps, whose tokens must be the ones that the host wrote."""
    processor = LogitsProcessor(config, llama)
    llama.reset()
    llama("The cat", max_tokens=20, logits_processor=within(processor), **options)
    tokens, start = [step.token for step in processor.steps], len(llama.tokenize(b"The cat"))
    assert llama.input_ids[start : start + len(tokens) - 1].tolist() == tokens[:-1]
    return tokens


def test_a_seed_that_is_set_later_is_used(load):
    llama = load()
    processor = LogitsProcessor({"temperature": 2}, llama)

    def seed_used():
        llama("The cat", max_tokens=2, logits_processor=processor)
        return processor.seed

    assert seed_used() != seed_used()
    seeds = [llama.set_seed(seed) or seed_used() for seed in (42, 43, 42)]
    assert seeds[0] == seeds[2] != seeds[1]


def test_the_manual_lists_every_option_once():
    methods = ("create_completion", "create_chat_completion", "generate")
    known = {
        name
        for method in methods
        for name in inspect.signature(getattr(llama_cpp.Llama, method)).parameters
    }
    assert sorted(known - {"self"}) == sorted(name for row in TABLE.values() for name in row)


@pytest.mark.parametrize("name", TABLE["Has no effect"])
def test_what_comes_after_changes_nothing(llama, name):
    option = {name: {"top_k": 1, "mirostat_mode": 2, "penalize_nl": False}.get(name, 0.3)}
    processor, prompt = LogitsProcessor(CONFIG, llama), llama.tokenize(b"The cat")
    plain = write(llama)
    if name in ("temp", "penalize_nl"):
        tokens = llama.generate(prompt, logits_processor=processor, **option)
        assert [next(tokens) for _ in plain] == plain
    else:
        assert write(llama, **option) == plain


@pytest.mark.parametrize(
    "within", [lambda p: p, lambda p: [p], lambda p: llama_cpp.LogitsProcessorList([p])]
)
def test_both_biases_act_however_the_processor_is_passed(llama, within):
    config = CONFIG | {"logit_bias": {CAT: -np.inf}}
    assert set(write(llama, config, within, logit_bias={CAT: 200, CAT - 1: 100})) == {CAT - 1}


def test_a_grammar_is_the_samplers_mask(llama):
    grammar = llama_cpp.LlamaGrammar.from_string("root ::= [a-c]{40}", verbose=False)
    tokens = write(llama, grammar=grammar)
    allowed = np.array(
        [llama.detokenize([token]) in (b"a", b"b", b"c") for token in range(llama.n_vocab())]
    )
    sampler, start = Sampler(CONFIG, llama.n_vocab()), len(llama.tokenize(b"The cat"))
    rows = llama.scores[start - 1 : start + 19]
    assert tokens == [sampler.sample(row, allowed).token for row in rows]


def test_json_mode_and_a_forced_tool_give_valid_json(llama):
    schema = {"enum": ["yes", "no"]}
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    processor = LogitsProcessor(CONFIG, llama)

    def reply(**options):
        done = llama.create_chat_completion(HI, logits_processor=processor, **options)
        assert processor.steps[-1].token == tiny_llama.EOS
        return done["choices"][0]["message"]

    plain = reply(response_format={"type": "json_object", "schema": schema})
    (call,) = reply(tools=[tool], tool_choice=tool)["tool_calls"]
    assert {json.loads(plain["content"]), json.loads(call["function"]["arguments"])} <= {
        "yes",
        "no",
    }


def test_the_seed_is_the_configs_or_else_the_hosts(load):
    llama, unseeded = load(), CONFIG | {"seed": None}
    assert write(llama, unseeded, seed=1) == write(llama) == write(llama, seed=2)
    assert write(llama, unseeded, seed=2) != write(llama)
    assert write(load(seed=5), unseeded) == write(load(seed=5), unseeded)
    first, second = (LogitsProcessor(unseeded, each) for each in (load(), load()))
    for processor in (first, second):
        processor._host.llama("The", max_tokens=1, logits_processor=processor)
    assert first.seed != second.seed


def test_a_draft_gives_the_tokens_of_plain_decoding(load, llama):
    prompt, plain = llama.tokenize(b"The cat"), write(llama)

    def draft(tokens):
        """Its first few tokens are right."""
        done = len(tokens) - len(prompt)
        return np.array([*plain[done : done + done % 3], 7, 7], np.intc)

    assert write(load(draft_model=draft)) == plain


def test_log_probabilities_are_the_models_and_streaming_and_stopping_work(llama):
    processor = LogitsProcessor(CONFIG | {"logit_bias": {CAT: 100}}, llama)
    options = {"max_tokens": 5, "logits_processor": processor}
    choice = llama("The", logprobs=1, **options)["choices"][0]
    nats = [-step.surprise_bits * np.log(2) for step in processor.steps]
    assert choice["logprobs"]["token_logprobs"] == pytest.approx(nats, abs=1e-3)
    chunks = llama("The", stream=True, **options)
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == choice["text"]
    stop = llama_cpp.StoppingCriteriaList([lambda tokens, _: len(tokens) > 3])
    assert llama("The", stopping_criteria=stop, **options)["choices"][0]["text"] == " cat cat"


def test_a_row_that_cannot_be_sampled_raises(llama):
    with pytest.raises(RowError, match="allows no token"):
        write(llama, logit_bias=dict.fromkeys(range(llama.n_vocab()), -np.inf))
    assert len(write(llama)) == 20


def test_the_model_is_freed(load):
    llama = load()
    write(llama, CONFIG | {"logit_bias": {" cat": 1}})
    watched = weakref.ref(llama), weakref.ref(llama._model)
    del llama
    gc.collect()
    assert [each() for each in watched] == [None, None]
