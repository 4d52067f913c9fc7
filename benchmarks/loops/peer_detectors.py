"""Runs the loop detectors of vLLM and ExLlamaV3, from their own packages, on token ids.

Each function returns the number of tokens that had been read at the first alarm, or None.
"""

import functools
import importlib.util
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock


def load(package: str, path: str, stand_ins: dict[str, list[str]]) -> ModuleType:
    """One file of a package, unchanged, without the __init__.py that would import all the rest.

    `stand_ins` has the modules that the file imports but the detector does not need, and the
    classes that it takes from each.
    """
    found = importlib.util.find_spec(package)
    if found is None or not found.submodule_search_locations:
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    file = Path(found.submodule_search_locations[0], path)
    spec = importlib.util.spec_from_file_location(f"{package}_{file.stem}", file)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    modules = {
        name: SimpleNamespace(**{member: type(member, (), {}) for member in members})
        for name, members in stand_ins.items()
    }
    with mock.patch.dict(sys.modules, modules):
        spec.loader.exec_module(module)
    return module


@functools.cache
def load_vllm() -> ModuleType:
    stand_ins = {
        "vllm.sampling_params": ["RepetitionDetectionParams"],
        "vllm.v1.request": ["Request", "RequestStatus"],
    }
    return load("vllm", "v1/core/sched/utils.py", stand_ins)


@functools.cache
def load_exllamav3() -> ModuleType:
    return load("exllamav3", "generator/loop_detect.py", {"torch": ["Tensor"]})


def vllm_alarm(tokens: list[int], shortest: int, longest: int, copies: int) -> int | None:
    """As vLLM's scheduler does it: a check of the reply, without its prompt, after each token."""
    check = load_vllm().check_sequence_repetition
    params = SimpleNamespace(min_pattern_size=shortest, max_pattern_size=longest, min_count=copies)
    # The check tries every period, which is slow. It can succeed only if all but the first copy
    # have been seen before, so skipping it after a new ending changes no result.
    repeated = shortest * (copies - 1)
    endings: set[tuple[int, ...]] = set()
    reply: list[int] = []
    for token in tokens:
        reply.append(token)
        ending = tuple(reply[-repeated:])
        if ending in endings and check(reply, params):
            return len(reply)
        endings.add(ending)
    return None


def exllamav3_alarm(tokens: list[int], prompt: list[int]) -> int | None:
    """As a job with `stop_on_loop=True` does it: the defaults, primed with the prompt."""
    detector = load_exllamav3().LoopDetector()
    detector.prime(prompt)
    for count, token in enumerate(tokens, 1):
        if detector.feed(token):
            return count
    return None
