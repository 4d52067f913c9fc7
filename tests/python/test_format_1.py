"""What format 1 stored must open in every later release. These fixtures are never made again."""

import pickle
import shutil

import numpy as np
import pandas as pd
from harness import ROOT, run

from tauloop import Config, Sampler

STORED = ROOT / "tests/fixtures/format_1"


def test_a_config_a_saved_state_and_a_pickle_go_on_to_the_same_tokens():
    row = (np.arange(300) * 37 % 101 / 8).astype("f4")
    fresh, loaded = (Sampler(Config.load(STORED / "config.yaml"), 300) for _ in range(2))
    fresh.add_prompt([1, 2, 3])
    for _ in range(10):
        fresh.sample(row)
    loaded.load((STORED / "state.bin").read_bytes())
    unpickled, state, config = pickle.loads((STORED / "sampler.pickle").read_bytes())
    assert state == fresh.state and config == Config(top_k=4)
    for sampler in (fresh, loaded, unpickled):
        assert [sampler.sample(row).token for _ in range(12)] == [
            292,
            120,
            221,
            5,
            49,
            150,
            251,
            79,
            232,
            180,
            30,
            19,
        ]


def test_results_and_ratings_are_reported_and_their_study_has_nothing_left_to_run(tiny, tmp_path):
    results = shutil.copytree(STORED / "results", tmp_path / "results")
    run("report", results)
    then = pd.read_csv(STORED / "results/runs.csv")
    pd.testing.assert_frame_equal(pd.read_csv(results / "runs.csv")[then.columns], then)
    assert "1 ratings from 1 saved" in (results / "report.html").read_text()
    again = run("experiment", STORED / "study.yaml", "--out", results, cwd=tiny.parent)
    assert "4 runs, of which 0 were new" in again.stderr
