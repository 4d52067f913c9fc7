"""The Python package on real PyTorch tensors. It needs a GPU, so scripts/gpu-check runs it.

A rehearsal sets DEVICE=cpu, which shows only that these tests themselves work.
"""

import os

import pytest
import torch

import tauloop
from tauloop import _devices
from tauloop._core import _Sequences

DEVICE = os.environ.get("DEVICE", "cuda")
SIZE = 50_257
CONFIGS = [tauloop.Config.load(name) for name in ("balanced", "creative", "precise", "nucleus")]
CONFIGS.append(tauloop.Config(dry={"multiplier": 2}, controller={"type": "mirostat_v2"}))
on_cuda = pytest.mark.skipif(DEVICE == "cpu", reason="a rehearsal")


def random_logits(seed, columns=SIZE):
    generator = torch.Generator().manual_seed(seed)
    return 3 * torch.randn(len(CONFIGS), columns, generator=generator)


def batch_on(device):
    batch = tauloop.BatchSampler(SIZE, len(CONFIGS), device=device)
    for slot, config in enumerate(CONFIGS):
        batch.join(slot, config, seed=slot, prompt=[5, 6, 7])
    return batch


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_padded_and_masked_rows_give_the_cpus_steps(dtype):
    ours, reference = batch_on(DEVICE), batch_on("cpu")
    for step in range(20):
        rows = random_logits(step, SIZE + 48).to(dtype)
        mask = random_logits(100 + step) > 0
        got = ours.sample(rows.to(DEVICE)[:, 1:], mask=mask.to(DEVICE))
        assert repr(got) == repr(reference.sample(rows[:, 1:], mask=mask))
        assert {each.status for each in got} == {"ok"}


def test_filtering_and_accepting_give_the_cpus_results():
    ours, reference = batch_on(DEVICE), batch_on("cpu")
    for step in range(5):
        rows = random_logits(step)
        filtered = ours.filter(rows.to(DEVICE))
        assert filtered.cpu().equal(reference.filter(rows))
        tokens = filtered.argmax(1)
        assert repr(ours.accept(rows.to(DEVICE), tokens)) == repr(reference.accept(rows, tokens))


def test_a_sampler_takes_rows_on_either_device():
    ours, reference = (tauloop.Sampler(CONFIGS[0], SIZE, seed=1) for _ in range(2))
    for step in range(20):
        row = random_logits(step)[0]
        assert repr(ours.sample(row.to(DEVICE) if step % 3 else row)) == repr(reference.sample(row))
    assert ours.save() == reference.save()


def test_the_adapters_use_the_cpu_for_what_cuda_cannot_run():
    configs = [*CONFIGS[1:], tauloop.Config(xtc={"probability": 0.5})]
    sequences = _Sequences(SIZE, len(configs), None, _devices.cuda_number(DEVICE, True))
    expected = [tauloop.Sampler(config, SIZE, seed=9) for config in configs]
    for slot, config in enumerate(configs):
        sequences.start(slot, config, [], 9, 0)
    for step in range(10):
        rows = random_logits(step)
        tokens = sequences.choose_for_rows(rows.to(DEVICE), [True] * len(rows), [[] for _ in rows])
        for row, sampler in enumerate(expected):
            assert tokens[row] == sampler.sample(rows[row]).token


@on_cuda
def test_a_step_waits_for_the_work_on_pytorchs_current_stream():
    ours, reference = batch_on(DEVICE), batch_on("cpu")
    with torch.cuda.stream(torch.cuda.Stream()):
        for step in range(5):
            rows = random_logits(step)
            source = rows.to(DEVICE)
            late = torch.full_like(source, torch.nan)
            torch.cuda._sleep(50_000_000)  # Clock cycles.
            assert repr(ours.sample(late.copy_(source))) == repr(reference.sample(rows))


@on_cuda
def test_cuda_means_pytorchs_current_device():
    last = torch.cuda.device_count() - 1
    with torch.cuda.device(last):
        batch = batch_on("cuda")
    rows = random_logits(1)
    assert repr(batch.sample(rows.to(f"cuda:{last}"))) == repr(batch_on("cpu").sample(rows))
    assert torch.cuda.current_device() == 0
