"""Gives vLLM's "processed" log-probabilities from the distribution that tauloop drew from.

vLLM takes those from the logits that it sampled, in which our token is certain. So the function
that reads them is wrapped, and our distribution is put in just before.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

_READERS = (
    "vllm.v1.worker.gpu.sample.sampler",
    "vllm.v1.worker.gpu.spec_decode.rejection_sampler",
    "vllm.v1.worker.cpu.sampler",
)

pending: dict[int, Any] = {}
"""By row, the logits of this step's distributions."""


@functools.cache
def install() -> None:
    """The worker has imported its sampler by the time that it makes a logits processor."""
    for module in filter(None, map(sys.modules.get, _READERS)):
        module.compute_topk_scores = functools.partial(_scores, module.compute_topk_scores)  # type: ignore[attr-defined]


def _scores(compute: Callable[..., Any], logits: torch.Tensor, *more: Any, **options: Any) -> Any:
    if pending:
        logits[list(pending)] = -torch.inf
    for row, values in pending.items():
        logits[row, : len(values)] = torch.from_numpy(values)
    pending.clear()
    return compute(logits, *more, **options)
