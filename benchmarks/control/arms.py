"""Puts jobs to `tauloop serve` under several configs, and keeps the results, to read or resume."""

import importlib
import json
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

serving = importlib.import_module("serving")  # From tests/support.

FOLDER = Path(__file__).parents[2] / "build/bench"
DEFAULTS = "defaults"
"""In place of a config: llama.cpp's own sampling settings, with no guard."""
SLOTS, CONTEXT = 12, 1536

Messages = list[dict[str, str]]
Row = dict[str, Any]


class Arms:
    def __init__(self, name: str, model: Path) -> None:
        self._path = FOLDER / f"{name}-{model.stem}.jsonl"
        flags = ["--parallel", SLOTS, "--ctx-size", SLOTS * CONTEXT, "--cache-ram", 0]
        self._server = serving.serve(model, passed_on=flags)
        self._thread = threading.local()

    def __enter__(self) -> "Arms":
        return self

    def __exit__(self, *cause: object) -> None:
        self._server.__exit__(*cause)

    def ask(self, messages: Messages, config: Any, seed: int, tokens: int) -> Row:
        request = self._server.ask("/apply-template", {"messages": messages})
        request |= {"seed": seed, "n_predict": tokens, "return_tokens": True, "tauloop": config}
        # A job keeps to one slot, which has its earlier turns in its cache.
        reply = self._server.ask(
            "/completion", request | {"id_slot": self._thread.slot}, timeout=None
        )
        return {"text": reply["content"], "tokens": reply["tokens"]}

    def collect(self, arm: str, run: Callable[..., Row], jobs: list[tuple[int, int]]) -> list[Row]:
        """Calls `run(self, config, *job)` for each job that the file lacks."""
        config = json.loads(arm) if arm.startswith("{") else arm != DEFAULTS and arm
        FOLDER.mkdir(exist_ok=True)
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        known = {tuple(row["job"]): row for row in map(json.loads, lines) if row["arm"] == arm}
        slots: queue.Queue[int] = queue.Queue()
        for slot in range(SLOTS):
            slots.put(slot)

        def take_slot() -> None:
            self._thread.slot = slots.get()

        missing = [job for job in jobs if job not in known]
        with ThreadPoolExecutor(SLOTS, initializer=take_slot) as pool, self._path.open("a") as file:
            rows = pool.map(lambda job: run(self, config, *job), missing)
            for job, row in zip(missing, rows, strict=True):
                known[job] = row
                print(json.dumps({"arm": arm, "job": job} | row), file=file, flush=True)
        return [known[job] for job in jobs]


def mean_and_error(rows: list[Row], key: str) -> str:
    """With its standard error."""
    count = len(rows)
    values = np.array([row[key] for row in rows], float)
    return f"{values.mean():.2f} ± {values.std(ddof=1) / np.sqrt(count):.2f}"
