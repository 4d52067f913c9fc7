"""Runs sequences that join and leave on a transformers model, in as few passes as it allows."""

import enum
import inspect
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch

from ._backend import Feed, Logits, split_rows
from ._transformers_cache import Group, Row, merge, select

# Prompts share a pass while their padding is at most this share of their tokens, plus about as
# many tokens as one more pass would cost.
_PADDING_SHARE = 0.25
_PADDING_ALLOWANCE = 64


class Batching(enum.IntEnum):
    """Which sequences can share a forward pass. Each level allows all that those below it do."""

    NONE = 0
    SAME_LENGTH = 1
    """Those that began together with equally many tokens, and so need no padding."""
    SAME_START = 2
    """Those that began together."""
    ANY = 3


@dataclass(frozen=True)
class Abilities:
    cache_key: str
    """The name under which the model takes and returns its cache."""
    batching: Batching
    extends_in_bulk: bool
    """Whether several tokens can follow a cache in one pass. Some recurrent layers start afresh."""
    attends: bool = True
    """Whether it looks back at the padding. One that does not takes no mask after the prompt."""


class Sequences:
    """Implements `open`, `close` and `forward` of `Backend`.

    A sequence points to a row of a group's cache. A copy points to the same row until one of the
    two is fed, and a closed sequence's row stays until its group is next fed. So the cache is
    rearranged at most once a step, however many sequences came and went.
    """

    def __init__(self, model: Any, abilities: Abilities) -> None:
        self._model = model
        self._device = model.device
        self._takes = inspect.signature(model.forward).parameters
        self._abilities = abilities
        self._rows: dict[int, Row | None] = {}  # None for an empty sequence.

    def open(self, sequence: int, source: int) -> None:
        self._rows[sequence] = None if source < 0 else self._rows[source]

    def close(self, sequence: int) -> None:
        del self._rows[sequence]

    def forward(self, feeds: list[Feed], out: Logits) -> None:
        targets = split_rows(feeds, out)
        tokens = {sequence: fed for sequence, fed, _ in feeds}
        with torch.inference_mode():
            for batch in self._batches(tokens):
                group, order = self._gather(batch)
                outputs = max(len(targets[sequence]) for sequence in order)
                logits = self._extend(group, [tokens[sequence] for sequence in order], outputs)
                logits = logits[..., : out.shape[1]].float().cpu().numpy()
                for sequence, rows in zip(order, logits, strict=True):
                    targets[sequence][:] = rows[-len(targets[sequence]) :]

    def _batches(self, tokens: dict[int, list[int]]) -> list[list[int]]:
        """Divides the fed sequences into those that can share a pass."""
        batching = self._abilities.batching
        if batching == Batching.NONE:
            return [[sequence] for sequence in tokens]
        # Padding can only come first, so sequences that have begun must get equally many tokens.
        batches: dict[tuple[Group | None, int], list[int]] = defaultdict(list)
        empty = {}
        for sequence, fed in tokens.items():
            if row := self._rows[sequence]:
                batches[None if batching == Batching.ANY else row.group, len(fed)].append(sequence)
            else:
                empty[sequence] = len(fed)
        return [*batches.values(), *_of_similar_length(empty, batching >= Batching.SAME_START)]

    def _gather(self, batch: list[int]) -> tuple[Group, list[int]]:
        """A group that has a row for each of these sequences and no other, and their order."""
        fed = {sequence: row for sequence in batch if (row := self._rows[sequence])}
        if not fed:
            group = Group(None, [0] * len(batch), 0)
            self._rows |= {sequence: Row(group, number) for number, sequence in enumerate(batch)}
            return group, batch
        sources = list(dict.fromkeys(row.group for row in fed.values()))
        order = sorted(fed, key=lambda each: (sources.index(fed[each].group), fed[each].number))
        wanted = [fed[sequence] for sequence in order]
        idle = {
            sequence: row
            for sequence, row in self._rows.items()
            if row and row.group in sources and sequence not in fed
        }
        first = sources[0]
        if not idle and wanted == [Row(first, number) for number in range(len(first.lengths))]:
            return first, order

        # The sequences that are not fed keep their rows, in smaller groups.
        kept: dict[Group, list[Row]] = defaultdict(list)
        for row in dict.fromkeys(idle.values()):
            kept[row.group].append(row)
        if self._abilities.batching == Batching.ANY:
            group, *others = merge([wanted, *kept.values()])
        else:
            group, *others = select([wanted, *kept.values()], self._device)
        moved = {
            row: Row(other, number)
            for other, rows in zip(others, kept.values(), strict=True)
            for number, row in enumerate(rows)
        }
        self._rows |= {sequence: moved[row] for sequence, row in idle.items()}
        self._rows |= {sequence: Row(group, number) for number, sequence in enumerate(order)}
        return group, order

    def _extend(self, group: Group, tokens: list[list[int]], outputs: int) -> Any:
        """Appends tokens to each row, and returns logits of [rows, outputs, vocabulary]."""
        if group.cache is None or self._abilities.extends_in_bulk:
            return self._run(group, tokens, outputs)
        count, steps = len(tokens[0]), []
        for place in range(count):
            logits = self._run(group, [[fed[place]] for fed in tokens], 1)
            if place >= count - outputs:
                steps.append(logits)
        return torch.cat(steps, 1)

    def _run(self, group: Group, tokens: list[list[int]], outputs: int) -> Any:
        count = max(map(len, tokens))
        ids = torch.tensor([[0] * (count - len(fed)) + fed for fed in tokens], device=self._device)
        group.lengths = [had + len(fed) for had, fed in zip(group.lengths, tokens, strict=True)]
        group.width += count
        columns = torch.arange(group.width, device=self._device)
        padding = group.width - torch.tensor(group.lengths, device=self._device)
        positions = columns - padding[:, None]
        key = self._abilities.cache_key
        sees_padding = self._abilities.attends or group.cache is None
        masked = sees_padding and min(group.lengths) < group.width
        offered = {
            "attention_mask": (positions >= 0).long() if masked else None,
            "position_ids": positions[:, -count:].clamp(min=0),
            "cache_position": columns[-count:],
            "logits_to_keep": outputs,
            key: group.cache,
        }
        taken = {name: value for name, value in offered.items() if name in self._takes}
        result = self._model(input_ids=ids, use_cache=True, **taken)
        group.cache = result[key]
        return result.logits[:, -outputs:]


def _of_similar_length(lengths: dict[int, int], may_pad: bool) -> list[list[int]]:
    """Batches new sequences so that one long prompt does not pad many short ones to its length."""
    batches: list[list[int]] = []
    longest = tokens = padding = 0
    for sequence in sorted(lengths, key=lambda each: -lengths[each]):
        length = lengths[sequence]
        tokens, padding = tokens + length, padding + longest - length
        allowed = _PADDING_SHARE * tokens + _PADDING_ALLOWANCE if may_pad else 0
        if not batches or padding > allowed:
            batches.append([])
            longest, tokens, padding = length, length, 0
        batches[-1].append(sequence)
    return batches
