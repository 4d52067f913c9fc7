"""tauloop inside llama-cpp-python."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from . import Sampler, Step, _vocabulary
from ._config import ConfigLike, as_config
from ._core import _Sequences
from ._llama_cpp_host import Host

__all__ = ["LogitsProcessor"]


class LogitsProcessor:
    """Picks the token for a llama_cpp.Llama, whatever its own samplers then do.

    Each new prompt starts afresh. Pass it as logits_processor, alone or last in a list. The
    request's grammar and logit_bias act before it. The seed is the config's, or else the Llama's.
    """

    def __init__(self, config: ConfigLike, llama: Any) -> None:
        self.seed: int | None = None
        """The seed of the last completion."""

        self.steps: list[Step] = []
        """The `Step` of each token of the last completion."""

        self._config = as_config(config)
        self._size = llama.n_vocab()
        self._host = Host(llama)
        model: Any = getattr(llama, "_model", None)
        self._vocabulary = _vocabulary.lazy(lambda: _vocabulary.of_llama_cpp(model.vocab))
        self._sequences = _Sequences(self._size, 1, self._vocabulary)
        self._row: npt.NDArray[np.float32] | None = None
        self._start([])  # This refuses a bad config before any completion does.

    def __iter__(self) -> Iterator["LogitsProcessor"]:
        """It can stand for a list of one. The host would otherwise sample on without it."""
        yield self

    def reset(self) -> None:
        """Forgets the last text. Completions need no such call.

        With the Llama's `generate` or `sample`, call it if a new prompt is exactly the last one
        with its output, which would otherwise count as the same text going on.
        """
        self._row = None

    def __call__(
        self, input_ids: npt.NDArray[np.intc], scores: npt.NDArray[np.float32]
    ) -> npt.NDArray[np.float32]:
        try:
            return self._choose(input_ids.tolist(), scores)
        except BaseException as error:  # Ctrl-C too, which the host would also swallow.
            if not self._host.generating:
                raise
            self._host.error = error
            return np.zeros(len(scores), np.float32)  # The host's draw from it is thrown away.

    def _choose(
        self, tokens: list[int], scores: npt.NDArray[np.float32]
    ) -> npt.NDArray[np.float32]:
        ours = self._sequences.tokens(0)
        if self._host.is_drafting():
            del tokens[len(ours) :]
        new = self._host.new_completion
        self._host.new_completion = self._host.first_token = False
        if new or self._row is None or tokens[:-1] != ours[:-1]:
            self._start(tokens)
        elif tokens != ours:
            forced = self._sequences.follow(0, len(tokens), tokens[-1], self._row)
            self.steps[-1:] = [forced] if forced else []
        row, self._row = self._host.under_grammar(scores), None
        steps = len(self.steps)
        (token,) = self._sequences.choose_for_rows(row[None], [True], [self.steps])
        if len(self.steps) > steps:
            self._row = row
        chosen = np.full_like(row, -np.inf)
        chosen[token] = 0
        return chosen

    def _start(self, prompt: list[int]) -> None:
        seed = self._host.seed() if self._config.seed is None else None
        self.seed = Sampler(
            self._config, self._size, seed=seed, vocabulary=self._vocabulary
        ).state.seed
        self.steps = []
        llama = self._host.llama
        ends = [llama.token_eos()] if hasattr(llama, "token_eos") else []
        self._sequences.start(0, self._config, prompt, self.seed, 0, ends)
