import pandas as pd
import pytest
from harness import PACKAGE, lines_of, run

METRICS = """
from pathlib import Path

def letters(run):
    with Path("calls").open("a") as file:
        file.write(".")
    assert run.messages == [{"role": "user", "content": run.prompt}]
    return len(run.text) * int(run.columns["weight"]) + run.trace[0]["token"]

def answered(run):
    return run.finish == "length" if run.answer else None

def broken(run):
    return 1 / 0

def wordy(run):
    return "yes"

tokens = letters
"""


@pytest.fixture
def experiment(study, tmp_path):
    (tmp_path / "mine.py").write_text(METRICS)
    (tmp_path / "list.csv").write_text("prompt,answer,weight\nthe cat,sat,2\na dog,,3\n")

    def call(*names, flags=("--allow-code",), status=0):
        path = study(prompts="list.csv", metrics=[f"mine.py:{name}" for name in names])
        asked = ["experiment", path, "--out", "out", *flags]
        return run(*asked, command=PACKAGE, cwd=tmp_path, status=status).stderr

    return call


def test_a_metric_is_a_column_that_is_computed_once_and_kept(experiment, tmp_path):
    assert "--allow-code" in experiment("letters", flags=(), status=2)
    experiment("letters", "answered")
    out = tmp_path / "out"
    runs = pd.read_csv(out / "runs.csv")
    for row, text in zip(runs.itertuples(), lines_of(out / "texts.jsonl"), strict=True):
        assert row.letters == len(text["text"]) * row.weight + lines_of(out / row.trace)[0]["token"]
    assert list(runs.answered.isna()) == list(runs.prompt == 1)
    summary = pd.read_csv(out / "summary.csv").query("metric == 'letters'")
    assert list(summary["mean"]) == pytest.approx(
        list(runs.groupby("label", sort=False).letters.mean())
    )
    assert "answered (%)" in (out / "tables/measures.md").read_text()

    # The native command reports them without running any code.
    table = (out / "runs.csv").read_bytes()
    run("report", out)
    experiment("letters", "answered")
    assert (out / "runs.csv").read_bytes() == table
    assert len((tmp_path / "calls").read_text()) == len(runs)

    (tmp_path / "mine.py").write_text(METRICS.replace("return len", "return 1 + len"))
    assert "0 were new" in experiment("letters", "answered")
    assert list(pd.read_csv(out / "runs.csv").letters) == list(runs.letters + 1)


def test_a_metric_is_computed_again_when_what_it_imports_is_edited(experiment, tmp_path):
    (tmp_path / "mine.py").write_text("def size(run):\n    import near\n    return near.SIZE\n")
    (tmp_path / "near.py").write_text("from far import SIZE\n")
    for size in (1, 22):
        (tmp_path / "far.py").write_text(f"SIZE = {size}\n")
        experiment("size")
        assert set(pd.read_csv(tmp_path / "out/runs.csv")["size"]) == {size}


def test_an_interrupted_metric_goes_on_and_shows_no_older_value(experiment, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import near, pathlib\n"
        "def size(run):\n"
        "    with open('calls', 'a') as file:\n"
        "        assert file.tell() != 30 or not pathlib.Path('stop').exists()\n"
        "        file.write('.')\n"
        "    return near.SIZE\n"
    )
    (tmp_path / "stop").touch()
    for size, status in [(1, 0), (22, 1)]:
        (tmp_path / "near.py").write_text(f"SIZE = {size}\n")
        experiment("size", status=status)
    run("report", tmp_path / "out")
    assert list(pd.read_csv(tmp_path / "out/runs.csv")["size"].dropna()) == [22] * 6
    (tmp_path / "stop").unlink()
    experiment("size")
    assert list(pd.read_csv(tmp_path / "out/runs.csv")["size"]) == [22] * 24
    assert len((tmp_path / "calls").read_text()) == 48


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("broken", 1, "line 14, in broken"),
        ("wordy", 1, 'prompt 0, failed: TypeError("it must return a finite number or None'),
        ("absent", 2, "no attribute 'absent'"),
        ("tokens", 2, "a column 'tokens' already"),
    ],
)
def test_a_faulty_metric_is_named_and_no_run_is_lost(experiment, tmp_path, name, status, words):
    assert words in experiment(name, status=status)
    assert len(list(tmp_path.glob("out/traces/*"))) == (24 if status == 1 else 0)
