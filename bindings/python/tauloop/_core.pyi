# The types and the documentation of the native module. docs/python.md is made from this file.
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, overload

import numpy as np
import numpy.typing as npt

_Logits: TypeAlias = Any
"""A NumPy array or a PyTorch tensor: one row for a `Sampler`, and one row for each sequence for a
`BatchSampler`. A row may be longer than the vocabulary. Contiguous float32, float16 and bfloat16
rows are read in place, and anything else is converted."""

_Mask: TypeAlias = Any
"""Which tokens are allowed: a boolean for each token, or a bitmask of 32-bit words, as the
grammar libraries xgrammar and llguidance write it."""

_ConfigLike: TypeAlias = Config | Mapping[str, Any] | str | os.PathLike[str]
"""A `Config`, a dict of its keys, a preset's name or a file's path."""

_Texts: TypeAlias = Iterable[bytes | str] | Mapping[Any, Any] | _Vocabulary
"""Each token's text in the order of the ids, or a map from text to id or from id to text. Give the
real text, such as `" the"`, and not a tokenizer's own spelling of it, such as `"Ġthe"`."""

__version__: str

class _Vocabulary:
    """Lets many samplers share the texts, and what was looked up in them."""

    def __init__(self, texts: _Texts, may_fail: bool = False) -> None: ...

_FORCING_LOGIT: float

class _Sequences:
    """An adapter's sequences, kept in step with its host's. See src/hosted/sequences.cpp."""

    def __init__(
        self,
        vocab_size: int,
        slots: int,
        vocabulary: _Vocabulary | None,
        cuda: int | None = None,
        most_departed: int = 0,
    ) -> None: ...
    def start(
        self,
        slot: int,
        config: Config,
        prompt: Iterable[int],
        seed: int,
        stream: int = 0,
        ends: Iterable[int] = (),
        reports_distribution: bool = False,
    ) -> None: ...
    def resume(self, slot: int, config: Config, tokens: list[int], seed: int, /) -> bool: ...
    def leave(self, slot: int, /) -> None: ...
    def tokens(self, slot: int, /) -> list[int]: ...
    def is_on_cuda(self, slot: int, /) -> bool: ...
    def follow(self, slot: int, length: int, last: int, row: Any) -> Step | None: ...
    def overruled(self, last: list[int], live: list[bool], /) -> list[int]: ...
    def choose_for_rows(self, logits: Any, live: list[bool], steps: list[list[Step]], /) -> Any: ...
    def choose_for_layout(self, logits: Any, layout: Any, /) -> tuple[Any, Any, dict[int, Any]]: ...

class _Guard:
    """The loop guard for a host that samples by itself. See src/hosted/guards.cpp."""

    was_suspected: bool
    has_looped: bool
    is_in_loop: bool

    def __init__(self, config: Config, prompt: Iterable[int], vocabulary: _Vocabulary) -> None: ...
    def add(self, tokens: list[int], /) -> bool: ...

class _Guards:
    has_suspicion: bool

    def __init__(self, slots: int, vocabulary: _Vocabulary) -> None: ...
    def start(
        self, slot: int, config: Config, prompt: list[int], generated: list[int], ends: list[int], /
    ) -> None: ...
    def leave(self, slot: int, /) -> None: ...
    def read(self, layout: Any, /) -> tuple[Any, Any, Any] | None: ...

class Config:
    @overload
    def __init__(self, own_json: str, /) -> None: ...
    @overload
    def __init__(self, source: bytes, is_name: bool, overrides: list[str], /) -> None: ...
    @staticmethod
    def _keys_in(yaml: str, /) -> dict[str, list[str]]: ...
    @staticmethod
    def presets() -> list[str]:
        """The names of the presets."""
    @staticmethod
    def _preset(name: str, /) -> str: ...
    @staticmethod
    def _json_of_saved(saved: bytes, /) -> str: ...
    @staticmethod
    def _maps_tokens(key: str, /) -> bool: ...
    @property
    def seed(self) -> int | None:
        """The config's seed, if it has one."""
    def _warnings(self) -> list[str]: ...
    def to_json(self) -> str:
        """Every key, with its default filled in, as JSON text."""
    def explain(self) -> str:
        """The stages that will run, in order, as text for people to read."""

class Sampler:
    """Samples one sequence. It can be copied and pickled, and one thread at a time may use it."""

    def __init__(
        self,
        config: _ConfigLike,
        vocab_size: int,
        *,
        seed: int | None = None,
        stream: int = 0,
        vocabulary: _Texts | None = None,
    ) -> None:
        """`seed` overrides the config's; with neither, a random one is chosen.

        Each `stream` of a seed has independent random numbers. `vocabulary` is needed if the
        config names a token by its text. The loop guard runs without it, but then lets a loop go on
        for thousands of tokens, since it cannot tell a sentence from a grid.
        """
    def add_prompt(self, tokens: Iterable[int]) -> None:
        """Tells the sampler of tokens that it did not generate.

        The penalties, DRY, `keep_quotes` and sections read them. They do not move mu.
        """
    def sample(self, logits: _Logits, mask: _Mask | None = None) -> Step:
        """Draws a token and adds it to the sequence: `prepare`, `draw` and `accept` in one."""
    def sample_token(self, logits: _Logits, mask: _Mask | None = None) -> int:
        """Does what `sample` does, but returns only the token's id, which is faster."""
    def prepare(self, logits: _Logits, mask: _Mask | None = None) -> None:
        """Applies the config to a copy of the row, for the next five methods.

        The sequence does not change until you call `accept`.
        """
    def draw(self, random_bits: int | None = None) -> int:
        """Draws a token from the prepared row.

        It gives the same token until you `accept` one. For another, pass 64 `random_bits`.
        """
    def probabilities(self) -> npt.NDArray[np.float64]:
        """Each token's probability of being drawn from the prepared row."""
    def entropy_bits(self) -> float:
        """The entropy of those probabilities."""
    def top_logprobs(
        self, count: int, distribution: Literal["model", "sampled"] = "model"
    ) -> list[tuple[int, float]]:
        """The prepared row's likeliest tokens, each with its log-probability in nats.

        `"model"` gives the model's own probabilities, and `"sampled"` those of being drawn.
        """
    def accept(self, token: int) -> Step:
        """Adds a token to the sequence, and updates the controller.

        It may be any token that the prepared row's mask allows, even one that a filter dropped.
        """
    def verify(
        self, draft: Iterable[int], logits: _Logits, mask: _Mask | None = None
    ) -> list[Step]:
        """Checks a draft, for speculative decoding.

        Row i of `logits` follows the draft's first i tokens, so there is one more row than tokens.
        The rows are sampled in turn, up to and including the first token that differs from the
        draft's. The steps are exactly those that `sample` would give.
        """
    def reset(self, *, seed: int | None = None, stream: int | None = None) -> None:
        """Starts a new sequence, with the config's tau.

        Without `seed`, it uses the config's or else a new random one, and not the one that was
        given to the constructor. Without `stream`, the stream stays.
        """
    def set_tau(self, tau: float, *, restart: bool = False) -> None:
        """Changes the controller's target.

        With `restart`, mu starts as in a new sequence with that tau, so the change acts at once.
        """
    def roll_back(self, state: State) -> None:
        """Returns to an earlier `state` of this sequence, and forgets the tokens since."""
    def rewind(self, count: int) -> None:
        """Takes back the last `count` generated tokens, as `step.rewind` has asked, or fewer.

        mu goes back with them. The loop guard remembers them, and keeps the text away from them.
        """
    def fork(self, stream: int) -> Sampler:
        """A copy that goes on from here with the random numbers of another stream."""
    def save(self) -> bytes:
        """The sequence as bytes, which every later release can load."""
    def load(self, saved: bytes) -> None:
        """Continues a saved sequence. Damaged bytes, or those of another config, are refused."""
    @property
    def state(self) -> State:
        """Where the sequence is now. Keep it to `roll_back` to."""
    @property
    def vocab_size(self) -> int:
        """The number of tokens in the vocabulary."""

class BatchSampler:
    """Samples many sequences at once, each with its own config, in a numbered slot.

    A sequence gets the same tokens as from a `Sampler`. One thread at a time may use a batch.
    """

    def __init__(
        self,
        vocab_size: int,
        slots: int = 64,
        *,
        device: object = "cpu",
        threads: int = 0,
        vocabulary: _Texts | None = None,
        max_logprobs: int = 20,
    ) -> None:
        """`device` may be `"cuda"`. On the CPU, 0 `threads` means one for each core."""
    def join(
        self,
        slot: int,
        config: _ConfigLike,
        *,
        seed: int | None = None,
        stream: int = 0,
        prompt: Iterable[int] = (),
        saved: bytes | None = None,
        logprobs: int = 0,
        logprobs_of: Literal["model", "sampled"] = "model",
    ) -> None:
        """Starts a sequence in a slot, or continues one that was `saved`.

        Each of its steps will list the `logprobs` likeliest tokens, up to `max_logprobs`.
        """
    def leave(self, slot: int) -> None:
        """Ends a slot's sequence, and frees the slot."""
    def swap(self, slot: int, other_slot: int) -> None:
        """Exchanges the sequences of two slots."""
    def sample(
        self,
        logits: _Logits,
        slots: Iterable[int] | None = None,
        mask: _Mask | None = None,
        *,
        commit: bool | Iterable[bool] = True,
    ) -> list[Step]:
        """Draws a token for each row, and adds it to that row's sequence.

        Row i belongs to `slots[i]`, or by default to slot i. A slot of -1 skips the row, and one
        with no sequence raises ValueError. A row that cannot be sampled gets a `status` that says
        why, and the others go on. Where `commit` is false, the token is reported but not added.
        """
    def filter(
        self, logits: _Logits, slots: Iterable[int] | None = None, mask: _Mask | None = None
    ) -> _Logits:
        """New float32 logits for you to draw from, with -inf for the dropped tokens.

        No sequence changes. The result is a tensor if `logits` is one. A row that is skipped, or
        cannot be sampled, is NaN.
        """
    def accept(
        self,
        logits: _Logits,
        tokens: Iterable[int],
        slots: Iterable[int] | None = None,
        mask: _Mask | None = None,
    ) -> list[Step]:
        """Adds your token to each row's sequence. Pass the model's logits, not `filter`'s."""
    def state(self, slot: int) -> State:
        """Where a slot's sequence is now. Keep it to `roll_back` to."""
    def save(self, slot: int) -> bytes:
        """A slot's sequence as bytes, for `join` or `Sampler.load`."""
    def roll_back(self, slot: int, state: State) -> None:
        """Returns a slot's sequence to an earlier state, and forgets the tokens since."""
    def rewind(self, slot: int, count: int) -> None:
        """Takes back a slot's last `count` tokens, as `Sampler.rewind` does."""
    def set_tau(self, slot: int, tau: float, *, restart: bool = False) -> None:
        """Changes one sequence's target. With `restart`, mu starts afresh for the new tau."""

class LoopDetector:
    """Reads a text as it grows, and says whether it has fallen into a loop. It needs no model.

    A verdict is `"sound"`, `"suspected"` (it may be a loop, or a table) or `"loop"` (no correct
    text repeats like this).
    """

    def __init__(self, prompt: str | bytes | None = None, *, patience: int = 80) -> None:
        """The text may copy from `prompt`, and repeat what that asks for.

        Every limit grows in proportion to `patience`.
        """
    def feed(self, text: str | bytes) -> Literal["sound", "suspected", "loop"]:
        """Reads more of the text, and returns `verdict`. Bytes are UTF-8, cut anywhere."""
    @property
    def verdict(self) -> Literal["sound", "suspected", "loop"]:
        """The verdict on the text's end. It falls again if the text leaves its loop."""
    @property
    def highest(self) -> Literal["sound", "suspected", "loop"]:
        """The highest verdict so far."""
    @property
    def loop_start(self) -> int | None:
        """Where the repeating began that first earned `highest`, or None if that is `"sound"`.

        It counts characters, even if bytes were fed, and points at the loop's second copy.
        """

class Step:
    """One generated token, and what was measured about it."""

    @property
    def token(self) -> int:
        """The token's id."""
    @property
    def kept(self) -> int:
        """How many tokens were left to draw from."""
    @property
    def surprise_bits(self) -> float:
        """-log2 of the probability that the model gave the token."""
    @property
    def sampled_surprise_bits(self) -> float:
        """-log2 of its probability of being drawn. Infinite if you accepted a dropped token."""
    @property
    def mu(self) -> float | None:
        """The controller's mu, after it has seen this token."""
    @property
    def temperature(self) -> float | None:
        """The temperature that cruise or the thermostat applied at this step."""
    @property
    def unreachable(self) -> bool:
        """Whether the controller is at its limit, and still far from tau."""
    @property
    def tau(self) -> float | None:
        """This step's target, if tau moves or is a band, and the controller is at work."""
    @property
    def suspected(self) -> bool:
        """Whether the loop guard thought that the text before this step may be a loop."""
    @property
    def rewind(self) -> int:
        """If not 0, the loop guard asks to take back this many tokens, this one included.

        Drop them, and call `rewind`. If you do not, the guard steers.
        """
    @property
    def held(self) -> int:
        """How many of the last tokens a stream should not show yet, as a loop may be forming."""
    @property
    def looping(self) -> bool:
        """Whether the loop guard's alarm was up at this step."""
    @property
    def should_stop(self) -> bool:
        """Whether to end the sequence here: the alarm was up, and the guard's action is `stop`."""
    @property
    def logprobs(self) -> list[tuple[int, float]]:
        """The likeliest tokens and their log-probabilities in nats, if `join` asked for them."""
    @property
    def status(
        self,
    ) -> Literal["ok", "idle", "nan_logit", "no_allowed_token", "bad_token", "full", "failed"]:
        """Why a row of a batch got no token; `token` is then -1. A `Sampler` raises instead.

        `"idle"` is a skipped row, and `"bad_token"` a token that `accept` may not take. `"full"`
        is a CUDA sequence that has outgrown its room, and `"failed"` an error in a stage.
        """

class State:
    """A position in a sequence, with the controller's state there. It can be pickled."""

    @property
    def seed(self) -> int:
        """The seed in use, also when it was chosen at random."""
    @property
    def stream(self) -> int:
        """Which of the seed's streams of random numbers is in use."""
    @property
    def step(self) -> int:
        """How many tokens have been generated."""
    @property
    def tau(self) -> float:
        """The controller's target: 0 without one, and a placeholder while it is not at work."""
    @property
    def mu(self) -> float:
        """The controller's mu."""

class RowError(ValueError):
    """A row cannot be sampled, or a token cannot be accepted. The sequence has not changed.

    A row cannot be sampled if it has a NaN, or allows no token. This is a kind of ValueError, which
    is what other bad input raises.
    """
