"""Runs a researcher's own sampler for a study."""

import contextlib
import functools
import importlib
import json
import linecache
import sys
import traceback
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt


class OwnSampler:
    """One run's instance of a class whose call takes (tokens, logits) and returns logits.

    A transformers LogitsProcessor is given tensors with a batch of one, and any other NumPy rows.
    """

    def __init__(self, target: str, source: str, params: str) -> None:
        self._target = target
        module, _, name = target.rpartition(":")
        with self._blamed(ValueError):
            made = functools.reduce(getattr, name.split("."), _module(module, source))
            self._sampler = made(**json.loads(params))
        host = sys.modules.get("transformers")
        self._wants_tensors = host is not None and isinstance(self._sampler, host.LogitsProcessor)

    def __call__(self, tokens: npt.NDArray[np.int32], logits: npt.NDArray[np.float32]) -> None:
        """Rewrites the logits. Both arrays are borrowed, so the sampler gets copies."""
        history, row = tokens.astype(np.int64), logits.copy()
        with self._blamed(RuntimeError):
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

    @contextlib.contextmanager
    def _blamed(self, kind: type[Exception]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [
                each for each in frames if each.filename not in (__file__, contextlib.__file__)
            ]
            where = "".join(traceback.format_list(theirs[-3:])).rstrip()
            raise kind(f"the sampler {self._target} failed: {error!r}\n{where}".rstrip()) from None


@functools.cache
def _module(name: str, source: str) -> Any:
    if not source and not name.endswith(".py"):
        return importlib.import_module(name)
    module = types.ModuleType(f"tauloop_own_sampler_{len(sys.modules)}")
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), module.__dict__)
    return module
