"""Times the Python package beside C++ and transformers. Usage: python_speed.py LIBRARY ROWS.npy"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers

import tauloop
import tauloop.transformers

YAML = "{top_k: 40, top_p: 0.95, compose: sequential}"
CALLS = 100
CONFIG = tauloop.Config.parse(YAML)
ROWS = np.load(sys.argv[2])
in_cpp = ctypes.CDLL(sys.argv[1]).seconds_in_cpp
in_cpp.restype = ctypes.c_double


def microseconds(call: Callable[[Any], object], row: Any, calls: int) -> float:
    call(row)
    began = time.perf_counter()
    for _ in range(calls):
        call(row)
    return (time.perf_counter() - began) * 1e6 / calls


def overhead() -> None:
    sampler = tauloop.Sampler(CONFIG, ROWS.shape[1], seed=1)
    added: dict[str, list[float]] = {"NumPy": [], "PyTorch": []}
    for row in ROWS:
        for name, array in [("NumPy", row), ("PyTorch", torch.from_numpy(row))]:
            native = in_cpp(YAML.encode(), ctypes.c_void_p(row.ctypes.data), len(row), CALLS)
            added[name].append(microseconds(sampler.sample, array, CALLS) - native * 1e6 / CALLS)
    for name, figures in added.items():
        print(f"A call with {name} adds {statistics.median(figures):.2f} us to the C++ time")


def beside_transformers() -> None:
    theirs = transformers.LogitsProcessorList(
        [transformers.TopKLogitsWarper(40), transformers.TopPLogitsWarper(0.95)]
    )
    ids = torch.zeros((1, 1), dtype=torch.long)
    sampler = tauloop.Sampler(CONFIG, ROWS.shape[1], seed=1)
    processor = tauloop.transformers.LogitsProcessor(CONFIG)
    so_far = [ids]

    def through_the_processor(row: Any) -> None:
        token = processor(so_far[0], row).argmax(-1, keepdim=True)
        so_far[0] = torch.cat([so_far[0], token], 1)

    contenders: dict[str, Callable[[Any], object]] = {
        "transformers": lambda row: torch.multinomial(theirs(ids, row).softmax(-1), 1),
        "Sampler.sample": sampler.sample,
        "our processor, then argmax": through_the_processor,
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for row in torch.from_numpy(ROWS):
        for name, call in contenders.items():
            times[name].append(microseconds(call, row[None], 2))
    for name, figures in times.items():
        ratio = statistics.mean(times["transformers"]) / statistics.mean(figures)
        print(f"Top-k with top-p, {name}: {statistics.mean(figures):.1f} us, {ratio:.0f}x")


overhead()
beside_transformers()
