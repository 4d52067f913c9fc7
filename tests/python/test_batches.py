"""What a batch offers beyond drawing: each result is that of a Sampler."""

import pickle

import numpy as np
import pytest
import torch
from harness import CONFIGS, random_logits

from tauloop import BatchSampler, Config, Sampler


@pytest.fixture
def twins():
    """A batch with a request for each config, and a Sampler for each."""
    batch = BatchSampler(1000)
    for slot, settings in enumerate(CONFIGS):
        batch.join(slot, settings, logprobs=slot, logprobs_of=("sampled", "model")[slot % 2])
    return batch, [Sampler(settings, 1000) for settings in CONFIGS]


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_a_host_can_filter_draw_for_itself_and_accept(twins, kind):
    batch, samplers = twins
    for seed in range(10):
        rows = random_logits(4, seed=seed)
        filtered = batch.filter(kind(rows))
        assert type(filtered) is type(kind(rows))
        tokens = filtered.argmax(1)
        steps = batch.accept(kind(rows), tokens)
        for slot, sampler in enumerate(samplers):
            sampler.prepare(rows[slot])
            softmax = torch.as_tensor(filtered[slot]).softmax(0).numpy()
            assert softmax == pytest.approx(sampler.probabilities(), abs=1e-5)
            assert steps[slot].logprobs == sampler.top_logprobs(
                slot, ("sampled", "model")[slot % 2]
            )
            assert repr(steps[slot]) == repr(sampler.accept(int(tokens[slot])))
    assert pickle.loads(pickle.dumps(steps[3])).logprobs == steps[3].logprobs != []


def test_a_row_that_does_not_commit_leaves_its_sequence_alone(twins):
    batch, samplers = twins
    rows = random_logits(4)
    wanted = [sampler.sample(row).token for sampler, row in zip(samplers, rows, strict=True)]
    assert [step.token for step in batch.sample(rows, commit=False)] == wanted
    assert [step.token for step in batch.sample(rows, commit=np.arange(4) < 2)] == wanted
    batch.swap(0, 3)
    assert [batch.state(slot).step for slot in range(4)] == [0, 1, 0, 1]
    with pytest.raises(ValueError, match="commit"):
        batch.sample(rows, commit=[True])


def test_bad_and_idle_rows_fail_alone(twins):
    batch, rows = twins[0], random_logits(3)
    steps = batch.accept(rows, [5, 2**32 + 5, -1])
    assert [step.status for step in steps] == ["ok", "bad_token", "bad_token"]
    rows[1] = np.nan
    assert np.isnan(batch.filter(rows, [0, 1, -1])).all(1).tolist() == [False, True, True]
    with pytest.raises(ValueError, match="an id for each row"):
        batch.accept(rows, [1])


@pytest.mark.parametrize("empty", [np.zeros((0, 1000)), torch.zeros(0, 1000)])
def test_an_empty_batch_is_no_error(twins, empty):
    batch = twins[0]
    assert batch.sample(empty) == batch.accept(empty, []) == []
    assert batch.filter(empty).shape == (0, 1000)


def test_too_many_logprobs_and_a_short_mask_are_explained():
    with pytest.raises(ValueError, match="room for 20.*max_logprobs"):
        BatchSampler(1000).join(0, {}, logprobs=21)
    BatchSampler(1000, max_logprobs=21).join(0, {}, logprobs=21)
    with pytest.raises(ValueError, match="999 entries"):
        Sampler({}, 1000).sample(random_logits(1), np.ones(999, bool))


def test_a_config_may_be_a_name_a_path_or_a_dict(tmp_path):
    config = Config.load("mirostat_v2")
    (tmp_path / "c.yaml").write_text(config.to_json())
    for given in ("mirostat_v2", tmp_path / "c.yaml", config.to_dict()):
        assert Sampler(given, 9, seed=1).save() == Sampler(config, 9, seed=1).save()
    with pytest.raises(TypeError, match="preset's name"):
        Sampler(4, 9)
