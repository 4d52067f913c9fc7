import copy
import ctypes
import json
import math
import pickle
import struct
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from harness import BUILD, CONFIGS, ROOT, lines_of, random_logits, run

import tauloop
from tauloop import BatchSampler, Config, RowError, Sampler

P = np.log([1 / 2, 1 / 4, 1 / 8, 1 / 8])


def through_c(settings, rows):
    class Logits(ctypes.Structure):
        _fields_ = [(n, ctypes.c_size_t) for n in ("data", "size", "dtype", "mask")]

    c = ctypes.CDLL(BUILD / "bindings/c/libtauloop.so")
    c.tauloop_config_parse.restype = c.tauloop_sampler_new.restype = ctypes.POINTER(ctypes.c_char)
    sampler = c.tauloop_sampler_new(
        c.tauloop_config_parse(json.dumps(settings).encode()), 1000, None
    )
    step = (ctypes.c_int32 * 10)()
    for row in rows:
        logits = Logits(row.ctypes.data, len(row))
        assert c.tauloop_sampler_sample(sampler, ctypes.byref(logits), step) == 0
        yield step[1]


@pytest.mark.parametrize("settings", CONFIGS)
def test_cpp_c_and_python_give_the_same_tokens(settings, tmp_path):
    rows = np.tile(random_logits(5), (20, 1))
    np.save(tmp_path / "rows.npy", rows)
    (tmp_path / "c.yaml").write_text(json.dumps(settings))
    trace = lines_of(run("replay", tmp_path / "rows.npy", "--config", tmp_path / "c.yaml").stdout)
    config = Config.load(tmp_path / "c.yaml")
    sampler, lean, batch = Sampler(config, 1000), Sampler(config, 1000), BatchSampler(1000)
    batch.join(3, config)
    for row, line, from_c in zip(rows, trace, through_c(settings, rows), strict=True):
        step = sampler.sample(row)
        assert (step.surprise_bits, step.mu) == (line["surprise_bits"], line.get("mu"))
        tokens = {step.token, lean.sample_token(torch.from_numpy(row)), from_c}
        assert tokens | {batch.sample(row[None], [3])[0].token} == {line["token"]}


def test_a_c_program_that_was_compiled_against_the_first_release_still_runs():
    c = ctypes.CDLL(BUILD / "bindings/c/libtauloop.so")
    c.tauloop_config_parse.restype = ctypes.c_void_p
    c.tauloop_batch_new.restype = ctypes.POINTER(ctypes.c_char)
    beyond = b"\xff" * 8  # Where today's structs have more fields.
    batch = c.tauloop_batch_new(struct.pack("N4i", 24, 1000, 0, 1, 0) + beyond)
    request = struct.pack("N6P", 56, c.tauloop_config_parse(b"top_k: 1"), 0, 0, 0, 0, 0)
    assert c.tauloop_batch_join(batch, 0, request + beyond) == 0
    assert c.tauloop_batch_join(batch, 1, struct.pack("N", 48) + request[8:]) == 100


def test_configs_come_from_a_file_a_dict_or_keywords():
    wanted = Config.parse("{top_k: 40, controller: {type: thermostat, tau: 4}}")
    assert Config(top_k=np.int64(40), controller={"type": "thermostat", "tau": 4}) == wanted
    assert Config({"top_k": 1}, top_k=40, controller={"type": "thermostat", "tau": 4}) == wanted
    assert Config.load("thermostat", top_k=40, controller={"tau": np.float32(4)}) == wanted
    assert pickle.loads(pickle.dumps(wanted)) == Config(wanted.to_dict()) == eval(repr(wanted))
    banned = Config(logit_bias={np.int64(0): -math.inf, "é😀": 1e-7})
    assert banned.to_dict()["logit_bias"] == {"0": "-inf", "é😀": 1e-7}
    for bad, words in [
        ({"top_p": 90}, "write 0.9"),
        ({"topk": 1}, "top_k"),
        ({"top_p": math.nan}, "top_p"),
    ]:
        for make in (Config, lambda settings: Config(**settings)):
            with pytest.raises(ValueError, match=words):
                make(bad)


def test_known_answers():
    sampler = Sampler(Config(controller={"tau": 1.25, "eta": 0.5}), 4)
    for mu in (2.625, 2.75, 2.875):
        sampler.prepare(P)
        sampler.prepare(P)
        assert sampler.probabilities() == pytest.approx([2 / 3, 1 / 3, 0, 0])
        assert sampler.top_logprobs(1) == [(0, pytest.approx(P[0]))]
        step = sampler.accept(0)
        assert (step.kept, step.mu) == (2, pytest.approx(mu))
    plain = Sampler(Config(), 4)
    for mask in (
        np.array([False, True, True, False]),
        np.array([6], "i4"),
        torch.tensor([0, 1, 1, 0]) > 0,
    ):
        plain.prepare(P, mask)
        assert plain.probabilities() == pytest.approx([0, 2 / 3, 1 / 3, 0])
    draft = Sampler(Config(min_p=0.4), 4).verify([2], [P, P])
    assert len(draft) == 1 and draft[0].token in (0, 1)


def test_every_kind_of_array_gives_the_same_token():
    row = torch.from_numpy(random_logits(1)[0]).bfloat16().half().bfloat16().float()
    wide = row.repeat_interleave(2)
    kinds = [row, row[None], row.half(), row.bfloat16(), row.double(), wide[::2], row.tolist()]
    kinds += [row.clone().requires_grad_(), torch.cat([row, torch.full([24], math.nan)])]
    kinds += [row.numpy().astype(kind) for kind in ("f2", "f4", "f8", ">f4")]
    kinds += [wide.numpy()[::2], np.frombuffer(b" " + row.numpy().tobytes(), "f4", offset=1)]
    for seed in range(20):
        assert len({Sampler(Config(), 1000, seed=seed).sample(each).token for each in kinds}) == 1


def test_arrays_pass_without_a_copy(monkeypatch):
    monkeypatch.setitem(sys.modules, "tauloop._arrays", None)  # Which does all the copying.
    rows = torch.from_numpy(random_logits(4, 2000))
    sampler, batch = Sampler(Config(), 1500), BatchSampler(1500)
    batch.join(0, Config())
    for array in (rows, rows.half(), rows.bfloat16(), rows.numpy(), rows.half().numpy()):
        sampler.sample(array[1])
        assert batch.sample(array[::2, :1500], [-1, 0])[1].status == "ok"
    with pytest.raises(ImportError):
        sampler.sample(rows.double()[0])


def test_bad_input_raises_and_moves_nothing():
    sampler = Sampler(Config.load("mirostat_v2"), 4)
    before = sampler.state
    for row in ([math.nan] * 4, [-math.inf] * 4):
        with pytest.raises(RowError):
            sampler.sample(row)
    for row in (P[:3], np.zeros((2, 4)), np.zeros((1, 1, 4)), np.zeros((0, 4)), "abcd", {}, 1.0):
        with pytest.raises(ValueError):
            sampler.sample(row)
    for mask in ([1, 2], np.zeros(0, "i4"), np.ones(4, "i4"), np.ones((2, 4), bool)):
        with pytest.raises(ValueError, match="mask"):
            sampler.sample(P, mask)
    with pytest.raises(ValueError, match="prepare"):
        sampler.accept(0)
    assert sampler.state == before


def test_a_bad_row_fails_alone_and_slots_are_checked():
    batch = BatchSampler(3, 4)
    for slot in (0, 1):
        batch.join(slot, Config())
    rows = np.array([[math.nan] * 3, [0, -math.inf, -math.inf], [0, 0, 0]], "f4")
    steps = batch.sample(rows, [0, 1, -1])
    assert [(s.status, s.token) for s in steps] == [("nan_logit", -1), ("ok", 0), ("idle", -1)]
    assert (batch.state(0).step, batch.state(1).step) == (0, 1)
    for logits, slots in [(rows, [0, 1]), (rows, None), (rows, [0, 0, 1]), (rows[:2, :2], None)]:
        with pytest.raises(ValueError):
            batch.sample(logits, slots)


def test_samplers_copy_pickle_and_move_into_a_batch():
    rows = random_logits(40, 4)
    config = Config(logit_bias={"b": -1}, dry={"multiplier": 1}, controller={"tau": 1})
    with pytest.raises(ValueError, match="text"):
        Sampler(config, 4)
    sampler = Sampler(config, 4, vocabulary=["a", b"b", "c", b"\xff"])
    sampler.add_prompt(torch.tensor([1, 2]))
    step = [sampler.sample(row) for row in rows[:10]][-1]
    twins = [pickle.loads(pickle.dumps(sampler)), copy.copy(sampler), copy.deepcopy(sampler)]
    batch = BatchSampler(4, vocabulary="abcd")
    batch.join(0, config, saved=sampler.save())
    state = pickle.loads(pickle.dumps(sampler.state))
    assert repr(pickle.loads(pickle.dumps(step))) == repr(step)
    tokens = [sampler.sample(row).token for row in rows]
    sampler.roll_back(state)
    other = sampler.fork(1)
    for each in [*twins, sampler]:
        assert [each.sample(row).token for row in rows] == tokens
    assert [batch.sample(row)[0].token for row in rows] == tokens
    assert [other.sample(row).token for row in rows] != tokens


def test_the_gil_is_released_and_a_second_thread_is_refused():
    rows = np.broadcast_to(random_logits(1, 1_000_000), (40, 1_000_000)).copy()
    sampler, refused = Sampler(Config(), 1_000_000), threading.Event()

    def work():
        for _ in range(200):
            if refused.is_set():
                return
            sampler.verify([0] * 39, rows)

    thread = threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        try:
            sampler.state  # noqa: B018
        except RuntimeError as error:  # Which only a call that is under way can cause.
            assert "another thread" in str(error)
            refused.set()
    assert refused.is_set()


def test_the_stubs_are_complete_and_only_numpy_is_needed():
    stub = (ROOT / "bindings/python/tauloop/_core.pyi").read_text()
    classes = {part.split(":")[0].split("(")[0]: part for part in stub.split("\nclass ")[1:]}
    for name in ("Step", "State", "Config", "Sampler", "BatchSampler"):
        native = {each for each in vars(getattr(tauloop._core, name)) if each[0] != "_"}
        written = {part.split("(")[0] for part in classes[name].split("def ")[1:]}
        assert native == {each for each in written if each[0] != "_"}
    code = "import sys, tauloop; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "transformers", "ray", "tauloop._command"} & set(loaded)
