"""Runs a researcher's own samplers and metrics for a study."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import json
import linecache
import math
import sys
import sysconfig
import traceback
import types
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

_INSTALLED = tuple(sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib"))


class OwnSampler:
    """One run's instance of a class whose call takes (tokens, logits) and returns logits.

    A transformers LogitsProcessor is given tensors with a batch of one, and any other NumPy rows.
    """

    def __init__(self, target: str, source: str, params: str) -> None:
        self._what = f"the sampler {target}"
        with _blamed(self._what, ValueError):
            self._sampler = _named(target, source)(**json.loads(params))
        host = sys.modules.get("transformers")
        self._wants_tensors = host is not None and isinstance(self._sampler, host.LogitsProcessor)

    def __call__(self, tokens: npt.NDArray[np.int32], logits: npt.NDArray[np.float32]) -> None:
        """Rewrites the logits. Both arrays are borrowed, so the sampler gets copies."""
        history, row = tokens.astype(np.int64), logits.copy()
        with _blamed(self._what, RuntimeError):
            if self._wants_tensors:
                import torch

                made = self._sampler(torch.from_numpy(history)[None], torch.from_numpy(row)[None])[
                    0
                ]
            else:
                made = self._sampler(history, row)
            if np.shape(made) != logits.shape:
                raise TypeError(f"it must return {len(logits)} logits, but returned {made!r:.60}")
            logits[:] = made


@dataclass(frozen=True)
class Run:
    """What a metric is given. docs/studies.md describes the fields."""

    prompt: str
    messages: list[dict[str, str]]
    reference: str
    answers: list[str]
    columns: dict[str, str]
    sampler: str
    text: str
    finish: str | None
    trace: list[dict[str, Any]]

    @property
    def answer(self) -> str | None:
        return self.answers[0] if self.answers else None


class OwnMetric:
    """A function that takes a Run, and returns a number or None."""

    def __init__(self, target: str, source: str) -> None:
        self._what = f"the metric {target}"
        with _blamed(self._what, ValueError):
            self._function = _named(target, source)
            if not callable(self._function):
                raise TypeError("it must be a function of a run")
            self.imports = "".join(sorted(_own_imports(source, "", {}).values()))

    def __call__(self, run: str) -> float:
        fields, lines, which = json.loads(run)
        trace = [json.loads(line) for line in lines.split("\n") if line]
        with _blamed(f"{self._what}, on a run of {which},", RuntimeError):
            value = self._function(Run(**fields, trace=trace))
            if value is None:
                return math.nan
            if not hasattr(value, "__float__") or math.isinf(value):
                raise TypeError(f"it must return a finite number or None, not {value!r:.60}")
            return float(value)


@contextlib.contextmanager
def _blamed(what: str, kind: type[Exception]) -> Iterator[None]:
    """Turns any error into one of `kind`, with the researcher's part of the traceback."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [each for each in frames if each.filename not in (__file__, contextlib.__file__)]
        where = "".join(traceback.format_list(theirs[-3:])).rstrip()
        raise kind(f"{what} failed: {error!r}\n{where}".rstrip()) from None


def _own_imports(source: str, package: str, digests: dict[str, str]) -> dict[str, str]:
    """Adds each file that this source imports, directly or not, apart from installed ones."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            names += [base, *(f"{base}{'.' * bool(node.module)}{each.name}" for each in node.names)]
    for name in names:
        with contextlib.suppress(ImportError, ValueError):  # It is a function's name, or optional.
            spec = importlib.util.find_spec(name, package)
            file = spec.origin if spec and spec.origin else ""
            is_own = file.endswith(".py") and not file.startswith(_INSTALLED)
            if spec and is_own and file not in digests:
                text = importlib.util.decode_source(Path(file).read_bytes())
                digests[file] = hashlib.sha256(text.encode()).hexdigest()[:16]
                _own_imports(text, spec.parent or "", digests)
    return digests


def _named(target: str, source: str) -> Any:
    module, _, name = target.rpartition(":")
    return functools.reduce(getattr, name.split("."), _module(module, source))


@functools.cache
def _module(name: str, source: str) -> Any:
    if not source and not name.endswith(".py"):
        return importlib.import_module(name)
    module = types.ModuleType(f"tauloop_own_code_{len(sys.modules)}")
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), module.__dict__)
    return module
