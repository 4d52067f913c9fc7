"""Damage to a results folder, changes beside it, and outputs that would destroy an input."""

import json
import re
import shutil

import pytest
from harness import run, write_model


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def keep_lines(path, count):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:count]))


@pytest.mark.parametrize("part", ["traces", "judged"])
@pytest.mark.parametrize("ending", ["continue", "stop"])
def test_a_shortened_file_is_refused_by_report_and_made_again(study, tmp_path, part, ending):
    judge, out = write_model(tmp_path / "judge", seed=1), tmp_path / "out"
    path = study(judge=str(judge), end_of_text=ending, seeds=[1], samplers=[{"name": "a"}])
    run("experiment", path, "--out", out)
    whole = contents_of(out)
    files = sorted((out / part).iterdir())
    assert len(files) == 3, "two runs, and a reference"
    for file in files:
        keep_lines(file, 7)
        assert f"{file.name}: the trace is damaged" in run("report", out, status=2).stderr
        run("experiment", path, "--out", out)
        assert contents_of(out) == whole


def test_a_shortened_pilot_is_made_again(study, tmp_path):
    path = study(samplers=[{"name": "p", "match": {"key": "top_p", "cross_entropy": [3]}}])
    first, second = tmp_path / "first", tmp_path / "second"
    run("experiment", path, "--out", first)
    # As if the study had been stopped during its search.
    shutil.copytree(first, second, ignore=shutil.ignore_patterns("traces"))
    manifest = json.loads((second / "study.json").read_text())
    manifest["arms"][0]["swept"][-1][1] = ""
    (second / "study.json").write_text(json.dumps(manifest))
    for pilot in (second / "pilots").iterdir():
        keep_lines(pilot, 2)
    run("experiment", path, "--out", second)
    assert (second / "runs.csv").read_bytes() == (first / "runs.csv").read_bytes()


@pytest.mark.parametrize("role", ["models", "judge"])
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("tokenizer.json", ', ["th", "e"]', ""), ("config.json", '"n_head": 4', '"n_head": 2')],
)
def test_a_model_whose_files_have_changed_is_refused(study, tiny, tmp_path, role, file, old, new):
    model, out = shutil.copytree(tiny, tmp_path / "model"), tmp_path / "out"
    run("experiment", study(**{role: str(model)}), "--out", out)
    (model / "README.md").write_text("Notes are no part of a model.")
    run("experiment", study(**{role: str(model)}, seeds=[1, 2, 3, 4]), "--out", out)
    kept = contents_of(out)
    (model / file).write_text((model / file).read_text().replace(old, new))
    grown = study(**{role: str(model)}, seeds=[1, 2, 3, 4, 5])
    assert "have changed since" in run("experiment", grown, "--out", out, status=2).stderr
    assert contents_of(out) == kept


def test_half_written_files_and_outdated_figures_are_removed(study, tmp_path):
    out = tmp_path / "out"
    run("experiment", study(), "--out", out)
    left = [out / "runs.csv.123.partial", out / "traces/0123.jsonl.123.partial"]
    mine = [out / "notes.partial", out / "figures/mine.pdf"]
    for path in left + mine:
        path.write_text("x")
    run("experiment", study(seeds=[1, 2, 3, 4]), "--out", out, env={"PATH": str(tmp_path)})
    assert not any(path.exists() for path in left) and mine[0].exists()
    assert list((out / "figures").iterdir()) == [mine[1]]


@pytest.mark.parametrize(
    "arguments",
    [
        "score story.txt --trace story.txt",
        "score story.txt --trace link.txt",
        "generate --prompt-file story.txt --trace ./story.txt",
        "generate -p a --config mine.yaml --save-logits mine.yaml",
        "generate -p a --trace both --save-logits both",
        "generate -p a --trace model/config.json",
    ],
)
def test_an_output_may_not_be_an_input(tiny, tmp_path, arguments):
    shutil.copytree(tiny, tmp_path / "model")
    (tmp_path / "story.txt").write_text("the cat")
    (tmp_path / "link.txt").symlink_to("story.txt")
    (tmp_path / "mine.yaml").write_text("top_k: 3")
    before = contents_of(tmp_path)
    done = run(*arguments.split(), "-m", "model", cwd=tmp_path, status=2)
    assert re.search("would overwrite|two outputs", done.stderr) and contents_of(tmp_path) == before


def test_nor_may_a_study_or_a_rating_sheet_overwrite_what_it_reads(study, tmp_path):
    out = tmp_path / "out"
    run("experiment", study(), "--out", out)
    before = contents_of(out)
    run("rate", out, "--out", out / "study.json", status=2)
    asked = study(prompts="out/texts.jsonl", columns={"prompt": "sampler"})
    assert "texts.jsonl" in run("experiment", asked, "--out", out, status=2).stderr
    assert contents_of(out) == before
