"""Moves rows between transformers' caches, which hold a whole batch and know no sequences."""

import copy
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from transformers import cache_utils


@dataclass(eq=False)
class Group:
    """Rows that share a cache, and so a forward pass. Shorter rows are padded on the left."""

    cache: Any
    lengths: list[int]
    """Each row's tokens, without padding."""
    width: int
    """The positions that the cache has seen, with padding."""


class Row(NamedTuple):
    group: Group
    number: int

    @property
    def length(self) -> int:
        return self.group.lengths[self.number]


def holds_only_keys_and_values(cache: Any) -> bool:
    """Whether `merge` understands all of a cache. A subclass may hold more, so none counts."""
    names = ("DynamicLayer", "DynamicSlidingWindowLayer", "DummyLayer")
    known = [getattr(cache_utils, name, None) for name in names]
    return type(cache) is cache_utils.DynamicCache and all(
        type(layer) in known for layer in cache.layers
    )


def select(selections: list[list[Row]], device: Any) -> list[Group]:
    """Makes a group of each list of rows, which all come from one group, and uses that one up.

    This asks only what beam search does of a cache, so it suits recurrent states too.
    """
    source = selections[0][0].group
    caches = [*(copy.deepcopy(source.cache) for _ in selections[1:]), source.cache]
    for cache, rows in zip(caches, selections, strict=True):
        numbers = [row.number for row in rows]
        if numbers != list(range(len(source.lengths))):
            cache.reorder_cache(torch.tensor(numbers, device=device))
    return [
        Group(cache, [row.length for row in rows], source.width)
        for cache, rows in zip(caches, selections, strict=True)
    ]


def merge(selections: list[list[Row]]) -> list[Group]:
    """Makes a group of each list of rows, which may come from any groups, and uses those up.

    Each new group is as wide as its longest row, so padding never outlives the row that caused it.
    Keys carry their positions with them, so they may stand in any column.
    """
    sources = {row.group for rows in selections for row in rows}
    groups = []
    for rows in selections:
        cache = copy.copy(rows[0].group.cache)
        cache.layers = [copy.copy(layer) for layer in cache.layers]
        lengths = [row.length for row in rows]
        groups.append(Group(cache, lengths, max(lengths)))
    runs = [_runs(rows) for rows in selections]
    # Each old layer is released as soon as it is copied, so that the cache is never held twice.
    for depth in range(len(groups[0].cache.layers)):
        for group, parts in zip(groups, runs, strict=True):
            layer = group.cache.layers[depth]
            if layer.keys is None or layer.keys.numel() == 0:
                continue  # It has no attention, or it reads another layer's keys.
            olds = [(source.cache.layers[depth], numbers) for source, numbers in parts]
            layer.keys = _stack([old.keys[numbers] for old, numbers in olds], group.width)
            layer.values = _stack([old.values[numbers] for old, numbers in olds], group.width)
            if hasattr(layer, "cumulative_length"):
                # A sliding window keeps only its last columns, and counts those before them.
                layer.cumulative_length = group.width
        for source in sources:
            source.cache.layers[depth] = None
    return groups


def _runs(rows: list[Row]) -> list[tuple[Group, slice]]:
    """Neighbouring rows of one group are a slice, which is read without a temporary copy."""
    runs = []
    for (group, _), run in itertools.groupby(
        enumerate(rows), lambda each: (each[1].group, each[1].number - each[0])
    ):
        numbers = [row.number for _, row in run]
        runs.append((group, slice(numbers[0], numbers[-1] + 1)))
    return runs


def _stack(parts: list[Any], width: int) -> Any:
    """Joins tensors of [rows, heads, columns, features], aligned at their last column."""
    columns = min(width, max(part.shape[-2] for part in parts))
    _, *heads, _, features = parts[0].shape
    stacked = parts[0].new_empty(sum(map(len, parts)), *heads, columns, features)
    for part, target in zip(parts, stacked.split(list(map(len, parts))), strict=True):
        kept = min(columns, part.shape[-2])
        target[..., : columns - kept, :] = 0  # A mask does not hide NaN.
        target[..., columns - kept :, :] = part[..., -kept:, :]
    return stacked
