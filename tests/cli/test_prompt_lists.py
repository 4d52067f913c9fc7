"""Lists of prompts, as spreadsheets, data frames and data sets export them."""

import json

import pandas as pd
import pytest
from harness import run

TABLE = pd.DataFrame(
    {
        "id": ["007", "b"],
        "Question": ['the "cat", é\nsat', "a 5; dog"],
        "gold": ["1,200", "mat"],
        "label": ["=1+1", ""],
    }
)
NAMES = {"prompt": "question", "answer": "gold"}


@pytest.fixture
def read(study, tmp_path):
    """Runs a study of one list file, and returns the stored prompts and what the command said."""

    def run_list(name, content, status=0, **keys):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        path = study(prompts=name, tokens=1, seeds=[1], samplers=[{"name": "a"}], **keys)
        # An empty PATH leaves out gnuplot, which takes most of the time.
        done = run("experiment", path, "--out", tmp_path / "out", status=status, env={"PATH": ""})
        stored = tmp_path / "out/study.json"
        return json.loads(stored.read_text())["prompts"] if status == 0 else None, done.stderr

    return run_list


EXPORTS = {
    "pandas.csv": TABLE.to_csv(),
    "excel.CSV": TABLE.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "german.csv": TABLE.to_csv(index=False, sep=";") + ";;;\n\n",
    "titled.csv": "My questions\n\n" + TABLE.to_csv(index=False, quoting=1),
    "tabs.tsv": TABLE.to_csv(index=False, sep="\t"),
    "lines.jsonl": TABLE.to_json(orient="records", lines=True),
    "lines.json": TABLE.to_json(orient="records", lines=True),
    **{
        f"{way}.json": TABLE.to_json(orient=way) for way in ("records", "columns", "split", "table")
    },
    "lists.json": json.dumps(TABLE.to_dict("list"), indent=2),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_of_a_table_gives_the_same_runs(read, tmp_path, name):
    prompts, _ = read(name, EXPORTS[name], columns=NAMES)
    assert [prompt["text"] for prompt in prompts] == list(TABLE.Question)
    runs = pd.read_csv(tmp_path / "out/runs.csv", dtype=str, keep_default_na=False)
    assert list(runs.answer) == list(TABLE.gold) and list(runs.id) == list(TABLE.id)
    assert list(runs.label) == ["a", "a"] and list(runs["data.label"]) == ["'=1+1", ""]


def test_known_columns_need_no_naming_in_any_letter_case(read):
    [prompt], _ = read("a.jsonl", '{"Prompt": "the", "Reference": " cat", "ANSWER": [72.0, "x"]}')
    assert (prompt["text"], prompt["reference"], prompt["answers"]) == ("the", " cat", ["72", "x"])


def test_a_table_may_spell_a_list_of_answers(read):
    table = pd.DataFrame({"prompt": list("abc"), "answer": [["x", "it's"], '["y"]', "[1, 2]"]})
    prompts, said = read("a.csv", table.to_csv())
    assert [prompt["answers"] for prompt in prompts] == [["x", "it's"], ["y"], ["[1, 2]"]]
    assert "read as a list" in said


def test_a_tsv_without_quoting_keeps_its_quotation_marks(read):
    prompts, _ = read("a.tsv", 'prompt\tid\n"Stop" he said\t1\na 5" nail\t2\n')
    assert [prompt["text"] for prompt in prompts] == ['"Stop" he said', 'a 5" nail']


def test_spaces_after_commas_are_layout_only_if_the_header_has_them(read, tmp_path):
    [prompt], _ = read("a.csv", "prompt,reference\nthe, cat\n")
    assert prompt["reference"] == " cat"
    (tmp_path / "out").rename(tmp_path / "first")
    [prompt], _ = read("a.csv", 'id, prompt\n1, "the, cat"\n')
    assert prompt["text"] == "the, cat"


@pytest.mark.parametrize(
    ("name", "content", "keys", "cause"),
    [
        ("a.csv", "id,question\n1,a\n", {}, "columns: {prompt: question}"),
        ("a.csv", "prompt,gold\na,b\n", {"columns": {"answer": "glod"}}, "did you mean 'gold'"),
        ("a.csv", "prompt,id\na,1\nb, c,2\n", {}, "a.csv:3: the row has 3 cells"),
        ("a.csv", 'prompt,id\na,1\n"b,2\nc,3\n', {}, "a.csv:3: a quotation mark"),
        ("a.csv", "prompt,id\n,1\n", {}, "a.csv:2: the prompt is empty"),
        ("a.csv", "prompt,id,id\na,1,2\n", {}, "two columns are named 'id'"),
        ("a.csv", "prompt\n", {}, "holds no prompts"),
        ("a.csv", b"prompt\ncaf\xe9\n", {}, "UTF-8"),
        ("a.csv", "prompt\na\n", {"scoring": "exact"}, "no prompt has an answer"),
        ("a.csv", "prompt,answer\na,b\n", {"scoring": "last_number"}, "a.csv:2: the answer 'b'"),
        ("a.xlsx", "PK", {}, "export it as CSV"),
        ("a.jsonl", '{"messages": [{"role": "user", "content": "a"}]}', {}, "chat: true"),
        ("a.jsonl", '{"messages": [{"role": "me", "content": "a"}]}', {}, "the role 'me'"),
        ("a.jsonl", '"a"', {"system": "Be brief."}, "chat: true"),
    ],
)
def test_a_list_that_cannot_be_read_as_meant_is_refused(read, name, content, keys, cause):
    assert cause in read(name, content, status=2, **keys)[1]


@pytest.mark.parametrize(
    ("name", "content", "doubt"),
    [
        ("a.txt", '{"prompt": "the cat"}\n', "name it .jsonl"),
        ("a.txt", "id,prompt\n1,the cat\n", "name it .csv"),
        ("a.csv", "prompt,gold\nthe cat,sat\n", "columns: {answer: gold}"),
        ("a.csv", "prompt,answer\na,b\nc,\n", "leaves out 1 prompt"),
        ("a.csv", "prompt\na\nb\na\n", "only 2 of the 3 prompts are different"),
        ("a.csv", "prompt,n\nthe cat,1\nTotal,1\n", "is only layout"),
        ("a.txt", "the cat\n```\n", "is only layout"),
    ],
)
def test_a_doubtful_list_still_runs_and_the_doubt_is_named(read, tmp_path, name, content, doubt):
    assert doubt in read(name, content)[1]
    assert doubt in (tmp_path / "out/report.html").read_text()


def test_references_count_towards_the_limit_on_prompts(study, tmp_path):
    (tmp_path / "long.txt").write_text("the cat " * (14 << 17))
    path = study(prompts=[{"text": "a", "reference_file": "long.txt"}] * 8)
    assert "64 MiB" in run("experiment", path, "--dry-run", status=2).stderr
