"""Where an adapter samples, and how a host's logits get there."""

import functools
import warnings
from typing import Any


def cuda_number(device: Any, is_wanted: bool) -> int | None:
    """The CUDA device to sample on, for logits on this one. None is the CPU."""
    if not is_wanted or str(device) == "cpu":
        return None
    kind, _, number = str(device).partition(":")
    if kind == "cuda":
        import torch

        return int(number) if number else int(torch.cuda.current_device())
    warn_of_cpu(f"the logits are on {device}, which is no CUDA device")
    return None


def is_on_device(logits: Any) -> bool:
    return hasattr(logits, "cpu") and not getattr(logits, "is_cpu", False)


def rows_on_host(logits: Any, rows: list[int]) -> Any:
    chosen = logits if len(rows) == len(logits) else logits[rows]
    return chosen.cpu() if hasattr(chosen, "cpu") else chosen


@functools.cache  # So that each cause is said once.
def warn_of_cpu(cause: str) -> None:
    warnings.warn(
        f"tauloop samples on the CPU, with the tokens that CUDA should give: {cause}", stacklevel=1
    )
