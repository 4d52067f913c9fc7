import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, overload

import numpy as np
import numpy.typing as npt

# A NumPy array or a PyTorch tensor. Contiguous float32, float16 and bfloat16 rows are read where
# they are; anything else is converted.
_Logits: TypeAlias = Any

# A boolean for each token, or xgrammar's bitmask of 32-bit words.
_Mask: TypeAlias = Any

# A Config, a dict of its keys, a preset's name or a file.
_ConfigLike: TypeAlias = Config | Mapping[str, Any] | str | os.PathLike[str]

# Each token's text in the order of the ids, or a map from text to id or from id to text.
_Texts: TypeAlias = Iterable[bytes | str] | Mapping[Any, Any] | _Vocabulary

__version__: str

class _Vocabulary:
    """Lets many samplers share the texts, and what was looked up in them."""

    def __init__(self, texts: _Texts, /) -> None: ...

class RowError(ValueError):
    """A row that cannot be sampled, or a token that cannot be accepted. Nothing has moved."""

class Step:
    """What is known about one token. Surprise and mu are in bits."""

    @property
    def token(self) -> int: ...
    @property
    def kept(self) -> int: ...
    @property
    def surprise_bits(self) -> float: ...
    @property
    def sampled_surprise_bits(self) -> float: ...
    @property
    def mu(self) -> float | None: ...
    @property
    def temperature(self) -> float | None: ...
    @property
    def unreachable(self) -> bool: ...
    @property
    def tau(self) -> float | None:
        """This step's target, under a schedule, sections or `tau: auto`."""
    @property
    def looping(self) -> bool:
        """The loop guard's alarm was up when this step was taken."""
    @property
    def should_stop(self) -> bool:
        """And its action is `stop`: end the sequence with this token."""
    @property
    def logprobs(self) -> list[tuple[int, float]]:
        """The likeliest tokens and their log-probabilities in nats, if `join` asked for them."""
    @property
    def status(
        self,
    ) -> Literal["ok", "idle", "nan_logit", "no_allowed_token", "bad_token", "full", "failed"]:
        """Only a batch gives any but "ok", and the token is then -1."""

class State:
    """All that accepting a token moves, apart from the history."""

    @property
    def seed(self) -> int: ...
    @property
    def stream(self) -> int: ...
    @property
    def step(self) -> int: ...
    @property
    def tau(self) -> float: ...
    @property
    def mu(self) -> float: ...

class Config:
    @overload
    def __init__(self, own_json: str, /) -> None: ...
    @overload
    def __init__(self, source: bytes, is_name: bool, overrides: list[str], /) -> None: ...
    @staticmethod
    def presets() -> list[str]: ...
    @staticmethod
    def _preset(name: str, /) -> str: ...
    @property
    def seed(self) -> int | None: ...
    def _warnings(self) -> list[str]: ...
    def to_json(self) -> str:
        """Every key, with its default filled in."""
    def explain(self) -> str:
        """The chain that will really run."""

class Sampler:
    """Samples one sequence. One thread at a time may use it; it copies and pickles."""

    def __init__(
        self,
        config: _ConfigLike,
        vocab_size: int,
        *,
        seed: int | None = None,
        stream: int = 0,
        vocabulary: _Texts | None = None,
    ) -> None:
        """`vocabulary` gives each token's text, and is read only if the config names one by it."""
    def sample(self, logits: _Logits, mask: _Mask | None = None) -> Step:
        """Draws a token and accepts it."""
    def sample_token(self, logits: _Logits, mask: _Mask | None = None) -> int:
        """The same token, without the cost of statistics that the chain does not need."""
    def prepare(self, logits: _Logits, mask: _Mask | None = None) -> None:
        """Runs the chain on a copy of the row, and moves nothing."""
    def draw(self, random_bits: int | None = None) -> int: ...
    def probabilities(self) -> npt.NDArray[np.float64]: ...
    def entropy_bits(self) -> float: ...
    def top_logprobs(
        self, count: int, distribution: Literal["model", "sampled"] = "model"
    ) -> list[tuple[int, float]]: ...
    def accept(self, token: int) -> Step:
        """Ends the prepared step with any allowed token."""
    def verify(
        self, draft: Iterable[int], logits: _Logits, mask: _Mask | None = None
    ) -> list[Step]:
        """Samples the rows, one more than the draft has tokens, until a token differs from it."""
    def add_prompt(self, tokens: Iterable[int]) -> None: ...
    def reset(self, *, seed: int | None = None, stream: int | None = None) -> None: ...
    def set_tau(self, tau: float, *, restart: bool = False) -> None:
        """With `restart`, mu starts as in a new sequence with that tau, so it acts at once."""
    def roll_back(self, state: State) -> None: ...
    def fork(self, stream: int) -> Sampler: ...
    def save(self) -> bytes: ...
    def load(self, saved: bytes) -> None: ...
    @property
    def state(self) -> State: ...
    @property
    def vocab_size(self) -> int: ...

class BatchSampler:
    """Samples many sequences, each with its own config. One thread at a time may use it."""

    def __init__(
        self,
        vocab_size: int,
        slots: int = 64,
        *,
        device: object = "cpu",
        threads: int = 0,
        vocabulary: _Texts | None = None,
        max_logprobs: int = 20,
    ) -> None: ...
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
        """Each of its steps then has that many `logprobs`, which is at most `max_logprobs`."""
    def leave(self, slot: int) -> None: ...
    def swap(self, slot: int, other_slot: int) -> None: ...
    def sample(
        self,
        logits: _Logits,
        slots: Iterable[int] | None = None,
        mask: _Mask | None = None,
        *,
        commit: bool | Iterable[bool] = True,
    ) -> list[Step]:
        """Row i belongs to slots[i], by default to slot i, and to none if that is -1.

        A row that does not commit reports its token, but its sequence does not move.
        """
    def filter(
        self, logits: _Logits, slots: Iterable[int] | None = None, mask: _Mask | None = None
    ) -> _Logits:
        """New float32 rows whose softmax is the sampled distribution. Nothing moves.

        They are a tensor if the logits are one. A row that is idle or cannot be sampled is NaN.
        """
    def accept(
        self,
        logits: _Logits,
        tokens: Iterable[int],
        slots: Iterable[int] | None = None,
        mask: _Mask | None = None,
    ) -> list[Step]:
        """As `sample`, with your token for each row. `logits` are the model's, and not filtered."""
    def state(self, slot: int) -> State: ...
    def save(self, slot: int) -> bytes: ...
    def roll_back(self, slot: int, state: State) -> None: ...
    def set_tau(self, slot: int, tau: float, *, restart: bool = False) -> None: ...
