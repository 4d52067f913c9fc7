"""The package neither crashes nor hangs its user's process, and takes odd input cheaply."""

import json
import math
import pickle
import resource
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from harness import TAULOOP

from tauloop import BatchSampler, Config, Sampler, _vocabulary
from tauloop._core import _Sequences


def within_2_gib():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def python(code, **options):
    """Runs a program that must end well, and returns what it printed."""
    program = f"import os, sys, threading, time, numpy, tauloop\n{code}"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.filterwarnings("ignore:.*prototype stage")
def test_a_tensor_with_no_memory_of_its_own_is_converted_or_refused():
    row, sampler = torch.tensor([0.0, 0, 99, 0]), Sampler({}, 4)
    masked = torch.masked.masked_tensor(row, row == 0)
    for tensor in (masked, masked[1:], row.to("meta"), row.cfloat()):
        with pytest.raises(ValueError, match="tensor"):
            sampler.sample(tensor)
    with pytest.raises(ValueError, match="MaskedTensor"):
        sampler.sample(row, torch.masked.masked_tensor(row.int()[:1], row[:1] == 0))
    for tensor in (row.to_sparse(), torch.nn.Parameter(row), row.long()):
        assert sampler.sample(tensor).token == 2
    assert sampler.sample(torch._efficientzerotensor(4)).surprise_bits == pytest.approx(2)


def test_a_forked_child_can_use_a_batch_and_exit():
    code = """
batch, rows = tauloop.BatchSampler(9, threads=3), numpy.zeros((4, 9), "f4")
for slot in range(4):
    batch.join(slot, {"seed": slot})
batch.sample(rows)
time.sleep(0.1)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
print([step.token for step in batch.sample(rows)])
del batch
"""
    first, second = python(code).splitlines()
    assert first == second


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_a_daemon_thread_may_be_sampling_at_exit(kind):
    code = f"""
def work():
    sampler, row = tauloop.Sampler({{}}, 50_000), numpy.zeros(50_000, "{kind}")
    while True:
        sampler.sample(row)
        started.set()
started = threading.Event()
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
print(started.wait(60))
"""
    assert {python(code) for _ in range(5)} == {"True\n"}


def test_threads_that_cannot_start_are_an_error(tiny):
    command = [TAULOOP, "generate", "-m", tiny, "-p", "a", "--threads", "1024"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=within_2_gib)
    assert done.returncode == 1 and "cannot start 1024 threads" in done.stderr


def test_many_biases_take_little_memory_as_a_keyword_or_a_flag():
    code = "print(len(tauloop.Config(logit_bias=dict.fromkeys(range(50_000), -1.5)).to_json()))"
    assert int(python(code, preexec_fn=within_2_gib)) > 500_000
    biases = json.dumps(dict.fromkeys(range(10_000), -1), separators=",:")
    command = [TAULOOP, "explain", "--set", f"logit_bias={biases}"]
    assert "9999" in subprocess.check_output(command, text=True, preexec_fn=within_2_gib)


def test_a_config_at_the_limit_pickles():
    config = Config({"logit_bias": dict.fromkeys(range(99_990), -1)})
    assert pickle.loads(pickle.dumps(config)) == config
    sampler = Sampler(config, 100_000)
    assert pickle.loads(pickle.dumps(sampler)).state == sampler.state


@pytest.mark.parametrize("vocabulary", [{"a": 2, "b": 0, "c": 1}, {2: "a", 0: b"b"}, "bca"])
def test_a_vocabulary_may_be_a_map(vocabulary):
    assert Sampler({"logit_bias": {"a": 99}}, 3, vocabulary=vocabulary).sample([0] * 3).token == 2


@pytest.mark.parametrize("vocabulary", [{"a", "b"}, [0, 1], {"a": -1}])
def test_a_vocabulary_without_order_or_texts_is_refused(vocabulary):
    with pytest.raises(ValueError, match="vocabulary"):
        Sampler({"logit_bias": {"a": 99}}, 2, vocabulary=vocabulary)


def test_converting_logits_makes_one_copy():
    batch, wide = BatchSampler(100_000), np.zeros((8, 200_000), "f4")
    for rows in (wide[:, ::2], np.zeros((8, 100_000))):
        tracemalloc.start()
        batch.sample(rows, [-1] * 8)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * 8 * 100_000 * 4
        tracemalloc.stop()
    huge = Sampler({}, 3).sample([-1e300, -math.inf, -1e300])
    assert huge.kept == 2


def test_samplers_that_share_a_vocabulary_read_it_once():
    reads = []
    shared = _vocabulary.lazy(lambda: reads.append(1) or [b"a", b"b"])
    Sampler({}, 2, vocabulary=shared)
    assert reads == []
    for text, token in [("a", 0), ("b", 1), ("a", 0)]:
        sampler = Sampler({"logit_bias": {text: 99}}, 2, vocabulary=shared)
        assert sampler.sample([0, 0]).token == token
    assert reads == [1]


def test_the_adapters_sample_on_the_cpu_if_the_gpu_cannot_be_used(recwarn):
    class OnAnotherGpu(list):
        def __getitem__(self, rows):
            return OnAnotherGpu([list.__getitem__(self, row) for row in rows])

        def cpu(self):
            return np.array(list(self), "f4")

    for _ in range(2):
        sequences = _Sequences(3, 2, None, 99)
        sequences.start(1, Config(), [], 1)
        rows = OnAnotherGpu([[0, 0, 0], [0, 0, 99]])
        assert sequences.choose_for_rows(rows, [False, True], [[], []])[1] == 2
    (warning,) = recwarn
    assert "samples on the CPU" in str(warning.message)
