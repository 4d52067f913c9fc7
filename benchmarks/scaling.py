"""Times ordinary jobs, and the same at ten times their size. Usage: scaling.py TAULOOP"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

TAULOOP = sys.argv[1]
STORY = (Path(__file__).parents[1] / "configs/studies/texts/twain_reference.txt").read_text()
STORED = Path(__file__).parents[1] / "tests/fixtures/format_1/results"


def replay(folder: Path, scale: int) -> list[str]:
    np.save(
        folder / "rows.npy", np.random.default_rng(0).standard_normal((200 * scale, 50_257), "f4")
    )
    return ["replay", f"{folder}/rows.npy", "--config", "mirostat_v2"]


def prompt(folder: Path, scale: int) -> list[str]:
    (folder / "text").write_text((STORY * 20)[: 400 * scale])
    return ["generate", "--prompt-file", f"{folder}/text", "-n", "1"]


def report(folder: Path, scale: int) -> list[str]:
    manifest = json.loads((STORED / "study.json").read_text())
    first, random = manifest["runs"][0], np.random.default_rng(0)
    manifest["runs"] = [first | {"id": str(run), "seed": run} for run in range(300 * scale)]
    manifest["arms"][first["arm"]]["tokens"] = manifest["tokens"] = 200
    (folder / "study.json").write_text(json.dumps(manifest))
    (folder / "traces").mkdir()
    line = json.loads((STORED / f"traces/{first['id']}.jsonl").read_text().split("\n")[0])
    for run in manifest["runs"]:
        tokens = random.integers(0, 500, 200).tolist()
        lines = [line | {"step": step, "token": token} for step, token in enumerate(tokens)]
        (folder / f"traces/{run['id']}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return ["report", str(folder)]


def measured(job: Callable[[Path, int], list[str]], scale: int) -> tuple[float, float]:
    """Seconds of the processor's time, and peak MiB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(shutil.which("time")), "-f", "%U %S %M", TAULOOP, *job(Path(folder), scale)]
        said = subprocess.run(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        )
    user, system, kib = map(float, said.stderr.split()[-3:])
    return user + system, kib / 1024


for scale in (1, 10):
    for each in (replay, prompt, report):
        print("{} x{}: {:.2f} s, {:.0f} MiB".format(each.__name__, scale, *measured(each, scale)))
