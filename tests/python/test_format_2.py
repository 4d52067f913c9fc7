"""What tauloop 0.1.0 stored as results and pickles of format 2, and as saved states of formats 2
and 3, must open in every later release. These fixtures are never made again.

The loop guard, cruise and the presets may be retuned, so only the other parts' tokens are pinned.
"""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from harness import ROOT, run

from tauloop import BatchSampler, Config, Sampler

STORED = ROOT / "tests/fixtures/format_2"
EXPECTED = json.loads((STORED / "sequences/expected.json").read_text())
SIZE = 300
PROMPT = list(range(280, 300))


def row(step):
    return ((np.arange(SIZE) + 7 * step) * 37 % 101 / 32).astype("f4")


def unpickled(name):
    """A sampler after 240 tokens, with its config, last step, state, and its state after 100."""
    return pickle.loads((STORED / f"sequences/{name}.pickle").read_bytes())


def saved(name):
    return (STORED / f"sequences/{name}.bin").read_bytes()


def vocabulary_for(name):
    return [f" w{token}" for token in range(SIZE)] if EXPECTED[name]["has_vocabulary"] else None


def fresh(name):
    return Sampler(EXPECTED[name]["config"], SIZE, vocabulary=vocabulary_for(name))


def fields_of(value, names):
    return {name: getattr(value, name) for name in names}


@pytest.fixture(params=["pickle", "saved state"])
def opened(request):
    def open_sequence(name):
        if request.param == "pickle":
            return unpickled(name)["sampler"]
        sampler = fresh(name)
        sampler.load(saved(name))
        return sampler

    return open_sequence


@pytest.mark.parametrize("name", EXPECTED)
def test_pickled_values_have_their_fields(name):
    values, expected = unpickled(name), EXPECTED[name]
    for kind in ("state", "step"):
        assert fields_of(values[kind], expected[kind]) == expected[kind]
    if name != "balanced":
        # A pickle holds the defaults of its day.
        then = {"loop_guard": {"action": "steer"}} if "loop_guard" in expected["config"] else {}
        assert values["config"] == Config(expected["config"], **then)


def test_a_pickled_preset_has_the_settings_that_it_had():
    config = unpickled("balanced")["config"].to_dict()
    assert config["temperature"] == 0.7 and config["keep_quotes"]
    assert config["loop_guard"].items() >= {"action": "steer", "patience": 80}.items()
    assert config["controller"].items() >= {"type": "cruise", "tau": "auto", "eta": 0.07}.items()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sequence_opens_where_it_was_and_rolls_back(opened, name):
    sampler, values, expected = opened(name), unpickled(name), EXPECTED[name]["state"]
    assert fields_of(sampler.state, expected) == expected
    assert sampler.state == values["state"]
    sampler.roll_back(values["earlier"])
    assert sampler.state == values["earlier"] and sampler.state.step == 100


def test_a_rewind_goes_back_to_the_mu_that_was_stored(opened):
    sampler = opened("balanced")
    states = []
    for step in range(20):
        states.append(sampler.state)
        sampler.sample(row(step))
    for kept in (10, 0):
        sampler = pickle.loads(pickle.dumps(sampler))
        sampler.rewind(10)
        assert sampler.state == states[kept]
    sampler.rewind(10)
    assert sampler.state.step == states[0].step - 10 and sampler.state.tau == states[0].tau
    afresh = fresh("balanced")
    afresh.set_tau(states[0].tau, restart=True)
    assert sampler.state.mu == afresh.state.mu, "no earlier mu was stored"


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_state_joins_a_batch(name):
    assert saved(name)[8] == EXPECTED[name]["format"]
    batch = BatchSampler(SIZE, 1, vocabulary=vocabulary_for(name))
    batch.join(0, EXPECTED[name]["config"], saved=saved(name))
    assert batch.state(0) == unpickled(name)["state"]


@pytest.mark.parametrize("name", ["details", "schedule", "texts"])
def test_filters_and_fixed_laws_go_on_to_the_same_tokens(opened, name):
    sampler, expected = opened(name), EXPECTED[name]
    assert [sampler.sample(row(step)).token for step in range(240, 252)] == expected["next_tokens"]
    sampler.roll_back(unpickled(name)["earlier"])
    assert [sampler.sample(row(step)).token for step in range(100, 240)] == expected["tokens"][100:]


def test_a_sequence_under_the_alarm_has_all_its_tokens(opened):
    assert unpickled("alarm")["step"].looping
    sampler, retold = opened("alarm"), fresh("alarm")
    retold.add_prompt(PROMPT)
    for step, token in enumerate(EXPECTED["alarm"]["tokens"]):
        retold.prepare(row(step))
        retold.accept(token)
    # Its penalty counts every token, and whatever the guard does must follow from them too.
    for each in (sampler, retold):
        each.prepare(np.zeros(SIZE, "f4"))
    np.testing.assert_array_equal(sampler.probabilities(), retold.probabilities())


def test_balanced_still_knows_its_prompt_and_its_text(opened):
    def is_protected(token):
        logits = np.zeros(SIZE, "f4")
        logits[token] = 0.01
        sampler.prepare(logits)
        return sampler.probabilities()[token] == 1

    # The text quotes two tokens of the prompt at its end, and two others at the earlier state.
    sampler = opened("balanced")
    assert is_protected(PROMPT[12]) and not is_protected(PROMPT[2])
    sampler.roll_back(unpickled("balanced")["earlier"])
    assert is_protected(PROMPT[2]) and not is_protected(PROMPT[12])


@pytest.mark.parametrize("name", ["results", "half_finished"])
def test_results_are_reported_with_the_same_runs_and_figures(tmp_path, name):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    done = run("report", folder)
    for table in ("runs.csv", "summary.csv"):
        then = pd.read_csv(STORED / name / table)
        now = pd.read_csv(folder / table)[then.columns]
        if "metric" in then:  # A metric that has been added since has rows of its own.
            now = now[now.metric.isin(then.metric)].reset_index(drop=True)
        pd.testing.assert_frame_equal(now, then)
    assert (folder / "study.json").read_bytes() == (STORED / name / "study.json").read_bytes()
    page = (folder / "report.html").read_text()
    assert "Made by tauloop 0.1.0 with" in page and "retuned" not in page
    assert ("only 2 of 6 runs are finished" in done.stderr) == (name == "half_finished")


def test_ratings_are_reported(tmp_path):
    folder = shutil.copytree(STORED / "results", tmp_path / "results")
    run("report", folder)
    assert "3 ratings from 1 saved" in (folder / "report.html").read_text()
