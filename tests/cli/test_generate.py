import contextlib
import json
import os
import pty
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import END, TAULOOP, lines_of, run
from safetensors.numpy import load_file, save_file

STEADY = ["--config", "mirostat_v2", "--set", "seed=1", "--ignore-eos", "-n", "60"]


def test_the_text_the_trace_the_logits_and_the_summary_agree(tiny, tmp_path):
    files = ["--trace", tmp_path / "t.jsonl", "--save-logits", tmp_path / "l.npy"]
    done = run("generate", "-m", tiny, "-p", "the", *STEADY, *files)
    trace = lines_of(tmp_path / "t.jsonl")
    assert "".join(step.pop("text") for step in trace) == done.stdout
    assert np.load(tmp_path / "l.npy").shape == (60, END + 1)
    assert lines_of(run("replay", tmp_path / "l.npy", *STEADY[:4]).stdout) == trace
    assert f"{np.mean([step['surprise_bits'] for step in trace]):.3f} bits" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["l.npy", "t.jsonl"]


def test_a_text_that_is_too_short_to_mark_is_not_called_sound(tiny):
    for count in (39, 40):
        summary = run("generate", "-m", tiny, "-p", "the", *STEADY[:-1], count).stderr
        assert ("not measured" in summary) == (count == 39)


def test_threads_do_not_change_the_logits(tiny, tmp_path):
    for threads in (1, 3):
        path = tmp_path / f"{threads}.npy"
        run(
            "generate",
            "-m",
            tiny,
            "-p",
            "x" * 90,
            *STEADY,
            "--threads",
            threads,
            "--save-logits",
            path,
        )
    assert (tmp_path / "1.npy").read_bytes() == (tmp_path / "3.npy").read_bytes()


def test_end_of_text_ends_the_text_unless_ignored(tiny, tmp_path):
    flags = ["generate", "-m", tiny, "-p", "a", "-n", 250, "--set", "temperature=99", "--set"]
    seed = next(
        s for s in range(50) if "<|endoftext|>" in run(*flags, f"seed={s}", "--ignore-eos").stdout
    )
    done = run(*flags, f"seed={seed}", "--trace", tmp_path / "t")
    assert lines_of(tmp_path / "t")[-1]["token"] == END
    assert "<|endoftext|>" not in done.stdout and "end-of-text" in done.stderr


def test_a_stop_text_ends_the_text_and_is_left_out(tiny):
    asked = ["generate", "-m", tiny, "-p", "a", "--ignore-eos", "--set", "temperature=2"]
    whole = run(*asked, "--set", "seed=7").stdout
    assert run(*asked, "--seed", 7).stdout == whole != run(*asked, "--seed", 8).stdout
    stop = re.search("[a-z]{2}", whole[20:])[0]
    done = run(*asked, "--seed", 7, "--stop", "never there", "--stop", stop)
    assert done.stdout == whole[: whole.index(stop)] and "a stop text" in done.stderr
    assert "chat templates" in run(*asked, "--system", "Be brief.", status=2).stderr


def test_calibrate_measures_only_what_generate_would_write(tiny, tmp_path):
    ends = ["-m", tiny, "-p", "a", "--set", f"logit_bias={{{END}: 5}}", "--set", "seed=1"]
    run("generate", *ends, "--trace", tmp_path / "t")
    surprises = [step["surprise_bits"] for step in lines_of(tmp_path / "t")]
    assert len(surprises) < 50
    yours = run("calibrate", *ends, "--runs", 1).stdout.split("\n")[4].split()
    assert (yours[2], yours[-1]) == (f"{np.mean(surprises):.2f}", str(len(surprises)))


def test_a_prompt_file_loses_only_its_bom(tiny, tmp_path):
    (tmp_path / "p.txt").write_bytes("\ufeffé \r\n".encode())
    from_file = run("generate", "-m", tiny, "--prompt-file", tmp_path / "p.txt", *STEADY).stdout
    assert from_file == run("generate", "-m", tiny, "-p", "é \r\n", *STEADY).stdout
    assert from_file != run("generate", "-m", tiny, "-p", "é \n", *STEADY).stdout
    (tmp_path / "p.txt").write_text("é", "utf-16")
    assert (
        "not UTF-8"
        in run("generate", "-m", tiny, "--prompt-file", tmp_path / "p.txt", status=2).stderr
    )


def test_prompts_that_cannot_work_get_a_clear_answer(tiny):
    assert "<|endoftext|>" in run("generate", "-m", tiny, "-p", "", status=2).stderr
    assert "--prompt" in run("generate", "-m", tiny, status=2).stderr
    assert "at most 156" in run("generate", "-m", tiny, "-p", "x" * 100, "-n", 157, status=2).stderr
    assert "shorten" in run("generate", "-m", tiny, "-p", "x" * 300, status=2).stderr
    run("generate", "-m", tiny, "-p", "x" * 100, "-n", 156, "--ignore-eos")


def test_colour_is_for_terminals_that_want_it(tiny):
    def on_terminal(**variables):
        ours, theirs = pty.openpty()
        command = [TAULOOP, "generate", "-m", tiny, "-p", "a", *STEADY]
        subprocess.run(
            command, stdout=theirs, env=os.environ | {"TERM": "xterm", **variables}, check=True
        )
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # That is how a terminal says that it has no more.
            while part := os.read(ours, 65536):
                shown += part
        return shown

    assert len(set(re.findall(rb"\x1b\[[\d;]+m", on_terminal(NO_COLOR="")))) > 2
    assert b"\x1b" not in on_terminal(NO_COLOR="1")


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


def test_older_tokenizer_files_prefixes_and_half_weights_load(copy):
    tensors = {
        name: array.astype("f2") for name, array in load_file(copy / "model.safetensors").items()
    }
    save_file(
        {name: array.astype("f4") for name, array in tensors.items()}, copy / "model.safetensors"
    )
    expected = run("generate", "-m", copy, "-p", "the<|endoftext|>", *STEADY).stdout
    save_file(
        {f"transformer.{name}": array for name, array in tensors.items()},
        copy / "model.safetensors",
    )
    vocabulary = json.loads((copy / "tokenizer.json").read_text())["model"]["vocab"]
    (copy / "tokenizer.json").unlink()
    (copy / "vocab.json").write_text(json.dumps(vocabulary))
    (copy / "merges.txt").write_bytes(b"#version: 0.2\r\nt h\r\nth e\r\n")
    assert run("generate", "-m", copy, "-p", "the<|endoftext|>", *STEADY).stdout == expected


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("config.json", lambda data: data.replace(b"gpt2", b"llama"), "architecture 'llama'"),
        ("config.json", lambda data: data.replace(b": 24", b": 28"), "shape"),
        ("config.json", lambda data: data[:30], "damaged"),
        ("tokenizer.json", lambda data: data.replace(b"ByteLevel", b"Metaspace"), "byte-level"),
        ("model.safetensors", lambda data: data[:-1], "truncated"),
        ("model.safetensors", lambda data: b"version git-lfs", "git-lfs"),
    ],
)
def test_a_model_that_cannot_run_is_refused(copy, file, damage, cause):
    (copy / file).write_bytes(damage((copy / file).read_bytes()))
    assert cause in run("generate", "-m", copy, "-p", "a", status=2).stderr


def test_score_gives_a_texts_surprises_past_the_context_too(tiny, tmp_path):
    text = "".join(np.random.default_rng(0).choice(list("abc "), 700))
    done = run("score", "-m", tiny, "-p", "x", "--text", text, "--json", "--trace", tmp_path / "t")
    surprises = [step["surprise_bits"] for step in lines_of(tmp_path / "t")]
    assert json.loads(done.stdout)["cross_entropy_bits"] == pytest.approx(np.mean(surprises))
    assert len(surprises) == 700 and "longer than the context" in done.stderr
    for position, prompt in [(0, "x"), (200, "x" + text[:200]), (300, text[128:300])]:
        run("generate", "-m", tiny, "-p", prompt, "-n", 1, "--save-logits", tmp_path / "l.npy")
        logits = np.load(tmp_path / "l.npy")[0].astype("f8")
        nats = np.logaddexp.reduce(logits) - logits[ord(text[position])]
        assert surprises[position] == pytest.approx(nats / np.log(2), abs=1e-5)
    assert "empty" in run("score", "-m", tiny, "--text", "", status=2).stderr
    (tmp_path / "log.jsonl").write_text('{"text": "a"}\n')
    assert "tauloop scan" in run("score", "-m", tiny, tmp_path / "log.jsonl").stderr


def test_tokens_can_be_named_by_text_only_where_the_vocabulary_is_known(tiny, tmp_path):
    flags = ["--set", "logit_bias={the: 99}", "--set", "dry={multiplier: 999, breakers: [h]}"]
    assert run("generate", "-m", tiny, "-p", "a", "-n", 5, *flags).stdout == "the" * 5
    np.save(tmp_path / "l.npy", np.zeros(4))
    assert "give ids" in run("replay", tmp_path / "l.npy", *flags, status=2).stderr


def test_calibrate_writes_a_config_that_gives_the_settings_cross_entropy(tiny, tmp_path):
    model, config = ["-m", tiny, "-p", "a"], tmp_path / "my.yaml"
    done = run("calibrate", *model, "--set", "top_p=0.8", "--write", config)
    greedy, plain, hottest, yours = (float(line[28:34]) for line in done.stdout.split("\n")[1:5])
    assert greedy < yours < plain < hottest and f"tau {yours:.2f}" in done.stdout
    run(
        "generate",
        *model,
        "--config",
        config,
        "--set",
        "seed=1",
        "--ignore-eos",
        "--trace",
        tmp_path / "t",
    )
    trace = lines_of(tmp_path / "t")
    assert np.mean([step["surprise_bits"] for step in trace]) == pytest.approx(yours, abs=0.15)
    assert "type: cruise" in config.read_text() and "loop_guard" in config.read_text()
    assert (
        "exists" in run("calibrate", *model, "--config", config, "--write", config, status=2).stderr
    )
    scored = json.loads(run("score", config, *model, "--json").stdout)["cross_entropy_bits"]
    assert f"tau {scored:.2f}" in run("calibrate", *model, "--sample", config).stdout


def test_calibrate_names_the_nearest_preset_and_writes_for_another_controller(tiny, tmp_path):
    model, config = ["-m", tiny, "-p", "a", "--ignore-eos"], tmp_path / "my.yaml"
    assert "fits is precise" in run("calibrate", *model, "--config", "greedy").stdout
    asked = ["--config", "creative", "--controller", "thermostat", "--write", config]
    done = run("calibrate", *model, *asked)
    assert "fits is creative" in done.stdout and "type: thermostat" in config.read_text()
    run("generate", *model, "--config", config, "--set", "seed=1", "--trace", tmp_path / "t")
    bits = np.mean([step["surprise_bits"] for step in lines_of(tmp_path / "t")])
    assert bits == pytest.approx(float(done.stdout.split("\n")[4][28:34]), abs=0.15)


def test_the_miss_is_taken_against_the_tau_of_each_step(tiny, tmp_path):
    schedule = "controller={type: cruise, schedule: [{at: 0, tau: 5}, {at: 40, tau: 3}]}"
    settings = ["--set", schedule, "--set", "seed=1", "--ignore-eos", "-n", 60]
    done = run("generate", "-m", tiny, "-p", "a", *settings, "--trace", tmp_path / "t")
    trace = lines_of(tmp_path / "t")
    assert [trace[step]["tau"] for step in (0, 20, 40, 59)] == [5, 4, 3, 3]
    miss = np.mean([step["surprise_bits"] - step["tau"] for step in trace])
    assert f"tau 3.00 to 5.00 over 60 tokens, off by {miss:+.3f} bits" in done.stderr
