"""A full disk, a closed pipe and Ctrl-C. The network's faults are in test_hub.py."""

import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from harness import ROOT, TAULOOP, lines_of, run

SETTINGS = ROOT / "tests/fixtures/imports/story.Modelfile"


def with_room_for(size, *arguments):
    """Writing past that size fails, as on a full disk."""
    return subprocess.run(
        [TAULOOP, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize("flag", ["--trace", "--save-logits"])
def test_a_full_disk_leaves_the_old_file_as_it_was(tiny, tmp_path, flag):
    (tmp_path / "kept").write_text("old")
    done = with_room_for(
        2000, "generate", "-m", tiny, "-p", "a", "--ignore-eos", flag, tmp_path / "kept"
    )
    assert done.returncode == 1 and "cannot write" in done.stderr and "kept" in done.stderr
    assert files_in(tmp_path) == {"kept": b"old"}


@pytest.mark.parametrize("room", [100, 6000, 12_000])
def test_a_study_goes_on_once_there_is_room(study, tmp_path, room):
    path = study(seeds=[1])
    run("experiment", path, "--out", tmp_path / "whole")
    done = with_room_for(room, "experiment", path, "--out", tmp_path / "out")
    assert done.returncode == 1 and "File too large" in done.stderr, done.stderr
    whole = files_in(tmp_path / "whole")
    assert files_in(tmp_path / "out").items() <= whole.items()
    run("experiment", path, "--out", tmp_path / "out")
    assert files_in(tmp_path / "out") == whole


def test_stdout_may_be_full_or_closed(tiny):
    for command in (
        ["import", SETTINGS],
        ["schema"],
        ["explain"],
        ["generate", "-m", tiny, "-p", "a", "--ignore-eos"],
        ["--help"],
    ):
        with open("/dev/full", "w") as full:
            done = subprocess.run([TAULOOP, *command], stdout=full, stderr=subprocess.PIPE)
        assert done.returncode == 1 and b"No space left" in done.stderr
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([TAULOOP, *command], stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        assert (done.returncode, done.stderr) == (0, b"")


def test_ctrl_c_ends_a_replay_at_a_whole_line(tmp_path):
    np.save(tmp_path / "rows.npy", np.zeros((500_000, 4), "f2"))
    with subprocess.Popen(
        [TAULOOP, "replay", tmp_path / "rows.npy"], stdout=subprocess.PIPE
    ) as replay:
        first = replay.stdout.readline()
        replay.send_signal(signal.SIGINT)
        steps = [line["step"] for line in lines_of((first + replay.stdout.read()).decode())]
    assert replay.returncode == 130 and steps == list(range(len(steps))) and len(steps) < 500_000


def test_ctrl_c_keeps_a_studys_finished_runs(study, tmp_path):
    path = study(prompts=["a", "b"], seeds=list(range(2000)), batch_size=2)
    with subprocess.Popen(
        [TAULOOP, "experiment", path, "--out", tmp_path / "out"], stderr=subprocess.PIPE
    ) as first:
        while first.poll() is None and not any(tmp_path.glob("out/traces/*.jsonl")):
            time.sleep(0.01)
        first.send_signal(signal.SIGINT)
        assert b"goes on from the finished runs" in first.stderr.read()
    traces = list(tmp_path.glob("out/traces/*"))
    assert first.returncode == 130 and all(len(lines_of(trace)) == 40 for trace in traces)
    left = run("experiment", path, "--out", tmp_path / "out", "--dry-run").stdout
    assert f"of which {16_000 - len(traces)} are new" in left


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["explain", "balanced"], "'balanced' was not expected; a config or a preset goes after"),
        (["generate", "Once", "upon"], "'Once upon' was not expected; a prompt goes after"),
        (["serve", "a.gguf", "b.gguf"], "'b.gguf' was not expected; name one model"),
        (["explain", "--config", "cruise"], "set controller.type to cruise"),
    ],
)
def test_a_misplaced_argument_is_told_where_it_belongs(arguments, advice):
    assert advice in run(*arguments, status=2).stderr
