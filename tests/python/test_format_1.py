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


def test_runs_that_stopped_early_open_and_grow_unless_the_tokenizer_has_changed(tiny, tmp_path):
    folder = shutil.copytree(STORED / "stopped", tmp_path / "stopped")
    model = shutil.copytree(tiny, folder / "tiny")
    then = pd.read_csv(folder / "results/runs.csv")
    run("report", folder / "results")
    now = pd.read_csv(folder / "results/runs.csv")
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert now.ended.all() and now.entropy_bits.isna().all()

    # Format 1 kept no digest of the tokenizer, but its traces show how each token was spelled.
    asked = ["experiment", "study.yaml", "--out", "results"]
    tokenizer = (model / "tokenizer.json").read_text()
    (model / "tokenizer.json").write_text(tokenizer.replace("endoftext", "end"))
    assert "tokenizer has changed" in run(*asked, cwd=folder, status=2).stderr
    (model / "tokenizer.json").write_text(tokenizer)
    # The new run is of the list's `Reference`, which format 1 passed over for its capital.
    assert "5 runs, of which 1 were new" in run(*asked, cwd=folder).stderr
