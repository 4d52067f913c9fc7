import csv
import json
import shutil
import signal
import subprocess
import time

import pandas as pd
import pytest
from harness import END, TAULOOP, lines_of, run, write_model


def results_in(folder):
    paths = [folder / "runs.csv", folder / "texts.jsonl", *folder.glob("traces/*")]
    return {path.name: path.read_bytes() for path in paths}


def test_results_have_a_row_a_text_and_a_trace_for_each_run(study, tiny, tmp_path):
    out = tmp_path / "out"
    assert "25 runs" in run("experiment", study(), "--out", out, "--dry-run").stdout
    assert not out.exists()
    run("experiment", study(baseline="nucleus top_p=0.9"), "--out", out)
    runs = pd.read_csv(out / "runs.csv")
    assert list(runs)[:7] == [
        "model",
        "prompt",
        "sampler",
        "top_p",
        "controller.tau",
        "seed",
        "tokens",
    ]
    assert runs.sampler.value_counts().to_dict() == {"nucleus": 12, "mirostat": 12, "human": 1}
    assert runs.top_p.isna().sum() == 13
    for row, text in zip(runs.itertuples(), lines_of(out / "texts.jsonl"), strict=True):
        trace = pd.DataFrame(lines_of(out / row.trace))
        assert row.cross_entropy_bits == pytest.approx(trace.surprise_bits.mean())
        assert row.repetition_1_percent == pytest.approx(100 * trace.token.duplicated().mean())
        assert text["text"] == "".join(trace.text)

    # Prompt 0 draws from stream 0, as generate does, and a reference is what score gives.
    flags = ["-m", tiny, "--trace", tmp_path / "t"]
    run(
        "generate",
        *flags,
        "-p",
        "the cat",
        "-n",
        40,
        "--ignore-eos",
        "--set",
        "top_p=0.4",
        "--set",
        "seed=1",
    )
    assert (tmp_path / "t").read_bytes() == (out / runs.trace[0]).read_bytes()
    run("score", *flags, "-p", "a dog", "--text", " sat on the mat all day")
    assert (tmp_path / "t").read_bytes() == (out / runs.trace[24]).read_bytes()

    summary = pd.read_csv(out / "summary.csv").query("metric == 'cross_entropy_bits'")
    paired = runs.cross_entropy_bits[:6].to_numpy() - runs.cross_entropy_bits[6:12].to_numpy()
    assert summary.difference.iloc[0] == pytest.approx(paired.mean())
    assert summary.difference_low.iloc[0] < paired.mean() < summary.difference_high.iloc[0]
    assert list(summary.pairs) == [6, 0, 6, 6, 1]
    assert json.loads((out / "study.json").read_text())["models"][0]["revision"].startswith("xxh3-")


def test_results_do_not_depend_on_the_batch_or_the_threads(study, tmp_path):
    for batch, threads in [(1, 1), (7, 3), (64, 2)]:
        run(
            "experiment",
            study(batch_size=batch),
            "--out",
            tmp_path / str(batch),
            "--threads",
            threads,
        )
    assert results_in(tmp_path / "1") == results_in(tmp_path / "7") == results_in(tmp_path / "64")


def test_a_killed_study_goes_on_and_a_busy_folder_is_refused(study, tmp_path):
    path, out = study(seeds=list(range(25)), batch_size=3, tokens=100), tmp_path / "out"
    run("experiment", path, "--out", tmp_path / "unbroken")
    for stop, status in [(signal.SIGKILL, -9), (signal.SIGINT, 130)]:
        before = len(list(out.glob("traces/*.jsonl")))
        with subprocess.Popen([TAULOOP, "experiment", path, "--out", out]) as process:
            while len(list(out.glob("traces/*.jsonl"))) < before + 3 and process.poll() is None:
                time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)
            refusal = subprocess.run(
                [TAULOOP, "experiment", path, "--out", out], capture_output=True
            )
            process.send_signal(stop)
            process.send_signal(signal.SIGCONT)
            assert process.wait() == status
        assert refusal.returncode == 1 and b"in use" in refusal.stderr
    assert "runs are finished" in run("report", out).stderr
    run("experiment", path, "--out", out)
    assert results_in(out) == results_in(tmp_path / "unbroken")


def test_a_study_grows_in_place_but_does_not_change(study, tiny, tmp_path):
    out, model = tmp_path / "out", shutil.copytree(tiny, tmp_path / "model")
    first = {"models": [str(model)], "samplers": [{"name": "a", "config": {"top_k": 5}}]}
    run("experiment", study(**first), "--out", out)
    grown = first | {
        "seeds": [4, 1, 2, 3],
        "samplers": [{"name": "b"}, {"name": "a", "config": {"TOP_K": 5.0}}],
    }
    assert "17 runs, of which 10 were new" in run("experiment", study(**grown), "--out", out).stderr
    kept = results_in(out)
    changed = [{"name": "b"}, {"name": "a", "config": {"top_k": 6}}]
    for change in [
        {"tokens": 41},
        {"seeds": [1]},
        {"prompts": ["x", "y"]},
        {"end_of_text": "ban"},
        {"samplers": changed},
    ]:
        assert (
            "another study"
            in run("experiment", study(**grown | change), "--out", out, status=2).stderr
        )
    shutil.rmtree(model)
    write_model(model, seed=1)
    assert "revision" in run("experiment", study(**grown), "--out", out, status=2).stderr
    assert results_in(out) == kept

    (tmp_path / "runs.csv").write_text("mine")
    assert "runs.csv" in run("experiment", study(), "--out", tmp_path, status=2).stderr
    assert (tmp_path / "runs.csv").read_text() == "mine"


@pytest.mark.parametrize("ending", ["continue", "stop", "ban"])
def test_end_of_text(study, tmp_path, ending):
    hot = [{"name": "hot", "config": {"temperature": 99}}]
    path = study(end_of_text=ending, samplers=hot, prompts=["a"], tokens=200, seeds=list(range(12)))
    run("experiment", path, "--out", tmp_path / "out")
    texts = [[step["token"] for step in lines_of(trace)] for trace in tmp_path.glob("out/traces/*")]
    assert any(END in tokens[:-1] for tokens in texts) == (ending == "continue")
    assert any(END in tokens for tokens in texts) == (ending != "ban")
    assert all(len(tokens) == 200 or tokens[-1] == END for tokens in texts)


def test_match_finds_values_and_labels_them_with_what_was_measured(study, tmp_path):
    samplers = [{"name": "p", "match": {"key": "top_p", "cross_entropy": [2.5, 3.5], "pilots": 16}}]
    run("experiment", study(samplers=samplers, seeds=list(range(16))), "--out", tmp_path / "out")
    runs = pd.read_csv(tmp_path / "out/runs.csv").groupby("matched_cross_entropy_bits")
    assert list(runs.cross_entropy_bits.mean()) == pytest.approx([2.5, 3.5], abs=0.25)
    label = f"p top_p={runs.top_p.first()[2.5]} at {runs.cross_entropy_bits.mean()[2.5]:.2f} bits"
    assert label in (tmp_path / "out/report.html").read_text()
    shutil.rmtree(tmp_path / "out/pilots")
    run("experiment", study(samplers=samplers, seeds=list(range(17))), "--out", tmp_path / "out")
    assert not (tmp_path / "out/pilots").exists()


def test_prompt_files_as_people_save_them(study, tmp_path):
    run("experiment", study(prompts=["the é", " b,c "]), "--out", tmp_path / "inline")
    (tmp_path / "p.txt").write_bytes("\ufeffthe é\r\n\r\n b,c ".encode())
    (tmp_path / "p.JSONL").write_bytes('\ufeff"the é"\r\n \n{"prompt": " b,c "}\n'.encode())
    for number, prompts in enumerate(["p.txt", [{"file": "p.JSONL"}]]):
        run("experiment", study(prompts=prompts), "--out", tmp_path / str(number))
        assert results_in(tmp_path / str(number)) == results_in(tmp_path / "inline")
    (tmp_path / "p.JSONL").write_text('"a"\n{"prompt": 1}')
    assert "p.JSONL:2" in run("experiment", study(prompts="p.JSONL"), "--dry-run", status=2).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "did you mean 'seeds'"),
        ({"seeds": [1, 1]}, "repeated"),
        ({"prompts": []}, "empty"),
        ({"prompts": "Once upon a time"}, "write a list"),
        ({"tokens": 255}, "context"),
        ({"memory_gib": 0.1}, "needs at least"),
        ({"baseline": "nucleus"}, "nucleus top_p=0.4"),
        ({"samplers": [{"name": "a", "top_p": 0.5}]}, "under its 'config'"),
        ({"samplers": [{"name": "a", "config": {"seed": 1}}]}, "under seeds"),
        ({"samplers": [{"name": "a", "sweep": {"top_p": [0.5, 7]}}]}, "from 0 to 1"),
        ({"samplers": [{"name": "a", "sweep": {"tau": [3]}}]}, "controller.tau"),
        (
            {
                "samplers": [
                    {"name": "a", "sweep": {"top_k": [*range(200)], "temperature": [*range(200)]}}
                ]
            },
            "limit",
        ),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(study, tmp_path, change, cause):
    assert cause in run("experiment", study(**change), "--out", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out/study.json").exists()


def test_names_stay_text_in_a_spreadsheet(study, tmp_path):
    names = ["=1+1", "@a", " -2", 'é,"b"\nc']
    run(
        "experiment",
        study(prompts=["a"], seeds=[1], samplers=[{"name": name} for name in names]),
        "--out",
        tmp_path / "out",
    )
    for table in ["runs.csv", "summary.csv"]:
        with (tmp_path / "out" / table).open(encoding="utf-8-sig", newline="") as file:
            assert {row["sampler"] for row in csv.DictReader(file)} == {
                "'=1+1",
                "'@a",
                "' -2",
                names[3],
            }
    assert list(pd.read_csv(tmp_path / "out/runs.csv"))[0] == "model"


def test_without_gnuplot_the_results_are_kept_and_can_be_drawn_later(study, tmp_path):
    out = tmp_path / "out"
    assert (
        f"tauloop report {out}"
        in run("experiment", study(), "--out", out, env={"PATH": str(tmp_path)}).stderr
    )
    assert (out / "runs.csv").exists() and "holds" in (out / "report.html").read_text()
    assert not (out / "figures").exists()
    run("report", out)
    assert {path.stem for path in out.glob("figures/*")} == {
        "outcomes",
        "surprise",
        "settings",
        "repetition",
        "length",
    }
    assert "no study" in run("report", tmp_path, status=2).stderr


def test_a_judge_scores_each_text_after_its_prompt(study, tmp_path):
    judge, out = write_model(tmp_path / "judge", seed=1), tmp_path / "out"
    run("experiment", study(), "--out", out)
    assert "0 were new" in run("experiment", study(judge=str(judge)), "--out", out).stderr
    runs = pd.read_csv(out / "runs.csv")
    assert (runs.judge_cross_entropy_bits[:24] > runs.cross_entropy_bits[:24]).all()
    scored = run("score", "-m", judge, "-p", "a dog", "--text", " sat on the mat all day", "--json")
    assert runs.judge_cross_entropy_bits[24] == pytest.approx(
        json.loads(scored.stdout)["cross_entropy_bits"]
    )
    assert (out / "figures/judge.svg").exists()


def test_lists_may_have_comments_and_be_yaml_or_json(study, tmp_path):
    lists = {
        "a.txt": "# Two prompts\nthe cat\n\n#\na dog\n",
        "a.jsonl": '// Two\n"the cat"\n#more\n{"prompt": "a dog"}\n',
        "a.json": '[\n  "the cat",\n  {"text": "a dog"}\n]',
        "a.YAML": "# Two\n- the cat\n- a dog\n",
    }
    for name, text in lists.items():
        (tmp_path / name).write_text(text, "utf-16" if name == "a.YAML" else "utf-8")
        out = tmp_path / f"out {name}"
        run("experiment", study(prompts=name, tokens=2, samplers=[{"name": "a"}]), "--out", out)
        stored = json.loads((out / "study.json").read_text())["prompts"]
        assert [prompt["text"] for prompt in stored] == ["the cat", "a dog"]
    for name, text, cause in [
        ("b.txt", "#tag\n", "comment or a prompt"),
        ("b.csv", "id,text\n", "holds no prompts"),
    ]:
        (tmp_path / name).write_text(text)
        assert cause in run("experiment", study(prompts=name), "--dry-run", status=2).stderr


def test_a_decimal_comma_in_a_sweep_is_not_two_values(tiny, tmp_path):
    for values, runs in [
        ("[0,7]", 0),
        ("[1,5, 2]", 0),
        ("[0, 7]", 2),
        ("[1,2,3]", 3),
        ("[0.5,0.7]", 2),
    ]:
        (tmp_path / "s.yaml").write_text(
            f"models: {tiny}\nprompts: [a]\n"
            f"samplers:\n- name: a\n  sweep:\n    temperature: {values}\n"
        )
        done = run("experiment", tmp_path / "s.yaml", "--dry-run", status=0 if runs else 2)
        assert (
            done.stdout.startswith(f"{runs} runs")
            if runs
            else "for one number write" in done.stderr
        )


def test_damage_that_a_cast_or_a_label_would_hide_is_named(study, tiny, tmp_path):
    path = study(seeds=[1], tokens=3)
    run("experiment", path, "--out", tmp_path / "out")
    trace = next((tmp_path / "out/traces").iterdir())
    for file, key in [(trace, '"token":'), (tmp_path / "out/study.json", '"tokens": ')]:
        whole = file.read_text()
        file.write_text(whole.replace(key, key + "2.5e", 1))
        assert "damaged" in run("report", tmp_path / "out", status=2).stderr
        file.write_text(whole)

    model = shutil.copytree(tiny, tmp_path / "model")
    text = (model / "tokenizer.json").read_text()
    (model / "tokenizer.json").write_text(text.replace('"the": 257', '"the": 4e43'))
    assert "damaged" in run("generate", "-p", "a", "-m", model, status=2).stderr

    path.write_bytes(path.read_bytes().replace(b'"top_p"', b'"logit_bias.\xff"'))
    assert "not UTF-8" in run("experiment", path, "--dry-run", status=2).stderr
