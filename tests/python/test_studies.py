"""Own samplers and Ray, on the embedded model."""

import json
import os
import shutil
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest
from harness import PACKAGE, ROOT, lines_of, run

HALF = """
import numpy as np

class Keep:
    def __init__(self, k, label="", fail_at=None):
        self.k, self.calls, self.fail_at = k, 0, fail_at

    def __call__(self, tokens, logits):
        self.calls += 1
        assert self.calls <= len(tokens) and self.calls != self.fail_at, "planted"
        return np.where(logits >= np.sort(logits)[-self.k], logits, -np.inf)
"""


def traces_of(folder):
    return {path.name: path.read_bytes() for path in (folder / "traces").iterdir()}


def test_own_samplers_get_the_traces_of_the_stage_that_they_imitate(study, tmp_path):
    (tmp_path / "mine.py").write_text(HALF)
    samplers = [
        {"name": "built in", "sweep": {"top_k": [2, 9]}},
        {
            "name": "file",
            "python": "mine.py:Keep",
            "params": {"label": "7"},
            "sweep": {"params.k": [2, 9]},
        },
        {
            "name": "hub",
            "python": "transformers:TopKLogitsWarper",
            "sweep": {"params.top_k": [2, 9]},
        },
    ]
    asked = ["experiment", study(samplers=samplers, prompts=["the cat"]), "--out", tmp_path / "out"]
    assert "--allow-code" in run(*asked, command=PACKAGE, status=2).stderr
    assert "Python package" in run(*asked, "--allow-code", status=2).stderr
    run(*asked, "--allow-code", command=PACKAGE)
    table = pd.read_csv(tmp_path / "out/runs.csv")
    bits = table.cross_entropy_bits.tolist()
    assert bits[:6] == bits[6:12] == bits[12:] and bits[0] != bits[3]
    assert table["params.k"].dropna().tolist() == [2, 2, 2, 9, 9, 9]
    (tmp_path / "mine.py").write_text(HALF + "# Changed.\n")
    assert "another study's" in run(*asked, "--allow-code", command=PACKAGE, status=2).stderr


@pytest.mark.parametrize(
    "sampler, status, words",
    [
        ({"python": "mine:Keep", "params": {"k": 2, "fail_at": 3}}, 1, "line 10, in __call__"),
        ({"python": "mine.py:Keep", "params": {"kk": 2}}, 2, "unexpected keyword argument 'kk'"),
        ({"python": "mine.py:Kept"}, 2, "no attribute 'Kept'"),
        ({"python": "yours.py:Keep"}, 2, "cannot read"),
        ({"python": "mine.py"}, 2, "file.py:Class"),
        ({"sweep": {"params.k": [1]}}, 2, "'python' names"),
    ],
)
def test_a_faulty_sampler_is_named(study, tmp_path, sampler, status, words):
    (tmp_path / "mine.py").write_text(HALF)
    asked = ["experiment", study(samplers=[{"name": "x"} | sampler]), "--out", tmp_path / "out"]
    assert words in run(*asked, "--allow-code", command=PACKAGE, status=status).stderr


def test_the_example_runs(tiny, tmp_path):
    folder = shutil.copytree(ROOT / "examples/own_sampler", tmp_path / "example")
    with (folder / "study.yaml").open("a") as file:
        file.write(f"models: [{tiny}]\n")
    run(
        "experiment",
        folder / "study.yaml",
        "--out",
        tmp_path / "out",
        "--allow-code",
        command=PACKAGE,
    )
    assert len(lines_of(tmp_path / "out/texts.jsonl")) == 16
    assert pd.read_csv(tmp_path / "out/runs.csv").distinct_words.between(0, 1).all()


def test_the_native_command_points_to_the_package(study, tmp_path):
    for asked in (
        ["generate", "-p", "a", "--backend", "transformers"],
        ["score", "--text", "a", "-m", "x.gguf"],
        ["experiment", study(), "--out", tmp_path / "out", "--ray", "local"],
    ):
        assert "pip install" in run(*asked, status=2).stderr
    assert (
        "transformers back end does"
        in run("generate", "-p", "a", "--dtype", "float16", status=2).stderr
    )


def test_ray_gives_a_single_process_results_though_a_worker_is_killed(study, tiny, tmp_path):
    # The model's path is relative, and is gone once the runs begin: the workers cannot read it.
    shutil.copytree(tiny, tmp_path / "model")
    (tmp_path / "mine.py").write_text(
        HALF.replace("self.calls += 1", "self.calls += 1; __import__('time').sleep(0.001)")
    )
    samplers = [
        {"name": "own", "python": "mine.py:Keep", "params": {"k": 9}},
        {"name": "mirostat", "config": "mirostat_v2"},
    ]
    path = study(
        models=["model"],
        prompts=["the cat"],
        seeds=list(range(48)),
        samplers=samplers,
        batch_size=4,
    )
    asked = ["experiment", path, "--allow-code", "--out"]
    run(*asked, "alone", command=PACKAGE, cwd=tmp_path)

    # Without this file in its home, Ray asks the clouds' metadata services where it is running.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    spread = subprocess.Popen(
        [*PACKAGE, *asked, "spread", "--ray", "local"],
        cwd=tmp_path,
        env=os.environ | {"HOME": str(tmp_path), "RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": 2})},
    )
    killed, seen = None, set()
    while spread.poll() is None:
        busy = [
            each
            for each in psutil.Process(spread.pid).children(True)
            if _title(each) == "ray::_perform"
        ]
        seen |= {each.pid for each in busy}
        if not killed and len(busy) == 2 and any((tmp_path / "spread/traces").glob("*.jsonl")):
            killed = busy[0]
            killed.send_signal(signal.SIGKILL)
            shutil.rmtree(tmp_path / "model")
        time.sleep(0.02)
    assert spread.returncode == 0 and killed and len(seen) >= 2
    assert traces_of(tmp_path / "spread") == traces_of(tmp_path / "alone")
    assert (tmp_path / "spread/runs.csv").read_bytes() == (tmp_path / "alone/runs.csv").read_bytes()


def _title(process):
    try:
        return " ".join(process.cmdline()).strip()
    except psutil.Error:
        return ""
