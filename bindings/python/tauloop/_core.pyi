from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

# A NumPy array or a PyTorch tensor. Contiguous float32, float16 and bfloat16 rows are read where
# they are; anything else is converted.
_Logits: TypeAlias = Any

# A boolean for each token, or xgrammar's bitmask of 32-bit words.
_Mask: TypeAlias = Any

__version__: str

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
    def status(self) -> Literal["ok", "idle", "nan_logit", "no_allowed_token", "full", "failed"]:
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
        config: Config,
        vocab_size: int,
        *,
        seed: int | None = None,
        stream: int = 0,
        vocabulary: Iterable[bytes | str] | None = None,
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
        vocabulary: Iterable[bytes | str] | None = None,
    ) -> None: ...
    def join(
        self,
        slot: int,
        config: Config,
        *,
        seed: int | None = None,
        stream: int = 0,
        prompt: Iterable[int] = (),
        saved: bytes | None = None,
    ) -> None: ...
    def leave(self, slot: int) -> None: ...
    def sample(
        self, logits: _Logits, slots: Iterable[int] | None = None, mask: _Mask | None = None
    ) -> list[Step]:
        """Row i belongs to slots[i], by default to slot i, and to none if that is -1."""
    def state(self, slot: int) -> State: ...
    def save(self, slot: int) -> bytes: ...
    def roll_back(self, slot: int, state: State) -> None: ...
    def set_tau(self, slot: int, tau: float, *, restart: bool = False) -> None: ...
