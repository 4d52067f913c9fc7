"""Keeps many sequences in one llama.cpp context.

Each sequence has a *slot*: a llama.cpp sequence id, with a KV cache of its own. llama.cpp's other
layout, `kv_unified`, makes every token attend over the cells of all sequences and mask most of
them, so a step's cost grows with the square of the batch. The price of separate caches is that one
pass over the weights serves only consecutive slots. So when a sequence leaves a gap, another is
moved into it: that copies one cache once, where the gap would cost a pass at every step.
"""

import collections
import ctypes
import math
from typing import Any

import llama_cpp
import numpy as np

from ._backend import Feed, Logits, split_rows

_TOKENS_PER_CALL = 2048
_TOKENS_PER_PASS = 512
_CAPACITY_STEP = 256  # Recent versions of llama.cpp round each cache up to this anyway.
_GGML_LOG_LEVEL_ERROR = 4

_errors: collections.deque[str] = collections.deque(maxlen=4)


def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == _GGML_LOG_LEVEL_ERROR:
        _errors.append(text.decode(errors="replace").strip())


_log_callback = llama_cpp.llama_log_callback(_keep_errors)


def capture_log() -> None:
    """Keeps llama.cpp's log from stderr, where llama-cpp-python prints it even if not verbose."""
    _errors.clear()
    llama_cpp.llama_log_set(_log_callback, ctypes.c_void_p())


def logged_errors() -> str:
    """Takes the latest errors from the log, which is where llama.cpp says why a call failed."""
    text = "; ".join(_errors)
    _errors.clear()
    return text


class Context:
    """The sequences of `Backend`, whose methods these are. Its owner must call `free`."""

    def __init__(self, model: Any, sequences: int, capacity: int, threads: int) -> None:
        # Two sequences can only change places through a free slot.
        slots = min(sequences + (sequences > 2), llama_cpp.llama_max_parallel_sequences())
        self._room = sequences
        self._capacity = math.ceil(capacity / _CAPACITY_STEP) * _CAPACITY_STEP
        wanted = llama_cpp.llama_context_default_params()
        wanted.n_seq_max = slots
        wanted.n_ctx = slots * self._capacity
        wanted.kv_unified = False
        # llama.cpp aborts on a call with more tokens than its context has.
        wanted.n_batch = self._tokens_per_call = min(_TOKENS_PER_CALL, wanted.n_ctx)
        wanted.n_ubatch = _TOKENS_PER_PASS
        wanted.n_threads = wanted.n_threads_batch = threads
        self._context = llama_cpp.llama_init_from_model(model, wanted)
        if not self._context:
            raise RuntimeError(
                f"llama.cpp has no room for {sequences} sequences of {capacity} tokens; "
                f"lower batch_size ({logged_errors()})"
            )
        self._memory = llama_cpp.llama_get_memory(self._context)
        self._batch = llama_cpp.llama_batch_init(self._tokens_per_call, 0, 1)
        self._slot_count = slots
        self._lengths: dict[int, int] = {}
        self._slots: dict[int, int] = {}  # A sequence gets its slot with its first tokens.

    def free(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)

    def holds(self, sequences: int, capacity: int) -> bool:
        return sequences <= self._room and capacity <= self._capacity

    def open(self, sequence: int, source: int) -> None:
        if len(self._lengths) == self._room:
            raise RuntimeError(f"room was reserved for only {self._room} sequences")
        self._lengths[sequence] = 0 if source < 0 else self._lengths[source]
        if source in self._slots:
            slot = self._slots[sequence] = self._free_slots()[0]
            llama_cpp.llama_memory_seq_cp(self._memory, self._slots[source], slot, -1, -1)

    def close(self, sequence: int) -> None:
        del self._lengths[sequence]
        if sequence in self._slots:
            llama_cpp.llama_memory_seq_rm(self._memory, self._slots.pop(sequence), -1, -1)

    def forward(self, feeds: list[Feed], out: Logits) -> None:
        rows = split_rows(feeds, out)
        tokens = {sequence: fed for sequence, fed, _ in feeds}
        # A pass takes equally many tokens from each of its sequences. With the longest prompts
        # first, those that have tokens left are still consecutive.
        new = sorted(
            tokens.keys() - self._slots.keys(), key=lambda each: (-len(tokens[each]), each)
        )
        self._slots.update(zip(new, self._free_slots(), strict=False))
        if not new:
            self._make_consecutive(set(tokens))
        for run in self._runs(tokens):
            entries: list[tuple[int, int, Logits | None]] = []
            for sequence in run:
                unwanted = [None] * (len(tokens[sequence]) - len(rows[sequence]))
                for token, row in zip(tokens[sequence], [*unwanted, *rows[sequence]], strict=True):
                    entries.append((sequence, token, row))
            for first in range(0, len(entries), self._tokens_per_call):
                self._decode(entries[first : first + self._tokens_per_call])

    def _free_slots(self) -> list[int]:
        return sorted(set(range(self._slot_count)) - set(self._slots.values()))

    def _make_consecutive(self, fed: set[int]) -> None:
        """Moves these sequences to the range of slots that takes the fewest copies to fill."""
        # A free slot takes one copy to fill. One that an idle sequence must first leave takes two.
        copies = np.ones(self._slot_count, int)
        for sequence, slot in self._slots.items():
            copies[slot] = 0 if sequence in fed else 2
        first = int(np.convolve(copies, np.ones(len(fed), int), "valid").argmin())
        wanted = range(first, first + len(fed))
        outside = [sequence for sequence in sorted(fed) if self._slots[sequence] not in wanted]
        owners = {slot: sequence for sequence, slot in self._slots.items()}
        # Free slots are filled first, so that idle sequences find room outside that range.
        targets = sorted((slot for slot in wanted if copies[slot]), key=lambda slot: copies[slot])
        for sequence, slot in zip(outside, targets, strict=True):
            if slot in owners:
                if not (free := self._free_slots()):
                    return  # All of llama.cpp's ids are taken. The gap only costs time.
                self._move(owners[slot], free[0])
            self._move(sequence, slot)

    def _move(self, sequence: int, slot: int) -> None:
        llama_cpp.llama_memory_seq_cp(self._memory, self._slots[sequence], slot, -1, -1)
        llama_cpp.llama_memory_seq_rm(self._memory, self._slots[sequence], -1, -1)
        self._slots[sequence] = slot

    def _runs(self, tokens: dict[int, list[int]]) -> list[list[int]]:
        """Divides sequences into runs of consecutive slots, in which no feed exceeds the last.

        llama.cpp would do so itself, except that older versions forget to for hybrid models.
        """
        runs: list[list[int]] = []
        next_slot = longest = -1
        for sequence in sorted(tokens, key=self._slots.__getitem__):
            if self._slots[sequence] != next_slot or len(tokens[sequence]) > longest:
                runs.append([])
            runs[-1].append(sequence)
            next_slot, longest = self._slots[sequence] + 1, len(tokens[sequence])
        return runs

    def _decode(self, entries: list[tuple[int, int, Logits | None]]) -> None:
        """Each entry is a sequence, its next token, and the row for its logits or None."""
        batch = self._batch
        batch.n_tokens = len(entries)
        for place, (sequence, token, row) in enumerate(entries):
            batch.token[place], batch.pos[place] = token, self._lengths[sequence]
            batch.n_seq_id[place], batch.seq_id[place][0] = 1, self._slots[sequence]
            batch.logits[place] = row is not None
            self._lengths[sequence] += 1
        if status := llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode failed with status {status} ({logged_errors()})")
        for place, (_, _, row) in enumerate(entries):
            if row is not None:
                logits = llama_cpp.llama_get_logits_ith(self._context, place)
                row[:] = np.ctypeslib.as_array(logits, row.shape)
