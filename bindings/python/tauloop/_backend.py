"""What the command asks of a model back end."""

import hashlib
import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt


@dataclass
class Options:
    name: str
    revision: str
    threads: int
    dtype: str
    device: str
    chat: bool


@dataclass
class Info:
    revision: str
    context: int
    end_of_text: list[int]
    weight_bytes: int
    cache_bytes_per_token: int
    options: dict[str, str]


class Backend(ABC):
    """Holds one wave of sequences at a time: they begin together, and can only leave."""

    info: Info
    vocabulary: list[bytes]

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """A special token spelled in the text is that token, and none is added."""

    @abstractmethod
    def as_prompt(self, text: str) -> str:
        """The text, or a user's turn in the chat template if that was asked for."""

    @abstractmethod
    def start(self, prefixes: list[list[int]], owners: list[int], capacity: int) -> None:
        """Begins a wave whose row i has read prefixes[owners[i]]. All are empty, or none is."""

    @abstractmethod
    def advance(
        self, rows: list[int], tokens: list[list[int]], out: npt.NDArray[np.float32]
    ) -> None:
        """Keeps these rows, in this order, and gives each its tokens, of which all have as many.

        `out` is [rows, n, vocabulary], for the logits after each of the last n.
        """


def open_backend(backend: str, options: Options) -> Backend:
    try:
        module = importlib.import_module(f"tauloop._{backend}_backend")
    except ModuleNotFoundError as error:
        raise missing(error, f"the {backend} back end", backend.replace("_", "-")) from None
    model: Backend = module.Model(options)
    model.info.options |= {"backend": backend, "chat": str(options.chat).lower()}
    return model


def missing(error: ModuleNotFoundError, what: str, extra: str) -> ValueError:
    return ValueError(f"{what} needs the package {error.name}: install tauloop's extra [{extra}]")


def digest_of(files: Iterable[Path]) -> str:
    """Stands for the revision of local files. It reads a MiB from each of 16 places in each."""
    digest = hashlib.sha256()
    for path in sorted(files):
        size = path.stat().st_size
        with path.open("rb") as file:
            for place in range(16):
                file.seek(size * place // 16)
                digest.update(file.read(1 << 20))
    return "sha256-" + digest.hexdigest()[:16]
