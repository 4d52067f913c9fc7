import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from harness import ROOT, TAULOOP, lines_of, run

P = np.log([0.5, 0.25, 0.125, 0.125])


@pytest.fixture
def saved(tmp_path):
    def save(array, version=None):
        with (tmp_path / "é.npy").open("wb") as file:
            np.lib.format.write_array(file, np.asanyarray(array), version)
        return tmp_path / "é.npy"

    return save


def test_given_tokens_give_the_known_trace(saved):
    flags = ["--set", "controller.tau=1.25", "--set", "controller.eta=0.5", "--probs"]
    done = run("replay", saved([P] * 3), "--tokens", "0, 0,3", *flags)
    trace = lines_of(done.stdout)
    assert [(step["step"], step["kept"]) for step in trace] == [(0, 2), (1, 2), (2, 2)]
    assert [step["mu"] for step in trace] == pytest.approx([2.625, 2.75, 1.875])
    assert trace[0]["probs"] == pytest.approx([2 / 3, 1 / 3, 0, 0])
    assert trace[2]["sampled_surprise_bits"] is None
    assert done.stderr == ""


def test_a_chosen_seed_is_reported_and_repeats_the_run(saved):
    path = saved(np.zeros((20, 50)))
    first = run("replay", path)
    assert run("replay", path, "--set", f"seed={first.stderr.split()[1]}").stdout == first.stdout
    assert run("replay", path).stdout != first.stdout
    assert "mu" not in lines_of(first.stdout)[0]


def test_every_kind_of_npy_file_gives_the_same_trace(saved):
    rows = np.random.default_rng(0).normal(size=(5, 70)).astype("f2")
    rows[1, 3] = -np.inf
    expected = run("replay", saved(rows), "--set", "seed=1").stdout
    for kind in ["<f4", "<f8", ">f2", ">f4", ">f8"]:
        for order, version in [("C", (1, 0)), ("F", (2, 0)), ("C", (3, 0))]:
            path = saved(rows.astype(kind, order=order), version)
            assert run("replay", path, "--set", "seed=1").stdout == expected
    assert (
        lines_of(run("replay", saved(rows[0]), "--set", "seed=1").stdout) == lines_of(expected)[:1]
    )
    padded = np.pad(rows, [(0, 0), (0, 9)], constant_values=np.nan)
    assert run("replay", saved(padded), "--vocab-size", 70, "--set", "seed=1").stdout == expected


def test_a_bad_row_ends_the_trace_and_names_its_step(saved):
    for bad, cause in [(np.nan, "NaN"), (-np.inf, "no token is allowed")]:
        done = run("replay", saved([P, P, [bad] * 4, P]), status=1)
        assert len(lines_of(done.stdout)) == 2
        assert "step 2" in done.stderr and cause in done.stderr
    assert "step 1" in run("replay", saved([P, P]), "--tokens", "0,4", status=1).stderr


def test_malformed_input_exits_2(saved, tmp_path):
    for array, cause in [(np.zeros((2, 2, 2)), "shape"), (np.zeros((2, 2), int), "type")]:
        assert cause in run("replay", saved(array), status=2).stderr
    path = saved([P, P])
    for flags in [
        ["--tokens", "0"],
        ["--tokens", "0,x"],
        ["--vocab-size", "5"],
        ["--vocab-size", "03"],
    ]:
        assert flags[0] in run("replay", path, *flags, status=2).stderr
    whole = path.read_bytes()
    for size in range(0, len(whole), 13):
        path.write_bytes(whole[:size])
        assert str(path) in run("replay", path, status=2).stderr
    assert "No such file" in run("replay", tmp_path / "absent.npy", status=2).stderr


def test_wind_up_warns_once_and_succeeds(saved):
    flags = ["--set", "controller.tau=5", "--set", "controller.eta=0.1"]
    done = run("replay", saved([[0.0, -40, -40]] * 1000), *flags)
    assert lines_of(done.stdout)[-1]["mu"] == pytest.approx(510)
    assert done.stderr.count("unreachable") == 1 and "Lower controller.tau" in done.stderr


def test_cuda_gives_the_same_trace_or_the_reason_why_not(saved):
    flags = ["replay", saved([P] * 9), "--config", "mirostat_v1", "--set", "seed=1"]
    expected = run(*flags).stdout
    hidden = run(*flags, "--device", "cuda", status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "CUDA" in hidden.stderr and hidden.stdout == ""
    emulated = os.path.join(os.path.dirname(TAULOOP), "tauloop_emulated")
    if not os.path.exists(emulated):
        return
    for more in [[], ["--probs"], ["--tokens", "0,1,2,3,0,1,2,3,0"]]:
        expected = run(*flags, *more).stdout
        assert (
            subprocess.check_output([emulated, *flags, *more, "--device", "cuda"], text=True)
            == expected
        )


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(saved):
    command = [TAULOOP, "replay", saved(np.zeros((5000, 4))), "--set", "seed=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space" in done.stderr


def test_explain_reads_files_as_people_save_them(tmp_path):
    path = tmp_path / "réglage.yaml"
    for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
        path.write_text("# é\ntop_p: 0.9\ncontroller:\n  tau: 4\n", encoding, newline="\r\n")
        config = json.loads(run("explain", "--config", path, "--json").stdout)
        assert (config["top_p"], config["controller"]["tau"]) == (0.9, 4)
    assert "top_k" not in run("explain", "--config", path).stdout
    path.write_text("\ntop_pp: 1")
    assert f"{path}:2" in run("explain", "--config", path, status=2).stderr
    assert "did you mean 'nucleus'" in run("explain", "--config", "nucleas", status=2).stderr


def test_every_subcommand_has_help_with_examples():
    for name in [
        "generate",
        "replay",
        "explain",
        "score",
        "calibrate",
        "experiment",
        "report",
        "rate",
    ]:
        assert f"  tauloop {name} " in run(name, "--help").stdout.split("Examples:")[1]
    assert "did you mean 'generate'" in run("generat", status=2).stderr
    run(status=2)


def test_presets_work_when_installed(tmp_path):
    build = os.environ.get("TAULOOP_BUILD", ROOT / "build/release")
    subprocess.run(["cmake", "--install", build, "--prefix", tmp_path / "a"], check=True)
    shutil.move(tmp_path / "a", tmp_path / "b")
    command = [tmp_path / "b/bin/tauloop", "explain", "--config", "nucleus"]
    assert b"top_p 0.95" in subprocess.check_output(command, cwd=tmp_path)
