"""The loop guard and its rivals, from the command."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import lines_of, run

STUCK = ["--config", "precise", "--set", "logit_bias={the: 20}", "-p", "a"]
STUCK += ["--set", "loop_guard.patience=1"]
ALARM = 100  # An endless word is cut into pieces of 16 letters, and a cycle is 12 pieces or more.


def test_generate_shows_where_the_guard_acted(tiny, tmp_path):
    flags = ["--set", "loop_guard.action=steer", "--color", "always", "--trace", tmp_path / "t"]
    done = run("generate", "-m", tiny, *STUCK, "-n", 200, *flags)
    trace = lines_of(tmp_path / "t")
    assert ["looping" in step for step in trace].index(True) == ALARM and trace[ALARM]["looping"]
    assert {step["text"] for step in trace[:ALARM]} == {"the"} != {step["text"] for step in trace}
    assert f"its alarm was up at tokens {ALARM} to" in done.stderr
    assert done.stdout.split("\x1b[4m")[0].count("the") == ALARM
    assert "saw no loop" in run("generate", "-m", tiny, *STUCK, "-n", 50).stderr


def test_generate_never_prints_what_it_takes_back(tiny, tmp_path):
    files = ["--trace", tmp_path / "t", "--save-logits", tmp_path / "l.npy"]
    done = run("generate", "-m", tiny, *STUCK, "-n", 200, "--ignore-eos", "--seed", 1, *files)
    trace = lines_of(tmp_path / "t")
    assert len(trace) == 200 and done.stdout == "".join(step["text"] for step in trace)
    discarded = sum(step.get("discarded_tokens", 0) for step in trace)
    assert discarded > 0 and f"took back {discarded} tokens" in done.stderr
    rows = np.load(tmp_path / "l.npy").astype("f8")
    assert (tmp_path / "l.npy").stat().st_size == 128 + 4 * rows.size
    nats = np.log(np.exp(rows).sum(1)) - rows[range(200), [step["token"] for step in trace]]
    assert nats / np.log(2) == pytest.approx([step["surprise_bits"] for step in trace], abs=1e-3)


def test_stop_ends_generate(tiny):
    done = run("generate", "-m", tiny, *STUCK, "-n", 200, "--set", "loop_guard.action=stop")
    assert done.stdout == "the" * (ALARM + 1) and "ended by the loop guard" in done.stderr


def test_a_study_records_what_each_action_did(study, tmp_path):
    config = {"temperature": 0, "logit_bias": {"the": 20}}
    samplers = [
        {"name": "none", "config": config},
        {
            "name": "guard",
            "config": config | {"loop_guard": {"patience": 1}},
            "sweep": {"loop_guard.action": ["stop", "flag", "steer", "rewind"]},
        },
    ]
    path, out = study(prompts=["a"], seeds=[1], tokens=200, samplers=samplers), tmp_path / "out"
    run("experiment", path, "--out", out)
    runs = pd.read_csv(out / "runs.csv")
    assert list(runs.finish) == ["length", "loop", "length", "length", "length"]
    assert list(runs.looped[:4]) == [1, 1, 1, 0] and not runs.ended.any()
    assert list(runs.alarmed.fillna(-1)) == [-1, 1, 1, 1, 1]
    assert set(runs.first_alarm_token[1:4]) == {ALARM} and runs.first_alarm_token[4] < ALARM / 4
    assert list(runs.discarded_tokens.fillna(-1))[:4] == [-1, 0, 0, 0]
    assert runs.tokens[4] == 200 and runs.discarded_tokens[4] > 75 * runs.rewinds[4] > 0
    assert runs.repetition_6_percent[4] < runs.repetition_6_percent[3]
    after = runs.repetition_6_after_alarm_percent
    assert after[2] == 100 and after[3] < 60
    assert "unless a loop guard stopped it" in (out / "report.html").read_text()
    assert "0 were new" in run("experiment", path, "--out", out).stderr


@pytest.mark.parametrize(
    ("config", "last"),
    [
        ("no_repeat_ngram: {size: 3}", 1),
        ("no_repeat_ngram: {size: 3, last_n: 4}", 0),
        ("no_repeat_ngram: {size: 4}", 0),
        ('logit_bias: {"[0, 2, 3, 0]": -.inf}', 1),
        ('logit_bias: {"[1, 3, 0]": -.inf}', 0),
        ("dry: {multiplier: 9}", 1),
        ("dry: {multiplier: 9, breakers: [[0, 2]]}", 0),
    ],
)
def test_the_rivals_keys_and_their_json(tmp_path, config, last):
    # The likeliest tokens are 2, 3, 0, 2, 3 and then 0, with 1 close behind.
    rows = 99 * np.eye(4, dtype="f4")[[2, 3, 0, 2, 3, 0]]
    rows[5, 1] = 98
    np.save(tmp_path / "l.npy", rows)
    (tmp_path / "c.yaml").write_text(f"temperature: 0\n{config}")
    (tmp_path / "c.json").write_text(run("explain", "--json", "-c", tmp_path / "c.yaml").stdout)
    for name in ("c.yaml", "c.json"):
        assert (
            lines_of(run("replay", tmp_path / "l.npy", "-c", tmp_path / name).stdout)[-1]["token"]
            == last
        )


def test_penalties_can_leave_the_prompt_out(tiny):
    asked = [
        "generate",
        "-m",
        tiny,
        "-p",
        "the",
        "-n",
        2,
        "-c",
        "greedy",
        "--set",
        "logit_bias={the: 50}",
    ]
    asked += ["--set", "penalties.presence=99"]
    assert "the" not in run(*asked).stdout
    text = run(*asked, "--set", "penalties.prompt=false").stdout
    assert text.startswith("the") and text != "thethe"


def test_a_derived_default_still_follows_after_explain(tmp_path):
    (tmp_path / "c.json").write_text(run("explain", "--json", "--set", "controller.tau=3").stdout)
    assert json.loads((tmp_path / "c.json").read_text())["controller"]["mu_init"] is None
    assert (
        "mu_init 14"
        in run("explain", "-c", tmp_path / "c.json", "--set", "controller.tau=7").stdout
    )


def test_adaptive_p_without_a_cut_is_warned_of(tiny, study):
    controller = {"type": "adaptive_p", "target": 0.1}
    alone = ["--set", f"controller={json.dumps(controller)}"]
    assert "needs a cut" in run("explain", *alone).stdout
    assert "needs a cut" in run("generate", "-m", tiny, "-p", "a", "-n", 1, *alone).stderr
    path = study(samplers=[{"name": "a", "config": {"controller": controller}}])
    assert "needs a cut" in run("experiment", path, "--dry-run").stderr
    assert "needs a cut" not in run("explain", *alone, "--set", "min_p=0.05").stdout


def test_the_guard_is_switched_on_with_true_and_off_with_false():
    assert "loop_guard" in run("explain", "--set", "loop_guard=true").stdout
    assert "loop_guard" not in run("explain", "-c", "precise", "--set", "loop_guard=false").stdout
