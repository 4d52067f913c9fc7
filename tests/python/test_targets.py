"""Moving targets and the newer filters, through the Python classes."""

import pickle

import numpy as np
import pytest
import torch
import transformers

from tauloop import BatchSampler, Config, Sampler

WORDS = ["a", "<think>", "</think>", *map(str, range(97))]
ROW = -1.2 * np.log(np.arange(1, 101, dtype="f4"))
THINKING = Config(
    seed=1,
    controller={
        "type": "cruise",
        "tau": 2,
        "sections": [{"begin": "<think>", "end": "</think>", "tau": 4}],
    },
)


def test_sections_survive_pickling():
    sampler = Sampler(THINKING, 100, vocabulary=WORDS)
    sampler.add_prompt([0, 1])
    mark = pickle.loads(pickle.dumps(sampler.state))
    steps = [sampler.sample(ROW) for _ in range(100)]
    taus = [pickle.loads(pickle.dumps(step)).tau for step in steps]
    assert taus[0] == 4 and set(taus) == {2, 4}
    sampler.roll_back(mark)
    assert [sampler.sample(ROW).mu for _ in range(100)] == [step.mu for step in steps]
    assert Config.parse(THINKING.to_json()) == THINKING
    assert Sampler(Config(controller={"tau": 2}), 100).sample(ROW).tau is None


def test_set_tau_can_restart():
    config = Config(seed=1, controller={"tau": 30})
    sampler, batch = Sampler(config, 100), BatchSampler(100, 1)
    batch.join(0, config)
    sampler.set_tau(2, restart=True)
    batch.set_tau(0, 2, restart=True)
    assert sampler.state.mu == 4
    assert batch.sample(ROW[None])[0].mu == sampler.sample(ROW).mu


@pytest.mark.parametrize("share", [0.1, 0.4, 0.9])
def test_top_h_keeps_what_transformers_keeps(share):
    rows = np.random.default_rng(1).normal(0, 3, (50, 400)).astype("f4")
    wanted = transformers.TopHLogitsWarper(share)(None, torch.tensor(rows)).isfinite().numpy()
    sampler = Sampler(Config(top_h=share), 400)
    for row, kept in zip(rows, wanted, strict=True):
        sampler.prepare(row)
        assert ((sampler.probabilities() > 0) == kept).all()


def test_a_keyword_changes_one_end_of_a_band():
    config = Config.load("story", controller={"tau": {"max": 6}})
    assert config.to_dict()["controller"]["tau"] == {"min": 2.5, "max": 6}
