"""tauloop inside transformers' generate."""

import inspect
import warnings
import weakref
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from . import RowError, Step, _devices, _vocabulary
from ._config import ConfigLike, as_config
from ._core import _Sequences, _Vocabulary

__all__ = ["LogitsProcessor"]

_REFUSED = {"beam_search": "beam search", "assisted_decoding": "assisted decoding"}


class LogitsProcessor(transformers.LogitsProcessor):  # type: ignore[misc]
    """Picks each row's token, whatever generate's own temperature, top_k and do_sample are.

    Pass it last in `logits_processor`. The tokenizer tells it the vocabulary's true size, and each
    token's text, which the loop guard reads. Without a seed in the config, one is drawn from
    PyTorch's generator.

    Each call of `generate` starts afresh, and row i uses random stream i of the seed. With
    `new_streams`, each call uses new streams, so that a seeded config gives a new text each time.

    It samples on the CPU. With `cuda`, a model on a GPU is sampled there, by an experimental kernel
    whose first steps are checked against the CPU.
    """

    supports_continuous_batching = False

    def __init__(
        self,
        config: ConfigLike,
        tokenizer: Any = None,
        *,
        new_streams: bool = False,
        cuda: bool = False,
    ) -> None:
        self.seed: int | None = None
        """The seed of the last call."""

        self.steps: list[list[Step]] = []
        """For each row of the last call, the `Step` of each of its tokens."""

        self._config = as_config(config)
        self._tokenizer = tokenizer
        self._new_streams = new_streams
        self._next_stream = 0
        self._wants_cuda = cuda
        self._vocabularies: dict[int, _Vocabulary] = {}
        self._outputs = _Outputs()
        self.reset()

    def reset(self) -> None:
        """Forgets the last text. `generate` needs no such call.

        In a loop of your own, call it if a new prompt is exactly the last one with its output,
        which would otherwise count as the same text going on.
        """
        self._call: weakref.ref[Any] | None = None
        self._last: tuple[torch.Tensor, torch.Tensor] | None = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        loop = _decoding_loop()
        goes_on = self._goes_on(input_ids, loop)
        unfinished = loop.get("unfinished_sequences")
        live = [True] * len(scores)
        if not goes_on:
            self._start(input_ids, scores, loop)
        elif unfinished is None:
            self._follow(input_ids[:, -1].tolist(), live, input_ids)
        else:
            last, flags = torch.stack([input_ids[:, -1], unfinished]).tolist()
            live = list(map(bool, flags))
            self._follow(last, live, input_ids)
        try:
            tokens = self._sequences.choose_for_rows(scores, live, self.steps)
        except RowError:
            self.reset()
            raise
        self._last = input_ids if loop else input_ids.clone(), scores
        return self._outputs.with_only(torch.from_numpy(tokens), scores)

    def _goes_on(self, input_ids: torch.Tensor, loop: dict[str, Any]) -> bool:
        same_call = loop.get("logits_processor") is (self._call() if self._call else None)
        if not same_call or self._last is None:
            return False
        # Within a call of generate the tokens stay, and to compare them would wait for the device.
        before, now = self._last[0], input_ids[:, :-1]
        return bool(before.shape == now.shape if loop else before.equal(now))

    def _start(self, input_ids: torch.Tensor, scores: torch.Tensor, loop: dict[str, Any]) -> None:
        self.reset()
        _warn_of_options(loop.get("generation_config"))
        rows, size = scores.shape
        if self._tokenizer is not None:
            size = min(size, len(self._tokenizer))
        seed = self._config.seed
        self.seed = int(torch.randint(2**53, ())) if seed is None else seed
        self.steps = [[] for _ in range(rows)]
        self._sequences = _Sequences(
            size,
            rows,
            self._vocabulary_of(size),
            _devices.cuda_number(scores.device, self._wants_cuda),
        )
        self._padding = self._padding_of(input_ids, loop)
        ends = self._end_tokens(loop)
        for row, tokens in enumerate(input_ids.tolist()):
            prompt = tokens[self._padding[row] :]
            stream = self._next_stream + row
            self._sequences.start(row, self._config, prompt, self.seed, stream, ends)
        self._next_stream += rows if self._new_streams else 0
        if "logits_processor" in loop:
            self._call = weakref.ref(loop["logits_processor"])

    def _vocabulary_of(self, size: int) -> _Vocabulary | None:
        """A tokenizer may have added tokens beyond the model's rows."""
        tokenizer = self._tokenizer
        if tokenizer is not None and size not in self._vocabularies:
            self._vocabularies[size] = _vocabulary.lazy(
                lambda: _vocabulary.of_transformers(tokenizer, size)
            )
        return self._vocabularies.get(size)

    def _end_tokens(self, loop: dict[str, Any]) -> list[int]:
        ends = getattr(loop.get("generation_config", self._tokenizer), "eos_token_id", None)
        return [] if ends is None else torch.as_tensor(ends).flatten().tolist()

    def _padding_of(self, input_ids: torch.Tensor, loop: dict[str, Any]) -> list[int]:
        """How many tokens of each row are left padding, which is no part of its history."""
        if "model_kwargs" in loop:
            mask = loop["model_kwargs"].get("attention_mask")
            causal = not loop["self"].config.is_encoder_decoder
            real = mask if causal and getattr(mask, "ndim", 0) == 2 else torch.ones_like(input_ids)
            real = real[:, -input_ids.shape[1] - 1 :] if input_ids.shape[1] else real[:, :0]
        else:
            pad = getattr(self._tokenizer, "pad_token_id", None)
            real = input_ids != (-1 if pad is None else pad)
        return list((real.cumsum(1) == 0).sum(1).tolist())

    def _follow(self, last: list[int], live: list[bool], input_ids: torch.Tensor) -> None:
        assert self._last is not None
        for row in self._sequences.overruled(last, live):
            length = input_ids.shape[1] - self._padding[row]
            step = self._sequences.follow(row, length, last[row], self._last[1][row].cpu())
            self.steps[row][-1:] = [step] if step else []


class _Outputs:
    """Rows in which one token is left.

    To fill them anew costs as much as sampling does. So rows that nobody holds any more, and that
    nobody has changed, are used again. A decoding loop holds the last ones while it gets the next.
    """

    @dataclass
    class _Kept:
        rows: torch.Tensor
        tokens: torch.Tensor
        holders: int
        version: int = 0

    def __init__(self) -> None:
        self._kept: list[_Outputs._Kept] = []

    def with_only(self, tokens: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        with torch.inference_mode(False):  # Only an ordinary tensor counts its changes.
            tokens = tokens.to(like.device, copy=True)[:, None]
            kept = next((each for each in self._kept if self._is_free(each, like)), None)
            if kept is None:
                rows = torch.full(like.shape, -torch.inf, dtype=like.dtype, device=like.device)
                kept = self._Kept(rows, tokens, _holders_of(rows))
                self._kept = [*self._kept[-1:], kept]
            kept.rows.scatter_(1, kept.tokens, -torch.inf).scatter_(1, tokens, 0.0)
            kept.tokens, kept.version = tokens, kept.rows._version
            return kept.rows.detach()

    @staticmethod
    def _is_free(kept: _Kept, like: torch.Tensor) -> bool:
        rows = kept.rows
        fits = (rows.shape, rows.dtype, rows.device) == (like.shape, like.dtype, like.device)
        return fits and rows._version == kept.version and _holders_of(rows) == kept.holders


def _holders_of(tensor: torch.Tensor) -> int:
    return int(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata))


def _warn_of_options(options: Any) -> None:
    """These options fail silently, since they see only the row in which one token is left."""
    if getattr(options, "output_scores", False):
        warnings.warn(
            "with tauloop, output_scores gives each chosen token a log-probability of 0. The true "
            "ones follow from sampled_surprise_bits in the processor's steps, and output_logits "
            "gives the model's",
            stacklevel=1,
        )
    if getattr(options, "watermarking_config", None) is not None:
        warnings.warn(
            "watermarking_config has no effect, since tauloop has already chosen the token. Put "
            "the watermark's processor before tauloop's in logits_processor",
            stacklevel=1,
        )


def _decoding_loop() -> dict[str, Any]:
    """The variables of generate's loop, or none if something else is calling.

    A processor is not told when a call begins, which rows are padded or finished, or how the host
    is decoding.
    """
    loop = None
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        code = frame.f_code
        if "logits_processor" not in code.co_varnames or "model_kwargs" not in code.co_varnames:
            continue
        for part, method in _REFUSED.items():
            if part in code.co_name:
                raise ValueError(
                    f"tauloop does not work with {method}: it draws one token a step for each "
                    "row. Leave out num_beams, assistant_model, assistant_early_exit, use_mtp and "
                    "prompt_lookup_num_tokens"
                )
        if loop is None and code.co_name == "_sample":
            loop = frame.f_locals
    return dict(loop or {})
