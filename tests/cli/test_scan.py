"""`tauloop scan`, on made-up texts."""

import json
import os
import random
import signal
import subprocess

import pandas as pd
import pytest
import yaml
from harness import BUILD, TAULOOP, lines_of, run

OPENING = 'Voilà, the "plan" 🙂:\n'
SENTENCE = "Then we walk down to the old harbour and wait for the ferry. "
LOOP = OPENING + SENTENCE * 40
LOOP_START = len(OPENING + SENTENCE)
SOUND = 'A short answer; it has commas, a "quote"\nand two lines.'
GRID = "0 0 0 0 0 0 0 0 0 0\n" * 100
REQUEST = f"Write this 50 times: {SENTENCE}"

TABLE = pd.DataFrame({"id": [1, 2, 3, 4, 5], "Text": [SOUND, LOOP, "", GRID, None]})
VERDICTS = ["sound", "loop", "sound", "suspected", "sound"]
EXPORTS = {
    "pandas.csv": lambda table: table.to_csv(),
    "excel.CSV": lambda table: "\ufeff" + table.to_csv(index=False, lineterminator="\r\n"),
    "german.csv": lambda table: table.to_csv(index=False, sep=";") + ";\n\n",
    "titled.csv": lambda table: "My replies\n\n" + table.to_csv(index=False, quoting=1),
    "one_column.csv": lambda table: table.Text.to_csv(index=False),
    "tabs.tsv": lambda table: table.to_csv(index=False, sep="\t"),
    "lines.jsonl": lambda table: "# Mine\n" + table.to_json(orient="records", lines=True),
    "strings.jsonl": lambda table: "\r\n".join(json.dumps(row["Text"]) for row in rows_of(table)),
    "indented.json": lambda table: table.to_json(orient="records", indent=2),
    "joined.json": lambda table: "\n".join(json.dumps(row, indent=1) for row in rows_of(table)),
    "wrapped.json": lambda table: json.dumps({"tags": ["a"], "rows": rows_of(table), "n": 5}),
    "comma.json": lambda table: table.to_json(orient="records")[:-1] + ",]",
    "list.yaml": lambda table: yaml.safe_dump(rows_of(table), allow_unicode=True),
    **{
        f"{way}.json": lambda table, way=way: table.to_json(orient=way)
        for way in ("records", "columns", "split", "table")
    },
}


def rows_of(table):
    return json.loads(table.to_json(orient="records"))


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def verdicts_of(lines):
    return [line["verdict"] for line in lines]


def prose(words):
    """Sound at any length."""
    draw = random.Random(0)
    vocabulary = ["".join(draw.choices("aeioubdklmnprsté", k=6)) for _ in range(5000)]
    return " ".join(draw.choices(vocabulary, k=words))


@pytest.fixture
def scan(tmp_path):
    """Scans one file, and returns the lines and what was said."""

    def scan_file(name, content, *flags, status=0):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        done = run("scan", name, *flags, status=status, cwd=tmp_path)
        return lines_of(done.stdout), done.stderr

    return scan_file


def piped(text, *flags):
    done = subprocess.run([TAULOOP, "scan", "-", *flags], input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return lines_of(done.stdout.decode()), done.stderr.decode()


def test_each_text_gets_a_line_and_indexes_run_across_files(tmp_path):
    (tmp_path / "a.jsonl").write_text(jsonl({"text": SOUND}) + "\n" + jsonl({"text": None}))
    (tmp_path / 'b"é.md').write_text(LOOP + "And then it recovers, and goes on to other things.")
    done = run("scan", "a.jsonl", 'b"é.md', cwd=tmp_path)
    assert lines_of(done.stdout) == [
        {"index": 0, "verdict": "sound", "loop_start": None, "file": "a.jsonl", "line": 1},
        {"index": 1, "verdict": "sound", "loop_start": None, "file": "a.jsonl", "line": 3},
        {"index": 2, "verdict": "loop", "loop_start": LOOP_START, "file": 'b"é.md', "line": 1},
    ]
    assert done.stderr == "3 texts: 2 sound (1 empty), 0 suspected, 1 loop\n"


# The long ones are past the 1 MiB that is read at once.
@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_of_a_table_gives_the_same_verdicts(scan, name, copies):
    lines, _ = scan(name, EXPORTS[name](pd.concat([TABLE] * copies, ignore_index=True)))
    assert verdicts_of(lines) == VERDICTS * copies
    assert {line["loop_start"] for line in lines[1::5]} == {LOOP_START}


@pytest.mark.parametrize("name", [name for name in EXPORTS if ".json" in name])
def test_json_in_a_pipe_needs_no_name(name):
    text = EXPORTS[name](TABLE).removeprefix("# Mine\n")
    assert verdicts_of(piped(text)[0]) == VERDICTS


def test_any_other_pipe_is_one_text_unless_the_format_is_given():
    for opening in ["", '"Hello."\n', "[1] ", "{name} "]:
        [line], _ = piped(opening + LOOP)
        assert line["loop_start"] == len(opening) + LOOP_START
    lines, said = piped(TABLE.to_csv())
    assert len(lines) == 1 and "--format csv" in said
    assert verdicts_of(piped(TABLE.to_csv(), "--format", "CSV")[0]) == VERDICTS
    assert piped("")[0] == []


def test_plain_text_is_one_text_or_one_on_each_line(scan):
    text = f"# A heading\r\n\r\n{SENTENCE * 40}\r\nThe end"
    assert len(scan("a.log", text)[0]) == 1
    lines, _ = scan("a.log", text, "--lines")
    assert verdicts_of(lines) == ["sound", "sound", "loop", "sound"] and lines[2]["line"] == 3
    assert "--format json" in scan("a.log", jsonl({"text": SOUND}))[1]


def test_characters_are_counted_through_a_long_text(scan):
    opening = prose(400_000) + "\n"
    [line], _ = scan("a.txt", "\ufeff" + opening + LOOP)
    assert line["loop_start"] == len(opening) + LOOP_START


def test_a_cell_is_taken_as_it_stands(scan):
    texts = ["a\r\nb\r\n" + LOOP, "\n" * 3000, "# A heading"]
    lines, _ = scan("a.csv", pd.DataFrame({"text": texts, "label": ""}).to_csv(index=False))
    assert verdicts_of(lines) == ["loop", "loop", "sound"]
    assert lines[0]["loop_start"] == 6 + LOOP_START and lines[1]["line"] == 6


@pytest.mark.parametrize(
    ("name", "row"), [("a.tsv", '1\t"Stop" he said\n'), ("a.csv", '1,a 5" nail\n')]
)
def test_the_first_quotation_mark_may_come_late(scan, name, row):
    delimiter = row[1]
    rows = f"id{delimiter}text\n" + f"0{delimiter}{prose(100)}\n" * 2000
    assert len(scan(name, rows + row * 2)[0]) == 2002


def chat(*messages):
    choices = [{"index": i, "message": {"role": "assistant"} | m} for i, m in enumerate(messages)]
    return {"object": "chat.completion", "choices": choices}


def call(arguments):
    return {"type": "function", "function": {"name": "f", "arguments": arguments}}


def response(*items):
    return {"object": "response", "text": {"format": {"type": "text"}}, "output": items}


def answer(text):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }


def turns(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]


FAILURE = {"error": {"message": "Too many requests"}}

# With each record, what its lines say beside the place: None for a text that is sound.
REPLIES = {
    "choices": (
        chat({"content": SOUND}, {"content": LOOP}, {"content": None}),
        [None, {"choice": 1, "channel": "content"}, None],
    ),
    "reasoning": (
        chat({"content": GRID, "reasoning_content": LOOP}, {"content": "", "reasoning": LOOP}),
        [{"choice": 0, "channel": "reasoning"}, {"choice": 1, "channel": "reasoning"}],
    ),
    "tools": (
        chat({"content": None, "tool_calls": [call("{}"), call(LOOP)]}),
        [{"choice": 0, "channel": "tool_calls.1"}],
    ),
    "legacy": ({"choices": [{"text": LOOP}]}, [{"choice": 0, "channel": "content"}]),
    "response": (response(answer(LOOP)), [{"channel": "content"}]),
    "summary": (
        response({"type": "reasoning", "summary": [{"text": LOOP}]}, answer(SOUND)),
        [{"channel": "reasoning"}],
    ),
    "function": (
        response({"type": "function_call", "name": "f", "arguments": LOOP}),
        [{"channel": "tool_calls.0"}],
    ),
    "batch": (
        {"response": {"status_code": 200, "body": chat({"content": LOOP})}, "error": None},
        [{"choice": 0, "channel": "content"}],
    ),
    "failed batch": ({"response": {"status_code": 429, "body": FAILURE}}, [None]),
    "expired batch": ({"response": None} | FAILURE, [None]),
    "failure": (FAILURE, [None]),
    "any name": ({"got": chat({"content": LOOP})}, [{"choice": 0, "channel": "content"}]),
    "messages": (
        {"messages": turns("Hello", SOUND, "Go on", [{"type": "text", "text": LOOP}])},
        [None, {"turn": 3, "channel": "content"}],
    ),
    "bare messages": (turns("Hello", LOOP), [{"turn": 1, "channel": "content"}]),
    "no reply yet": ({"messages": turns(LOOP)}, [None]),
    "sharegpt": (
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": LOOP}]},
        [{"turn": 1, "channel": "content"}],
    ),
    "samples": ({"id": 1, "responses": [SOUND, LOOP]}, [None, {"choice": 1}]),
    "quiz": ({"choices": [{"label": "A", "text": "Mars"}], "output": LOOP}, [{}]),
}


@pytest.mark.parametrize("name", REPLIES)
def test_replies_of_the_openai_api(scan, name):
    record, wanted = REPLIES[name]
    for text, copies in [(json.dumps(record, indent=2), 1), (jsonl(record, record), 2)]:
        lines, _ = scan("a.json", text)
        assert verdicts_of(lines) == ["sound" if w is None else "loop" for w in wanted] * copies
        for line, more in zip(lines, wanted * copies, strict=True):
            if more is not None:
                assert line.pop("loop_start") == LOOP_START
                assert {
                    k: line[k] for k in line.keys() - {"index", "verdict", "file", "line"}
                } == more


def test_a_table_may_hold_json(scan):
    cells = {"messages": turns("Hi", LOOP), "response": chat({"content": LOOP}), "a": {"b": LOOP}}
    for column, value in cells.items():
        table = pd.DataFrame({"id": [1], column: [json.dumps(value)]}).to_csv()
        [line], _ = scan("a.csv", table, *(["--field", "a.b"] if column == "a" else []))
        assert line["loop_start"] == LOOP_START
    quiz = json.dumps({"choices": [{"a": 1}, {"b": 2}]})
    assert len(scan("a.csv", pd.DataFrame({"text": [quiz]}).to_csv())[0]) == 1


@pytest.mark.parametrize(
    ("record", "flags"),
    [
        ({"prompt": REQUEST, "text": LOOP}, []),
        ({"instruction": REQUEST, "input": "", "output": LOOP}, []),
        ({"job": {"ask": REQUEST}, "text": LOOP}, ["--prompt-field", "job.ask"]),
        ({"request": {"messages": turns(REQUEST)}, "response": chat({"content": LOOP})}, []),
        ({"request": {"input": REQUEST}, "response": response(answer(LOOP))}, []),
        ({"messages": turns(REQUEST, LOOP)}, []),
        ({"messages": turns(prose(100_000), "Yes?", REQUEST, LOOP)}, []),
    ],
)
def test_a_prompt_excuses_what_it_asks_for(scan, record, flags):
    assert scan("a.jsonl", jsonl(record), *flags)[0][-1]["verdict"] == "sound"
    unasked = jsonl(record).replace(REQUEST, "Hello")
    assert scan("a.jsonl", unasked, *flags)[0][-1]["verdict"] == "loop"


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({"text": SOUND, "Answer": LOOP}, "answer"),
        ({"a": {"b": [SOUND, {"c": LOOP}]}}, "a.b.1.c"),
        ({"a.b": LOOP}, "a.b"),
        ({"prompt": LOOP}, "prompt"),
        ({"messages": turns("Hi", LOOP), "chosen": LOOP}, "chosen"),
        ({"messages": turns("Hi", LOOP)}, "messages.1.content"),
    ],
)
def test_a_field_names_the_text_which_is_never_its_own_prompt(scan, record, field):
    [line], _ = scan("a.jsonl", jsonl(record), "--field", field)
    assert line["loop_start"] == LOOP_START


def test_patience(scan):
    assert verdicts_of(scan("a.txt", LOOP, "--patience", "8000")[0]) == ["sound"]
    assert "1000000" in scan("a.txt", LOOP, "--patience", "0", status=2)[1]


GOOD = jsonl({"text": SOUND})
LONG_LIST = json.dumps([{"text": prose(200)}] * 2000)


@pytest.mark.parametrize(
    ("name", "content", "flags", "printed", "cause"),
    [
        ("a.jsonl", GOOD + '{"text": "cut', [], 1, "a.jsonl:2: not valid JSON Lines"),
        ("a.jsonl", '{"text": "cut\n' + GOOD, [], 0, "a.jsonl:1: not valid JSON"),
        ("a.jsonl", GOOD.encode() + b'"caf\xe9"\n', [], 1, "a.jsonl:2: it is not UTF-8"),
        ("a.jsonl", GOOD + '{"text": 1}', [], 1, "a.jsonl:2: in 'text': it is a number"),
        ("a.jsonl", GOOD + '{"id": 1, "says": ""}', [], 1, "there are: id, says\n  Name the"),
        ("a.jsonl", '{"says": "a", "tags": ["b"], "error": null}', [], 0, "no column is named"),
        ("a.jsonl", '{"output": "a", "response": "b"}', [], 0, "may be 'output' or 'response'"),
        ("a.jsonl", '{"id": 1, "text": {"a": "b"}}', [], 0, "dotted --field"),
        ("a.jsonl", GOOD, ["--field", "txet"], 0, "no column is named 'txet'"),
        ("a.jsonl", GOOD, ["--prompt-field", "ask"], 1, "--prompt-field is 'ask'"),
        ("a.jsonl", '{"choices": [{"delta": {"content": "a"}}]}', [], 0, "streamed reply"),
        ("a.jsonl", GOOD + "[" * 100, [], 1, "a.jsonl:2 is past the limit of 32 levels"),
        ("a.json", f'[\n{GOOD},{{"text": "cut', [], 1, "a.json:3: not valid JSON"),
        ("a.json", LONG_LIST[:-1], [], 2000, "a.json:1: not valid JSON: it is cut short"),
        ("a.json", f'{{"a": {LONG_LIST}, "b": [{GOOD}]}}', [], 2000, "save one list in a file"),
        ("a.csv", "id,says\n1,a\n", [], 0, "first row is: id,says\n  Add a header, or name the"),
        ("a.csv", "id,text\n1,a\n2,b,c\n", [], 1, "a.csv:3: the row has 3 cells"),
        ("a.csv", 'id,text\n1,a\n2,"b\n', [], 0, "a.csv:3: a quotation mark"),
        (
            "a.csv",
            "id,text\n" + f'1,"{prose(200)}"\n' * 1000 + '2,"b',
            [],
            1000,
            "a.csv:1002: a quot",
        ),
        ("a.csv", "id,messages\n1,[{'role': 'user'}]\n", [], 0, "a.csv:2: in 'messages'"),
        ("a.txt", "text".encode("utf-16-le"), [], 0, "UTF-16"),
        ("a.txt", b"a\ncut \xe2\x82", [], 0, "a.txt:2: it is not UTF-8"),
        ("a.jsonl.gz", b"\x1f\x8b", [], 0, "zcat"),
        ("a.xlsx", "PK", [], 0, "a.xlsx: .xlsx files cannot be read"),
        ("a.jsonl", GOOD, ["missing.jsonl"], 0, "cannot read missing.jsonl"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_named_and_earlier_lines_stay(scan, name, content, flags, printed, cause):
    lines, said = scan(name, content, *flags, status=2)
    assert cause in said and len(lines) == printed


@pytest.mark.parametrize(
    ("name", "start", "filler", "limit"),
    [
        ("a.jsonl", GOOD + '{"text": "', "a", "a.jsonl:2: the record here is past the limit of 64"),
        ("a.json", '[{"text": "', "a", "64 MiB"),
        ("a.csv", 'text\n"', "a" * 99 + "\n", "a.csv:2: the record here is past the limit of 64"),
        ("a.yaml", "- ", "a", "4 MiB"),
    ],
    ids=lambda value: value[:8],
)
def test_a_record_has_a_limit(scan, name, start, filler, limit):
    assert limit in scan(name, start + filler * ((66 << 20) // len(filler)), status=2)[1]


@pytest.mark.skipif(BUILD.name == "sanitize", reason="does not apply: ASan holds freed memory")
@pytest.mark.parametrize(
    ("kind", "start", "between"),
    [
        ("json", "", "\n"),
        ("json", "[", ","),
        ("json", '{"data": [', ","),
        ("csv", "text\n", "\n"),
        ("text", "", " "),
    ],
)
def test_memory_does_not_grow_with_the_file(kind, start, between):
    words = prose(300_000).split()
    texts = [" ".join(words[at : at + 200]) for at in range(0, len(words), 200)]
    block = "".join(f'"{text}"{between}' for text in texts).encode()
    command = [TAULOOP, "scan", "-", "--format", kind]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:

        def peak_kib_after(data):
            process.stdin.write(data)
            process.stdin.flush()
            with open(f"/proc/{process.pid}/status") as status:
                return int(status.read().split("VmHWM:")[1].split()[0])

        once = peak_kib_after(start.encode() + block * 2)
        assert peak_kib_after(block * 18) < once + 4096
        process.kill()


def test_a_live_log_is_answered_at_once_and_ctrl_c_ends_the_wait():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([TAULOOP, "scan", "-"], **pipes) as process:
        for index in range(2):
            os.write(process.stdin.fileno(), GOOD.encode())
            assert json.loads(process.stdout.readline())["index"] == index
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(tmp_path):
    (tmp_path / "a.jsonl").write_text(GOOD)
    command = [TAULOOP, "scan", tmp_path / "a.jsonl"]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    with open("/dev/full", "w") as full:
        assert subprocess.run(command, stdout=full, stderr=subprocess.DEVNULL).returncode == 1
