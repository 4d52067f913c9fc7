"""Spreads the parts of a study over Ray. All that a worker needs travels with its task."""

import functools
import json
import logging
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _command
from ._backend import missing

_PIECE = 64 << 20


class Cluster:
    def __init__(self, address: str, threads: int) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ModuleNotFoundError as error:
            raise missing(error, "--ray", "ray") from None
        local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        try:
            ray.init(address, logging_level=logging.ERROR, **(local if address == "local" else {}))
        except (ConnectionError, ValueError) as error:
            raise RuntimeError(f"cannot reach Ray at '{address}': {error}") from None
        self._ray = ray
        self._threads = threads or 1
        self._shipped: dict[str, dict[str, list[Any]]] = {}

    def workers(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0)) // self._threads

    def run(self, parts: list[str]) -> Iterator[tuple[int, list[str]] | None]:
        """Gives each part's number and traces as it ends, and None several times a second."""
        ray, first = self._ray, json.loads(parts[0])
        needs = {
            "CPU": self._threads,
            "GPU": int(first["model"]["device"].startswith("cuda")),
            "memory": int(first["limits"]["memory_gib"] * 2**30),
        }
        most = {name: max(node["Resources"].get(name, 0) for node in ray.nodes()) for name in needs}
        if 0 < most["CPU"] < needs["CPU"]:
            raise ValueError(f"--threads is {self._threads}, but no node has that many cores")
        task = ray.remote(_perform).options(
            num_cpus=needs["CPU"],
            num_gpus=needs["GPU"],
            memory=min(needs["memory"], most["memory"] // 2),
            max_retries=5,  # For a lost worker. An error in a run is not tried again.
        )
        files = self._ship(first["model"]["name"])
        waiting = {task.remote(part, self._threads, files): n for n, part in enumerate(parts)}
        try:
            while waiting:
                ended, _ = ray.wait(list(waiting), timeout=0.2)
                yield (waiting.pop(ended[0]), ray.get(ended[0])) if ended else None
        except ray.exceptions.RayError as error:
            raise RuntimeError(f"a worker failed: {getattr(error, 'cause', error)}") from None
        finally:
            for reference in waiting:
                ray.cancel(reference, force=True)

    def _ship(self, name: str) -> dict[str, list[Any]]:
        """Puts a local model's files into the object store. Workers fetch a hub's themselves."""
        if name not in self._shipped:
            path = Path(name)
            self._shipped[name] = files = {}
            for each in sorted(path.iterdir()) if path.is_dir() else [path]:
                if each.is_file():
                    with each.open("rb") as file:
                        pieces = iter(functools.partial(file.read, _PIECE), b"")
                        place = f"model/{each.name}" if path.is_dir() else "model.gguf"
                        files[place] = [self._ray.put(piece) for piece in pieces]
        return self._shipped[name]


_worker = _command.Worker()
_open: dict[str, str] = {}
"""The model that the worker has open, and the path that it was given for it."""


def _perform(part: str, threads: int, files: dict[str, list[Any]]) -> list[str]:
    assignment = json.loads(part)
    model = assignment["model"]
    model["threads"] = assignment["limits"]["threads"] = threads
    wanted = json.dumps([model, assignment["revision"]])
    path = _open.get(wanted)
    _open.clear()
    # An open model needs its files no more.
    with tempfile.TemporaryDirectory(prefix="tauloop-model-") as folder:
        if files:
            model["name"] = path or _receive(files, Path(folder))
        traces = _worker.run(json.dumps(assignment))
    _open[wanted] = model["name"]
    return traces


def _receive(files: dict[str, list[Any]], folder: Path) -> str:
    import ray

    for name, pieces in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as file:
            file.writelines(ray.get(piece) for piece in pieces)
    return str(next(folder.iterdir()))
