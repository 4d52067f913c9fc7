"""Runs the fuzzer on good files and their mutations. Usage: fuzz.py PROGRAM SECONDS [TARGET...]

An input that breaks a target is kept in the program's folder, under crashes/.
"""

import io
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "tests/fixtures/format_1"
QUICKER = "malloc_context_size=2:quarantine_size_mb=16"
PART = b"\n====\n"


def files(pattern):
    return [path.read_bytes() for path in sorted(ROOT.glob(pattern))]


def imports():
    key = b"general.sampling.temp"
    others = [
        b"A=1 ./llama-server --temp 0.6 \\\n -l 5-inf --samplers 'dry;top_k' # a\n",
        b"[*]\ntop-k = 5 ; a\n[m]\ntemp = 1\n",
        b'{"fields": [{"key": "llm.prediction.seed", "value": {"checked": true, "value": 1}}]}',
        b'{"a": [{"name": "b", "params": {"topK": 3}}], "c": "--temp 1"}',
        b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, len(key)) + key + struct.pack("<If", 6, 0.5),
    ]
    return [
        each + end for each in files("tests/fixtures/imports/*") + others for end in (b"", b"\6")
    ]


def npy():
    for kind, order in [("<f4", "C"), (">f2", "F"), ("<f8", "F")]:
        np.save(file := io.BytesIO(), np.arange(6).reshape(2, 3).astype(kind, order=order))
        yield file.getvalue()


def tokenizer():
    printable = [b for b in range(256) if 32 < b < 127 or (b > 160 and b != 173)]
    pieces = [*map(chr, printable), *map(chr, range(256, 324)), "th", "the"]
    vocabulary = {piece: token for token, piece in enumerate(pieces)}
    whole = {
        "pre_tokenizer": {"type": "ByteLevel"},
        "added_tokens": [{"id": 258, "content": "<e>"}],
        "model": {"vocab": vocabulary, "merges": [["t", "h"], "th e"]},
    }
    for parts in ([whole], [vocabulary, "t h\nth e"]):
        texts = [
            p if isinstance(p, str) else json.dumps(p, ensure_ascii=False, separators=",:")
            for p in parts
        ]
        yield PART.join(text.encode() for text in ["the<e> thé 12", *texts])


def results():
    manifest = json.loads((RELEASED / "results/study.json").read_text())
    trace = (RELEASED / f"results/traces/{manifest['runs'][0]['id']}.jsonl").read_bytes()
    manifest |= {"arms": manifest["arms"][:1], "runs": [manifest["runs"][0] | {"id": "0"}]}
    ratings = b'{"format": 1, "saved": "1", "rater": "a", "ratings": [{"item": "x", "fluency": 3}]}'
    yield PART.join([json.dumps(manifest).encode(), trace, ratings])


def sampler():
    random = np.random.default_rng(0)
    return [
        random.bytes(8) + random.normal(0, 3, size).astype("f4").tobytes()
        for size in (2, 9, 70, 600) * 8
    ]


def requests():
    """The last byte is the route, as serve.cpp counts them."""
    call = {"function": {"name": "f", "arguments": {"a": [1]}}}
    last = {"role": "assistant", "content": [{"text": "b"}], "thinking": "c", "tool_calls": [call]}
    chat = {"model": "chat:m", "messages": [{"role": "user", "content": "Continue"}, last]}
    plain = {"prompt": ["a a a", [1, 2]], "n": 2, "seed": -2, "max_tokens": 9, "stream": True}
    own = {"tauloop": {"top_k": 3, "loop_guard": {"turns": 2}}, "extra_params": {"top_p": 0.5}}
    options = {"options": {"seed": 1, "num_predict": 5}, "prompt": "a", "raw": True}
    bodies = [chat, plain, chat | own, options, {"input": [last], "tauloop": "min_p: 0.1"}]
    return [json.dumps(body).encode() + bytes([route]) for body in bodies for route in range(7)]


def events():
    call = {"index": 0, "id": "1", "function": {"name": "f", "arguments": "{"}}
    delta = {"role": "assistant", "content": "é b", "reasoning": "c", "tool_calls": [call]}
    choice = {"index": 0, "delta": delta, "logprobs": {"content": [{}]}, "finish_reason": "stop"}
    bodies = [
        {"choices": [choice, {"index": 1, "text": "a"}], "usage": {"prompt_tokens": 1}},
        {"message": delta, "response": "a", "done": True, "eval_count": 2, "context": [1]},
        {"content": "a", "stop": True, "stop_type": "eos", "tokens": [1]},
        {"type": "response.completed", "response": {"output": [{"type": "reasoning"}]}},
        {"type": "message_delta", "delta": {"text": "a"}, "content_block": {"name": "f"}},
    ]
    for route in range(7):
        form = "{}\n" if route in (3, 4) else ": a\r\nevent: b\r\ndata: {}\r\n\r\n"
        for body in bodies:
            yield (2 * form.format(json.dumps(body)) + "data: [DONE]").encode() + bytes([route])


STUDY = b"""models: [a, {name: b, backend: transformers}]
prompts: [x, {file: list.jsonl}, {file: list.txt}, {text: y, reference_file: list.txt}]
seeds: [1, 2]
judge: c
baseline: human
samplers:
  - {name: n, config: story, sweep: {top_p: [0.5, 1], logit_bias.3: [1]}, models: a, prompts: [0]}
  - {name: m, python: "m:C", params: {k: 1},
     match: {key: params.k, cross_entropy: 3, range: [1, 2]}}
"""
SEEDS = {
    "config": lambda: files("configs/presets/*") + files("tests/fixtures/format_1/config.yaml"),
    "study": lambda: [STUDY + PART + b'{"prompt": "p"}\n# c\n"q"'],
    "prompts": lambda: [
        b'id,prompt,answer\r\n1,"a ""b"",\nc",-1.5\r\n\0',
        b'prompt\tanswer\n5" nail\tSteel\n\1',
        b'{"columns": ["prompt", "answer"], "data": [["a", [1, "b"]]]}\2',
        b'{"prompt": {"0": "a"}, "id": {"0": 7}}\2',
        b'{"messages": [{"role": "user", "content": [{"text": "a"}]}], "answer": 2}\n"b"\3',
    ],
    "scan": lambda: [
        b'id,text,messages\r\n1,"a ""b"",\nc","[{""role"": ""user""}]"\r\n\2',
        b'text\tid\n5" nail\t\xc3\xa9\n\3',
        b'/* a */ [{"text": "a a a a"}, // b\n "c", null,]\n{"output": ["d"]}\1',
        b'{"columns": ["text"], "index": [0], "data": [["a"]]}\1',
        b'{"request": {"input": "a"}, "response": {"status_code": 200, "body": {"choices": ['
        b'{"index": 0, "message": {"content": "b", "tool_calls": [{"function": {}}]}}]}}}\1',
        b'{"object": "response", "output": [{"type": "reasoning", "summary": [{"text": "a"}]}]}\1',
        b'{"messages": [{"from": "gpt", "value": "a"}]}\n{"error": {"message": "b"}}\1',
        b"- text: a\n- b\n\4",
        b'"a"\nb b b b\n\0',
    ],
    "request": requests,
    "events": events,
    "import": imports,
    "npy": npy,
    "safetensors": lambda: [
        safetensors.numpy.save({"a": np.ones((2, 3), "f4"), "b": np.ones((2, 3), "f2")})
    ],
    "tokenizer": tokenizer,
    "state": lambda: [bytes(size) for size in (120, 121, 122, 126, 291, 295, 420)],
    "results": results,
    "sampler": sampler,
}


def fuzz(program, seconds, target):
    crashes = program.parent / "crashes"
    crashes.mkdir(exist_ok=True)
    tables = b"".join(files("configs/schema/*") + files("configs/src/import/engines.yaml"))
    words = sorted(set(re.findall(rb"[a-z][a-z_0-9]+(?=\"?[:,\]])", tables)))
    with tempfile.TemporaryDirectory() as folder:
        (corpus := Path(folder, "corpus")).mkdir()
        for number, seed in enumerate(SEEDS[target]()):
            (corpus / str(number)).write_bytes(seed)
        flags = [f"-max_total_time={seconds}", "-seed=1", "-timeout=60", "-max_len=8192"]
        flags += ["-rss_limit_mb=2048", f"-artifact_prefix={crashes}/{target}-"]
        if target in ("config", "study", "import"):
            Path(folder, "words").write_bytes(b"".join(b'"%s"\n' % word for word in words))
            flags.append("-dict=words")
        environment = os.environ | {"TAULOOP_FUZZ": target, "ASAN_OPTIONS": QUICKER}
        done = subprocess.run(
            [program, *flags, corpus], cwd=folder, env=environment, capture_output=True
        )
    log = done.stderr.decode(errors="replace")
    if done.returncode:
        print(f"{target}: FAILED\n{log[-5000:]}", flush=True)
    else:
        print(f"{target}: {log.splitlines()[-1]}", flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    program, seconds, *targets = sys.argv[1:]
    sys.exit(not all([fuzz(Path(program).resolve(), seconds, each) for each in targets or SEEDS]))
