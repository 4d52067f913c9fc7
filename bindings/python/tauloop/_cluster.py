"""Spreads the parts of a study over Ray. All that a worker needs travels with its task."""

import functools
import json
import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _command
from ._backend import missing

_PIECE = 64 << 20
_SECONDS_BETWEEN_CHECKS = 10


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
        self._local = address == "local"
        self._waiting_for = ""
        self._threads = threads or 1
        self._shipped: dict[str, dict[str, list[Any]]] = {}

    def workers(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0)) // self._threads

    def run(self, parts: list[str]) -> Iterator[tuple[int, list[str]] | None]:
        """Gives each part's number and traces as it ends, and None several times a second."""
        ray, first = self._ray, json.loads(parts[0])
        gpus = int(first["model"]["device"].startswith("cuda"))
        # memory_gib is a ceiling, not a need, so a task asks for no more than a node can give.
        nodes = self._nodes_for(gpus) or self._nodes()
        most_memory = max((node.get("memory", 0) for node in nodes), default=0)
        task = ray.remote(_perform).options(
            num_cpus=self._threads,
            num_gpus=gpus,
            memory=min(int(first["limits"]["memory_gib"] * 2**30), most_memory // 2),
            max_retries=5,  # For a lost worker. An error in a run is not tried again.
        )
        self._check_nodes(gpus)
        checked = time.monotonic()
        files = self._ship(first["model"]["name"])
        waiting = {task.remote(part, self._threads, files): n for n, part in enumerate(parts)}
        try:
            while waiting:
                ended, _ = ray.wait(list(waiting), timeout=0.2)
                yield (waiting.pop(ended[0]), ray.get(ended[0])) if ended else None
                # The last suitable node may leave while the study runs.
                if waiting and time.monotonic() - checked > _SECONDS_BETWEEN_CHECKS:
                    self._check_nodes(gpus)
                    checked = time.monotonic()
        except ray.exceptions.RayError as error:
            raise RuntimeError(f"a worker failed: {getattr(error, 'cause', error)}") from None
        finally:
            for reference in waiting:
                ray.cancel(reference, force=True)

    def _nodes(self) -> list[dict[str, float]]:
        """The resources of each living node. Ray goes on listing those that have left."""
        return [node["Resources"] for node in self._ray.nodes() if node["Alive"]]

    def _nodes_for(self, gpus: int) -> list[dict[str, float]]:
        """The nodes that can run a task, which needs its cores and its GPU on the same one."""
        return [
            node
            for node in self._nodes()
            if node.get("CPU", 0) >= self._threads and node.get("GPU", 0) >= gpus
        ]

    def _check_nodes(self, gpus: int) -> None:
        """Ray queues a task that no node can run for ever, in case such a node should join.

        None will join a local cluster, so that is refused. A remote one may scale up to meet the
        demand, so there the user is told, once, what is being waited for.
        """
        if self._nodes_for(gpus):
            self._waiting_for = ""
            return
        if self._local:
            if self._nodes_for(gpus=0):
                raise ValueError("the model's device is cuda, but Ray finds no GPU on this machine")
            raise ValueError(f"--threads is {self._threads}, but no node has that many cores")
        needs = f"{self._threads} core{'s' * (self._threads > 1)}{' and a GPU' * gpus}"
        if needs != self._waiting_for:
            self._waiting_for = needs
            print(
                f"warning: no node of the Ray cluster has {needs}; waiting for one to join",
                file=sys.stderr,
                flush=True,
            )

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
