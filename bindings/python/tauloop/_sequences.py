"""What the adapters share: sequences that are kept in step with a host's.

An adapter draws and accepts each token itself, and hands the host a row in which nothing else is
allowed. The host can still drop that token or force another, and `follow` then puts things right.
"""

import contextlib
import functools
import math
import warnings
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import BatchSampler, Config, RowError, Sampler, State, Step
from ._core import _Vocabulary


@dataclass
class Sequence:
    config: Config
    tokens: list[int]
    """The prompt and all that has followed it."""

    earlier: deque[State] = field(default_factory=lambda: deque(maxlen=64))
    """The state before each of the last tokens."""

    device: str = "cpu"
    saved: bytes | None = None
    """Its state, while it is in no slot."""
    should_stop: bool = False
    """The loop guard asked for a stop at its last token."""
    end_tokens: list[int] = field(default_factory=list)
    """Those at which the host ends a text."""


class Sequences:
    def __init__(
        self, vocab_size: int, slots: int, device: Any, vocabulary: _Vocabulary | None
    ) -> None:
        self._vocab_size = vocab_size
        self._vocabulary = vocabulary
        self._host_device = str(device)
        # One thread, since a host's own threads are busy or spinning on the other cores.
        make = functools.partial(BatchSampler, vocab_size, slots, threads=1, vocabulary=vocabulary)
        self._batches = {"cpu": make()}  # In the order in which they are tried.
        if self._host_device.startswith("cuda"):
            try:
                self._batches = {self._host_device: make(device=device), **self._batches}
            except (RuntimeError, ValueError) as error:
                _warn_of_cpu(str(error))
        self.by_slot: dict[int, Sequence] = {}

    def start(
        self,
        slot: int,
        config: Config,
        prompt: list[int],
        seed: int,
        stream: int,
        end_tokens: Iterable[int] = (),
    ) -> None:
        self.take(slot)
        sequence = Sequence(config, list(prompt), end_tokens=self._real(list(end_tokens)))
        self._join(slot, sequence, seed=seed, stream=stream, prompt=self._real(prompt))

    def take(self, slot: int) -> Sequence | None:
        """Empties a slot. `put` can go on with its sequence in any other."""
        sequence = self.by_slot.pop(slot, None)
        if sequence is not None:
            sequence.saved = self._batches[sequence.device].save(slot)
            self._batches[sequence.device].leave(slot)
        return sequence

    def put(self, slot: int, sequence: Sequence) -> None:
        self.take(slot)
        self._join(slot, sequence, saved=sequence.saved)

    def state(self, slot: int) -> State:
        return self._batches[self.by_slot[slot].device].state(slot)

    def endings(self, logits: Any, slots: dict[int, int]) -> dict[int, int]:
        """An end token for each row that should stop. One that the host has masked is not used."""
        found: dict[int, int] = {}
        for row, slot in slots.items():
            sequence = self.by_slot[slot]
            for token in sequence.end_tokens if sequence.should_stop else []:
                if logits[row][token] > -math.inf:
                    found.setdefault(row, token)
        return found

    def draw(self, logits: Any, slots: dict[int, int]) -> dict[int, Step]:
        """Takes a step for each row that `slots` maps to a slot, and gives the rows' steps."""
        steps: dict[int, Step] = {}
        before = {slot: self.state(slot) for slot in slots.values()}
        for device in self._batches:
            rows = [row for row, slot in slots.items() if self.by_slot[slot].device == device]
            if not rows:
                continue
            if device == self._host_device and len(logits) <= len(self.by_slot):
                own = set(rows)
                wanted = [slots[row] if row in own else -1 for row in range(len(logits))]
                drawn = self._batches[device].sample(logits, wanted)
                steps |= {row: drawn[row] for row in rows}
            else:
                chosen = logits[rows] if device == self._host_device else logits[rows].cpu()
                drawn = self._batches[device].sample(chosen, [slots[row] for row in rows])
                steps |= dict(zip(rows, drawn, strict=True))
        for row, step in steps.items():
            if step.status == "ok":
                self.by_slot[slots[row]].tokens.append(step.token)
                self.by_slot[slots[row]].earlier.append(before[slots[row]])
                self.by_slot[slots[row]].should_stop = step.should_stop
        return steps

    def follow(self, slot: int, tokens: list[int], row: Any = None) -> Step | None:
        """Makes a sequence the host's `tokens`, which share all but its last few.

        If they differ in the last alone and `row` holds that step's logits, the host's token is
        accepted in place of ours. Otherwise what the host put in counts as prompt.
        """
        ours = self.by_slot[slot]
        dropped = len(ours.tokens) - len(tokens)
        if ours.tokens != tokens:
            ours.should_stop = False
        # The usual case under speculation needs no copy of the sequence.
        if 0 < dropped <= len(ours.earlier) and ours.tokens[: len(tokens)] == tokens:
            states = [ours.earlier.pop() for _ in range(dropped)]
            self._batches[ours.device].roll_back(slot, states[-1])
            del ours.tokens[len(tokens) :]
            return None

        sequence = self.take(slot)
        assert sequence is not None and sequence.saved is not None
        sampler = Sampler(sequence.config, self._vocab_size, vocabulary=self._vocabulary)
        sampler.load(sequence.saved)
        while sequence.earlier and sequence.tokens != tokens[: len(sequence.tokens)]:
            sampler.roll_back(sequence.earlier.pop())
            sequence.tokens.pop()
        if sequence.tokens != tokens[: len(sequence.tokens)]:
            sampler.reset(seed=sampler.state.seed)
            sequence.tokens = []
        step, rest = None, tokens[len(sequence.tokens) :]
        if row is not None and len(rest) == 1:
            before = sampler.state
            sampler.prepare(row)
            with contextlib.suppress(RowError):  # The host forced a token that it had masked.
                step, rest = sampler.accept(rest[0]), []
                sequence.earlier.append(before)
                sequence.should_stop = step.should_stop
        if rest:
            sampler.add_prompt(self._real(rest))
            sequence.earlier.clear()
        sequence.tokens, sequence.saved = list(tokens), sampler.save()
        self.put(slot, sequence)
        return step

    def _real(self, tokens: list[int]) -> list[int]:
        """Leaves out ids beyond the vocabulary, which stand for images and the like."""
        return [token for token in tokens if 0 <= token < self._vocab_size]

    def _join(self, slot: int, sequence: Sequence, **request: Any) -> None:
        """What CUDA cannot run is sampled on the CPU, with the same tokens."""
        for device, batch in self._batches.items():
            try:
                batch.join(slot, sequence.config, **request)
            except ValueError:
                if device == "cpu":
                    raise
            else:
                sequence.device = device
                self.by_slot[slot] = sequence
                return


@functools.cache  # So that it is said once.
def _warn_of_cpu(cause: str) -> None:
    warnings.warn(
        f"tauloop samples on the CPU, with the same tokens, since it cannot use this GPU: {cause}",
        stacklevel=1,
    )


def require_ok(step: Step, row: int) -> None:
    if step.status != "ok":
        cause = "holds a NaN" if step.status == "nan_logit" else "allows no token"
        raise RowError(f"row {row} of the logits {cause}")
