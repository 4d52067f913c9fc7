"""Input past a limit is refused within 2 GiB and 5 seconds of the processor's time."""

import json
import resource
import struct
import subprocess

import numpy as np
import pytest
from harness import BUILD, TAULOOP

pytestmark = pytest.mark.skipif(
    BUILD.name == "sanitize", reason="does not apply: ASan's shadow memory is past any cap"
)

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 30))
DOCUMENTS = {
    "size": "# " + "x" * (5 << 20),
    "flow nesting": "a: " + "[" * 4_000_000,
    "flow nesting, less": "a: " + "[" * 700_000,
    "json nesting": '{"a": ' + "[" * 4_000_000,
    "block nesting": "- " * 500_000,
    "values": "a: [" + "1," * 700_000 + "]",
    "json values": json.dumps({"a": [1] * 1_000_000}),
    "aliases": LAUGHS,
    "long aliases": "a: &a " + "x" * 1_000_000 + "\nb: [" + "*a," * 100_000 + "]",
}


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    done = subprocess.run([TAULOOP, *map(str, arguments)], capture_output=True, preexec_fn=cap)
    assert done.returncode == 2 and len(done.stderr) < 1000, done.stderr[:1000]
    return done.stderr.decode()


@pytest.mark.parametrize("name", DOCUMENTS)
def test_documents(name, tmp_path):
    (path := tmp_path / "x.yaml").write_text(DOCUMENTS[name])
    for command in (["explain", "-c"], ["experiment", "--dry-run"], ["import"]):
        assert "limit" in refusal(*command, path)


def test_endless_files(tiny):
    for command in (
        ["explain", "-c"],
        ["import"],
        ["generate", "-m", tiny, "--prompt-file"],
        ["score"],
    ):
        assert "limit" in refusal(*command, "/dev/zero")


def test_studies(study, tmp_path):
    many = [n / 10_000 for n in range(10_000)]
    (tmp_path / "lines.txt").write_text("a\n" * 100_000)
    (tmp_path / "long.txt").write_text("a" * (15 << 20))
    (tmp_path / "blank.txt").write_text("\n" * (15 << 20) + "a")
    for change in [
        {"samplers": [{"name": "a", "sweep": {"top_p": many, "min_p": many}}]},
        {
            "samplers": [
                {
                    "name": "a",
                    "sweep": {"top_p": many},
                    "config": {"logit_bias": dict.fromkeys(range(50_000), 1)},
                }
            ]
        },
        {"samplers": [{"name": "a", "sweep": {"top_p": many}}], "prompts": "lines.txt"},
        {"samplers": [{"name": "a", "sweep": {"top_p": many}}], "seeds": list(range(20))},
        {"samplers": [{"name": str(n), "config": "story"} for n in range(11_000)]},
        {"prompts": [{"file": "lines.txt"}] * 1000},
        {"prompts": [{"text_file": "long.txt"}] * 1000},
        {"prompts": [{"file": "blank.txt"}] * 1000},
        {"models": [str(n) for n in range(100_000)]},
    ]:
        assert "limit" in refusal("experiment", study(**change), "--dry-run")
    assert "1 to 1024" in refusal("experiment", study(batch_size=10**6), "--dry-run")


def test_vocabularies_and_headers(tiny, tmp_path):
    np.save(tmp_path / "wide.npy", np.zeros(1_000_001, "f2"))
    assert "1000000" in refusal("replay", tmp_path / "wide.npy")
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (9999999999999, 50000)}"
    (tmp_path / "long.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header)
    assert "truncated" in refusal("replay", tmp_path / "long.npy")

    deep = b"[" * 3_000_000 + b"]" * 3_000_000
    for name, content in [
        ("config.json", deep),
        ("tokenizer.json", b"[" + b"{}," * 20_000_000 + b"1]"),
        ("model.safetensors", struct.pack("<Q", len(deep)) + deep),
    ]:
        (folder := tmp_path / name).mkdir()
        for each in tiny.iterdir():
            (folder / each.name).write_bytes(content if each.name == name else each.read_bytes())
        assert "limit" in refusal("generate", "-p", "a", "-m", folder)
    (tmp_path / "study.json").write_bytes(b'{"format": ' + deep + b"}")
    assert "limit" in refusal("report", tmp_path)
