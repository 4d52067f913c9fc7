"""Converts the arrays that the samplers cannot read where they are."""

from typing import Any

import numpy as np


def _is_tensor(array: Any) -> bool:
    return hasattr(array, "detach")


def as_logits(array: Any) -> Any:
    if _is_tensor(array):
        array = array.detach()
        if array.is_cuda:
            return array.float().contiguous()
        array = array.cpu().double().numpy()
    array = np.asarray(array)
    if array.dtype.kind not in "fiu" and array.dtype.name != "bfloat16":
        raise ValueError(f"the logits must be numbers, not {array.dtype}")
    # A finite logit stays finite: at infinity it would mask, or be masked.
    wide, limit = array.astype(np.float64), np.finfo(np.float32).max
    return np.where(np.isfinite(wide), wide.clip(-limit, limit), wide).astype(np.float32, order="C")


def as_masks(array: Any) -> Any:
    host = np.asarray(array.cpu() if _is_tensor(array) else array)
    if host.dtype == bool:
        padding = [(0, 0)] * (host.ndim - 1) + [(0, -host.shape[-1] % 32)]
        packed = np.packbits(np.pad(host, padding), axis=-1, bitorder="little")
        words = np.ascontiguousarray(packed).view(np.int32)
    elif host.dtype.kind in "iu" and host.dtype.itemsize == 4:
        words = host.astype(np.int32, order="C")
    else:
        raise ValueError(f"a mask must be booleans or a bitmask of 32-bit words, not {host.dtype}")
    if _is_tensor(array) and array.is_cuda:
        return array.int().new_tensor(words)
    return words
