"""The loop guard through the Python classes and the adapters, on a tiny Llama."""

import csv
import pickle

import numpy as np
import pytest
import tiny_llama
import torch
import transformers
from harness import PACKAGE, lines_of, run

import tauloop.llama_cpp
from tauloop import BatchSampler, Config, Sampler
from tauloop.transformers import LogitsProcessor

SIZE = len(tiny_llama.TOKENS)
CAT = tiny_llama.TOKENS.index("▁cat")
VOCABULARY = [token.replace("▁", " ") for token in tiny_llama.TOKENS]
PROMPT = [tiny_llama.BOS, *[CAT] * 3]
# The guard sees a word once the next begins. A cycle is found at the 13th; a twentieth of the
# limit of 500 words is passed at the 26th from there; and the alarm acts three tokens later.
ALARM = 1 + 12 + 26 + 3


def stuck(action):
    """A config that writes one token for ever, unless the guard acts."""
    guard = {"action": action, "patience": 4}
    return Config(seed=1, temperature=0, logit_bias={CAT: 25}, loop_guard=guard)


def test_it_survives_pickling_and_moves_between_a_sampler_and_slots():
    row = np.linspace(0, 20, SIZE, dtype="f4")
    alone = Sampler(stuck("steer"), SIZE, vocabulary=VOCABULARY)
    wanted = [alone.sample(row) for _ in range(150)]
    assert [step.looping for step in wanted].index(True) == ALARM
    assert len({step.token for step in wanted}) > 1
    assert pickle.loads(pickle.dumps(wanted[ALARM])).looping

    sampler, batch, steps = (
        Sampler(stuck("steer"), SIZE, vocabulary=VOCABULARY),
        BatchSampler(SIZE, 3, vocabulary=VOCABULARY),
        [],
    )
    for turn in range(15):
        steps += [sampler.sample(row) for _ in range(5)]
        batch.join(slot := turn % 3, stuck("steer"), saved=sampler.save())
        mark = pickle.loads(pickle.dumps(batch.state(slot)))
        batch.sample(-row[None], [slot])
        batch.roll_back(slot, mark)
        steps += [batch.sample(row[None], [slot])[0] for _ in range(5)]
        sampler.load(batch.save(slot))
        sampler = pickle.loads(pickle.dumps(sampler))
        batch.leave(slot)
    assert [(s.token, s.looping) for s in steps] == [(s.token, s.looping) for s in wanted]


def test_a_rewind_moves_with_the_sequence():
    row = np.linspace(0, 20, SIZE, dtype="f4")
    sampler = Sampler(stuck("rewind"), SIZE, vocabulary=VOCABULARY)
    batch = BatchSampler(SIZE, 1, vocabulary=VOCABULARY)
    *_, asking = (sampler.sample(row) for _ in range(ALARM + 1))
    asking = pickle.loads(pickle.dumps(asking))
    assert asking.rewind == ALARM and 0 < asking.held < ALARM  # One " cat" stays.
    batch.join(0, stuck("rewind"), saved=sampler.save())
    batch.rewind(0, asking.rewind)
    sampler.rewind(asking.rewind)
    sampler = pickle.loads(pickle.dumps(sampler))
    tokens = [sampler.sample(row).token for _ in range(20)]
    assert tokens == [batch.sample(row[None])[0].token for _ in range(20)] != [CAT] * 20
    with pytest.raises(ValueError, match="rewind"):
        sampler.rewind(22)


@pytest.mark.parametrize("backend", ["transformers", "llama_cpp"])
def test_a_study_rewinds_on_each_back_end(backend, study, tmp_path):
    """The surprises after a rewind show that the model has read the kept tokens, and no others."""
    folder = tiny_llama.write_llama(tmp_path / "llama")
    if backend == "llama_cpp":
        pytest.importorskip("llama_cpp.llama")
    name = folder if backend == "transformers" else tiny_llama.write_gguf(tmp_path / "llama.gguf")
    config = stuck("rewind").to_dict() | {"seed": None}
    path = study(
        models=[{"name": str(name), "backend": backend}],
        prompts=["The dog", "a mat on the dog"],
        tokens=60,
        samplers=[{"name": "guard", "config": config}],
    )
    run("experiment", path, "--out", tmp_path / "out", command=PACKAGE)
    runs = list(csv.DictReader((tmp_path / "out/runs.csv").read_text().splitlines()))
    assert all(int(each["discarded_tokens"]) > ALARM / 2 for each in runs)
    assert {each["tokens"] for each in runs} == {"60"}
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    first = lines_of(tmp_path / "out" / runs[0]["trace"])
    prompt, tokens = tokenizer.encode("The dog")[1:], [step["token"] for step in first]
    logits = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1].detach()
    bits = -logits.log_softmax(-1)[range(60), tokens] / np.log(2)
    assert [step["surprise_bits"] for step in first] == pytest.approx(bits.tolist(), abs=0.05)


@pytest.fixture(params=["transformers", "llama_cpp"])
def write(request, tmp_path):
    """Generates up to 100 tokens in a host, and returns them and the processor's steps."""

    def with_transformers(config, **options):
        folder = tiny_llama.write_llama(tmp_path / "m")
        model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        processor, prompt = LogitsProcessor(config, tokenizer), torch.tensor([PROMPT])
        out = model.generate(prompt, logits_processor=[processor], max_new_tokens=100, **options)
        return out[0, len(PROMPT) :].tolist(), processor.steps[0]

    def with_llama_cpp(config):
        module = pytest.importorskip("llama_cpp.llama")
        llama = module.Llama(
            str(tiny_llama.write_gguf(tmp_path / "m.gguf")),
            n_threads=1,
            n_threads_batch=1,
            verbose=False,
        )
        processor, tokens = tauloop.llama_cpp.LogitsProcessor(config, llama), []
        for token in llama.generate(PROMPT, logits_processor=processor):
            tokens.append(token)
            if token == tiny_llama.EOS or len(tokens) == 100:
                return tokens, processor.steps

    return with_transformers if request.param == "transformers" else with_llama_cpp


def test_stop_ends_the_text_with_the_hosts_own_end_token(write):
    tokens, steps = write(stuck("stop"))
    assert tokens == [CAT] * (ALARM + 1) + [tiny_llama.EOS]
    assert [step.should_stop for step in steps] == [False] * ALARM + [True]


def test_flag_only_marks_the_steps(write):
    tokens, steps = write(stuck("flag"))
    assert tokens == [CAT] * 100
    assert [step.looping for step in steps] == [False] * ALARM + [True] * (100 - ALARM)


def test_steer_leaves_the_loop(write):
    tokens, _ = write(stuck("steer"))
    assert tokens[:ALARM] == [CAT] * ALARM and set(tokens) != {CAT}


@pytest.mark.parametrize("write", ["transformers"], indirect=True)
def test_stop_waits_while_the_host_forbids_an_end(write):
    assert write(stuck("stop"), min_new_tokens=60)[0] == [CAT] * 60 + [tiny_llama.EOS]


def test_a_tokenizer_that_gives_no_texts_leaves_the_guard_with_ids():
    class Mute:
        eos_token_id = tiny_llama.EOS

        def __len__(self):
            return SIZE

    arguments = torch.tensor([PROMPT]), torch.zeros(1, SIZE)
    assert LogitsProcessor(stuck("stop"), Mute())(*arguments).argmax() == CAT
    with pytest.raises(ValueError, match="does not give its tokens' text"):
        LogitsProcessor({"logit_bias": {" cat": 1}}, Mute())(*arguments)


def test_a_saved_state_gives_its_config():
    saved = Sampler(Config.load("balanced", seed=4), SIZE).save()
    assert Config.of_saved(saved) == Config.load("balanced")


def test_adaptive_p_without_a_cut_is_warned_of(recwarn):
    controller = {"type": "adaptive_p", "target": 0.1}
    Config(controller=controller, min_p=0.05)
    assert not recwarn
    with pytest.warns(UserWarning, match="needs a cut"):
        Config(controller=controller, temperature=0.8)
