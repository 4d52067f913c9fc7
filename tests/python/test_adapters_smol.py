"""The transformers and llama-cpp-python processors, end to end on a real chat model."""

import numpy as np
import pytest
import torch
import transformers
from harness import CONFIGS, SMOL, random_logits

import tauloop.llama_cpp
from tauloop import Config, RowError, Sampler, _vocabulary
from tauloop.transformers import LogitsProcessor

STORY = [{"role": "user", "content": "Write a long story about a lighthouse keeper."}]
PENALISED = Config(seed=1, penalties={"presence": 2}, logit_bias={" the": -1}, controller={})


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMOL, padding_side="left")


@pytest.fixture(scope="module")
def model():
    return transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)


@pytest.fixture(scope="module")
def llama(smol_gguf):
    module = pytest.importorskip("llama_cpp.llama")
    return module.Llama(str(smol_gguf), n_ctx=256, n_threads=2, n_threads_batch=2, verbose=False)


def chat(tokenizer, *questions):
    turns = [[{"role": "user", "content": question}] for question in questions]
    return tokenizer.apply_chat_template(
        turns, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
    )


def generate(model, inputs, processor, tokens=8, **options):
    out = model.generate(**inputs, logits_processor=[processor], max_new_tokens=tokens, **options)
    return out[:, inputs["input_ids"].shape[1] :].tolist()


def test_an_added_token_beyond_the_models_rows_is_ignored(model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    tokenizer.add_tokens(["new:\nline"])
    processor = LogitsProcessor({"dry": {"multiplier": 1, "breakers": ["\n"]}}, tokenizer)
    assert len(generate(model, chat(tokenizer, "Hi"), processor, 3)[0]) == 3


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_returned_rows_are_used_again_only_if_nobody_holds_or_has_changed_them(mode):
    processor, ids, held = LogitsProcessor({"seed": 1}), torch.zeros(2, 1, dtype=torch.long), []
    addresses = set()
    with mode():
        for step in range(30):
            rows = processor(ids, torch.from_numpy(random_logits(2, seed=step)))
            assert rows.isfinite().sum(1).tolist() == [1, 1]
            ids = torch.cat([ids, rows.argmax(1, keepdim=True)], 1)
            if step == 5:
                rows[0, 7] = 3
            if 10 <= step < 15:
                held.append((rows[1], ids[1, -1]))
            if step >= 20:
                addresses.add(rows.data_ptr())
    assert all(row.argmax() == token for row, token in held) and len(addresses) == 2


def test_padded_and_finished_rows_get_a_samplers_tokens_whatever_the_host_does(model, tokenizer):
    inputs = chat(
        tokenizer,
        "Say OK and nothing else.",
        "Tell me all about the history of lighthouses, at length.",
    )
    config = PENALISED
    processor = LogitsProcessor(config, tokenizer)
    first, second = generate(model, inputs, processor, 12)
    end = next(token for token in first[2:] if token not in first[:2] + second)
    host = {"do_sample": True, "temperature": 9.0, "top_k": 2, "top_p": 0.1, "typical_p": 0.2}
    out = model.generate(
        **inputs,
        **host,
        logits_processor=[processor],
        max_new_tokens=12,
        eos_token_id=end,
        output_logits=True,
        return_dict_in_generate=True,
    )
    vocabulary = _vocabulary.of_transformers(tokenizer, len(tokenizer))
    for row, steps in enumerate(processor.steps):
        sampler = Sampler(config, len(tokenizer), stream=row, vocabulary=vocabulary)
        sampler.add_prompt(inputs["input_ids"][row][inputs["attention_mask"][row] == 1])
        expected = [sampler.sample(logits[row]) for logits in out.logits[: len(steps)]]
        assert list(map(repr, steps)) == list(map(repr, expected))
        written = out.sequences[row, inputs["input_ids"].shape[1] :].tolist()
        assert written[: len(steps)] == [step.token for step in steps]
    short, long = processor.steps
    assert short[-1].token == end and len(short) < len(long)


def test_returned_sequences_differ_and_each_call_starts_afresh(model, tokenizer):
    inputs = tokenizer(["Once upon a time"], return_tensors="pt")
    processor = LogitsProcessor(PENALISED, tokenizer)
    first = generate(model, inputs, processor, do_sample=True, num_return_sequences=3)
    assert len(set(map(tuple, first))) == 3
    assert generate(model, inputs, processor) == first[:1]
    longer = {"input_ids": torch.tensor([inputs["input_ids"][0].tolist() + first[0]])}
    fresh = LogitsProcessor(PENALISED, tokenizer)
    assert generate(model, longer, processor) == generate(model, longer, fresh)
    assert processor.steps[0][-1].mu == fresh.steps[0][-1].mu

    unseeded, seeds = LogitsProcessor("mirostat_v2"), []
    for seed in (1, 2, 1):
        transformers.set_seed(seed)
        generate(model, inputs, unseeded, 1)
        seeds.append(unseeded.seed)
    assert seeds[0] == seeds[2] != seeds[1]


def test_beam_search_and_assisted_decoding_are_refused_by_name(model, tokenizer):
    inputs = tokenizer(["a b a b a"], return_tensors="pt")
    for options, name in [
        ({"num_beams": 2}, "beam search"),
        ({"assistant_model": model}, "assisted decoding"),
        ({"prompt_lookup_num_tokens": 2}, "assisted decoding"),
    ]:
        with pytest.raises(ValueError, match=name):
            generate(model, inputs, LogitsProcessor("chat"), **options)


def test_the_thermostat_holds_tau_through_both_hosts(model, tokenizer, llama):
    config = Config.load("thermostat", seed=1, logit_bias={2: -np.inf}, controller={"tau": 6})
    processor = LogitsProcessor(config)
    generate(model, chat(tokenizer, *[STORY[0]["content"]] * 2), processor, 120)
    theirs = tauloop.llama_cpp.LogitsProcessor(config, llama)
    llama.create_chat_completion(STORY, max_tokens=120, logits_processor=theirs)
    means = [
        np.mean([s.surprise_bits for s in steps]) for steps in [*processor.steps, theirs.steps]
    ]
    assert means == pytest.approx([6] * 3, abs=0.3)  # Plain sampling has about 3.


def test_llama_cpp_pythons_own_samplers_change_nothing(llama, tokenizer):
    processor = tauloop.llama_cpp.LogitsProcessor(PENALISED, llama)
    texts = []
    for host in (
        {"temperature": 0},
        {"temperature": 5, "top_k": 0, "repeat_penalty": 3},
        {"mirostat_mode": 2},
    ):
        llama.reset()
        texts.append(
            llama("Once upon a time", max_tokens=12, logits_processor=processor, **host)["choices"][
                0
            ]["text"]
        )
    assert set(texts) == {tokenizer.decode([step.token for step in processor.steps])}
    with pytest.raises(ValueError, match="logit_bias"):
        tauloop.llama_cpp.LogitsProcessor({"logit_bias": {10**6 - 1: 1}}, llama)


def test_both_hosts_spell_the_vocabulary_alike(llama, tokenizer):
    ours = _vocabulary.of_transformers(tokenizer, len(tokenizer))
    assert ours == _vocabulary.of_llama_cpp(llama._model.vocab)
    text = "naïve 😀 <|im_end|>\n"
    assert b"".join(ours[token] for token in tokenizer.encode(text)) == text.encode()


@pytest.mark.parametrize("settings", CONFIGS)
def test_in_a_loop_of_ones_own_they_accept_a_token_that_the_host_forces(settings):
    class Llama:
        def n_vocab(self):
            return 1000

    sampler, tokens = Sampler(Config(settings), 1000), [5, 6]
    sampler.add_prompt(tokens)
    first, second = LogitsProcessor(settings), tauloop.llama_cpp.LogitsProcessor(settings, Llama())
    for number, row in enumerate(np.tile(random_logits(4), (10, 1))):
        sampler.prepare(row)
        chosen = first(torch.tensor([tokens]), torch.from_numpy(row)[None])[0]
        assert chosen.isfinite().nonzero().tolist() == [[sampler.draw()]]
        assert np.array_equal(second(np.array(tokens), row), chosen)
        tokens.append(sampler.accept(7 if number % 5 == 2 else sampler.draw()).token)
    assert [s.token for s in first.steps[0]] == [s.token for s in second.steps] == tokens[2:]
    with pytest.raises(RowError, match="NaN"):
        first(torch.tensor([tokens]), torch.full((1, 1000), torch.nan))
