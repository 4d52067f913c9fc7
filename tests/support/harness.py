import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

ROOT = Path(__file__).parents[2]
TAULOOP = os.environ.get("TAULOOP", str(ROOT / "build/release/bin/tauloop"))
BUILD = Path(os.environ.get("TAULOOP_BUILD", ROOT / "build/release"))
PACKAGE = (sys.executable, "-m", "tauloop")
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAGES = [*sorted(ROOT.glob("*.md"), reverse=True), *sorted(ROOT.glob("docs/*.md"))]
END = 258

# Between them, they use the history, both compositions, a second random number and each controller.
CONFIGS = [
    {"seed": 1, "top_k": 40, "top_p": 0.9, "temperature": 0.8, "compose": "sequential"},
    {"seed": 2, "penalties": {"repeat": 1.3}, "controller": {"type": "mirostat_v1"}},
    {"seed": 3, "dry": {"multiplier": 2}, "controller": {"type": "thermostat", "tau": 7}},
    {"seed": 4, "xtc": {"probability": 0.5}, "controller": {"feedback": "sampled", "tau": 2}},
]


def run(*arguments, status=0, env=None, cwd=None, command=(TAULOOP,)):
    """Runs the command, checks its exit status, and returns its output as text."""
    done = subprocess.run(
        list(map(str, [*command, *arguments])),
        capture_output=True,
        env=os.environ | (env or {}),
        cwd=cwd,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def blocks_of(language, pages=PAGES):
    """The manual's fenced blocks."""
    fence = f"```{language}\n(.*?)```"
    return [block for page in pages for block in re.findall(fence, page.read_text(), re.S)]


def options_of(host):
    """The rows of a host's table in the manual, each with the options that it names."""
    section = (ROOT / "docs/adapters.md").read_text().split(f"\n## {host}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.*?) \| (.*) \|$", section, re.M)[1:]
    return {title: re.findall(r"`([a-z_]+)`", names) for title, names in rows}


def random_logits(steps, size=1000, seed=0):
    return np.random.default_rng(seed).normal(0, 3, (steps, size)).astype("f4")


def lines_of(source):
    text = source.read_text() if isinstance(source, Path) else source
    return [json.loads(line) for line in text.split("\n") if line]


def write_model(folder, seed=0):
    """A GPT-2 with random weights, whose tokens are the bytes, two merges and end-of-text."""
    folder.mkdir()
    width, positions, size = 24, 256, END + 1
    printable = [b for b in range(256) if 32 < b < 127 or (b > 160 and b != 173)]
    others = [b for b in range(256) if b not in printable]
    vocabulary = {chr(b): b for b in printable} | {chr(256 + i): b for i, b in enumerate(others)}
    vocabulary |= {"th": 256, "the": 257, "<|endoftext|>": END}
    tokenizer = {
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "added_tokens": [{"id": END, "content": "<|endoftext|>"}],
        "model": {"vocab": vocabulary, "merges": [["t", "h"], ["th", "e"]]},
    }
    config = {"model_type": "gpt2", "vocab_size": size, "n_positions": positions, "n_embd": width}
    config |= {"n_head": 4, "n_layer": 2, "eos_token_id": END}
    shapes = {"wte.weight": (size, width), "wpe.weight": (positions, width)}
    for norm in ["ln_f", *(f"h.{layer}.ln_{i}" for layer in (0, 1) for i in (1, 2))]:
        shapes |= {f"{norm}.weight": (width,), f"{norm}.bias": (width,)}
    linears = {
        "attn.c_attn": (1, 3),
        "attn.c_proj": (1, 1),
        "mlp.c_fc": (1, 4),
        "mlp.c_proj": (4, 1),
    }
    for layer in (0, 1):
        for name, (inputs, outputs) in linears.items():
            shapes[f"h.{layer}.{name}.weight"] = (inputs * width, outputs * width)
            shapes[f"h.{layer}.{name}.bias"] = (outputs * width,)
    random = np.random.default_rng(seed)
    tensors = {name: random.normal(0, 0.7, shape).astype("f4") for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "config.json").write_text(json.dumps(config))
    return folder
