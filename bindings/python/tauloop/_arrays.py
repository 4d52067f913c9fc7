"""Converts the arrays that the samplers cannot read where they are."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_DLPACK_CUDA = 2


def _is_tensor(array: Any) -> bool:
    return hasattr(array, "detach")


def _is_on_cuda(array: Any) -> bool:
    """PyTorch calls AMD's GPUs "cuda" too, but DLPack does not."""
    return _is_tensor(array) and array.is_cuda and array.__dlpack_device__()[0] == _DLPACK_CUDA


def _dense(tensor: Any, what: str) -> Any:
    import torch

    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise ValueError(
            f"{what} must be a plain tensor, not a {type(tensor).__name__}, which has no memory "
            "of its own. Use full_tensor() on a DTensor, and to_tensor(-inf) on a MaskedTensor"
        )
    if tensor.is_meta or tensor.is_nested or tensor.is_complex():
        raise ValueError(f"{what} cannot be a meta, nested or complex tensor")
    return tensor.detach().to_dense()


def as_logits(array: Any) -> Any:
    if _is_tensor(array):
        array = _dense(array, "the logits")
        if _is_on_cuda(array):
            return array.float().contiguous()
        array = array.cpu()
        array = (array if array.element_size() == 8 else array.float()).numpy(force=True)
    array = np.asarray(array)
    if array.dtype.kind not in "fiu" and array.dtype.name != "bfloat16":
        raise ValueError(f"the logits must be numbers, not {array.dtype}")
    with np.errstate(all="ignore"):
        narrow = array.astype(np.float32, order="C")
    # A finite logit stays finite: at infinity it would mask, or be masked.
    if array.itemsize > 4 and (overflowed := np.isinf(narrow)).any():
        overflowed &= np.isfinite(array)
        narrow[overflowed] = np.copysign(np.finfo(np.float32).max, narrow[overflowed])
    return narrow


def as_masks(array: Any, vocab_size: int) -> Any:
    host = np.asarray(_dense(array, "the mask").cpu() if _is_tensor(array) else array)
    if host.dtype == bool:
        length = host.shape[-1] if host.ndim else 1
        if length < vocab_size:
            raise ValueError(f"the mask has {length} entries a row, for {vocab_size} tokens")
        padding = [(0, 0)] * (host.ndim - 1) + [(0, -length % 32)]
        packed = np.packbits(np.pad(host, padding), axis=-1, bitorder="little")
        words = np.ascontiguousarray(packed).view(np.int32)
    elif host.dtype.kind in "iu" and host.dtype.itemsize == 4:
        words = host.astype(np.int32, order="C")
    else:
        raise ValueError(f"a mask must be booleans or a bitmask of 32-bit words, not {host.dtype}")
    return _beside(array, words)


def as_list(tokens: Any) -> list[Any]:
    return list(tokens.tolist() if hasattr(tokens, "tolist") else tokens)


def as_tokens(tokens: Any, logits: Any, rows: int) -> Any:
    ids = np.asarray(as_list(tokens))
    if ids.shape != (rows,) or ids.dtype.kind not in "iu":
        raise ValueError("tokens must have an id for each row of logits")
    # An id that is out of range must stay so, for its row to get the status "bad_token".
    return _beside(logits, np.where((ids < 0) | (ids >= 2**31), 2**31 - 1, ids).astype(np.int32))


def as_vocabulary(texts: Any) -> list[bytes]:
    if isinstance(texts, set | frozenset):
        raise ValueError("the vocabulary must be in the order of its ids, and a set has no order")
    if isinstance(texts, Mapping):
        by_id = dict(texts)
        if all(isinstance(key, str | bytes) for key in texts):
            by_id = {token: text for text, token in texts.items()}
        if not all(0 <= token < 1_000_000 for token in by_id):
            raise ValueError("the vocabulary's ids must be from 0 to 999999")
        texts = [by_id.get(token, b"") for token in range(max(by_id, default=-1) + 1)]
    texts = list(texts)
    if not all(isinstance(text, Iterable) for text in texts):
        raise ValueError("the vocabulary must hold each token's text, as str or bytes")
    return [text.encode() if isinstance(text, str) else bytes(text) for text in texts]


def rows_of_nan(logits: Any, rows: int, columns: int) -> Any:
    """A float32 array, which is a tensor if the logits are one."""
    if not _is_tensor(logits):
        return np.full((rows, columns), np.nan, np.float32)
    import torch

    device = logits.device if _is_on_cuda(logits) else "cpu"
    return torch.full((rows, columns), torch.nan, dtype=torch.float32, device=device)


def _beside(array: Any, words: Any) -> Any:
    """Moves 32-bit words to the CUDA device of `array`, if it is on one."""
    if not _is_on_cuda(array):
        return words
    import torch

    return torch.from_numpy(words).to(array.device)
