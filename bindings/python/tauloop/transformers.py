"""tauloop inside transformers' generate."""

import inspect
import warnings
import weakref
from typing import Any

import torch
import transformers

from . import Step, _vocabulary
from ._config import ConfigLike, as_config
from ._sequences import Sequences, require_ok

__all__ = ["LogitsProcessor"]

_REFUSED = {"beam_search": "beam search", "assisted_decoding": "assisted decoding"}


class LogitsProcessor(transformers.LogitsProcessor):  # type: ignore[misc]
    """Picks each row's token, whatever generate's own temperature, top_k and do_sample are.

    Pass it last in `logits_processor`. The tokenizer tells it the vocabulary's true size, and each
    token's text, which the loop guard reads. Without a seed in the config, one is drawn from
    PyTorch's generator.

    Each call of `generate` starts afresh, and row i uses random stream i of the seed. With
    `new_streams`, each call uses new streams, so that a seeded config gives a new text each time.
    """

    supports_continuous_batching = False

    def __init__(
        self, config: ConfigLike, tokenizer: Any = None, *, new_streams: bool = False
    ) -> None:
        self.seed: int | None = None
        """The seed of the last call."""

        self.steps: list[list[Step]] = []
        """For each row of the last call, the `Step` of each of its tokens."""

        self._config = as_config(config)
        self._tokenizer = tokenizer
        self._new_streams = new_streams
        self._next_stream = 0
        self._vocabulary = None
        if tokenizer is not None:
            self._vocabulary = _vocabulary.lazy(
                lambda: _vocabulary.of_transformers(tokenizer, len(tokenizer))
            )
        self.reset()

    def reset(self) -> None:
        """Forgets the last text. `generate` needs no such call.

        In a loop of your own, call it if a new prompt is exactly the last one with its output,
        which would otherwise count as the same text going on.
        """
        self._call: weakref.ref[Any] | None = None
        self._last: tuple[torch.Tensor, torch.Tensor] | None = None
        self._ended: dict[int, int] = {}  # The end token of each row that the loop guard stopped.

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        loop = _decoding_loop()
        unfinished = loop.get("unfinished_sequences", torch.ones(len(scores))).tolist()
        rows = [row for row in range(len(scores)) if unfinished[row]]
        if self._goes_on(input_ids, loop):
            self._follow([row for row in rows if row not in self._ended], input_ids)
        else:
            self._start(input_ids, scores, loop)
        endings = self._sequences.endings(scores, {row: row for row in rows})
        self._ended |= endings
        steps = self._sequences.draw(scores, {row: row for row in rows if row not in self._ended})
        tokens = [self._ended.get(row, 0) for row in range(len(scores))]
        for row, step in steps.items():
            if step.status != "ok":
                self.reset()
            require_ok(step, row)
            self.steps[row].append(step)
            tokens[row] = step.token
        self._last = input_ids.clone(), scores
        chosen = torch.tensor(tokens, device=scores.device)[:, None]
        return torch.full_like(scores, -torch.inf).scatter_(1, chosen, 0.0)

    def _goes_on(self, input_ids: torch.Tensor, loop: dict[str, Any]) -> bool:
        same_call = loop.get("logits_processor") is (self._call() if self._call else None)
        return same_call and self._last is not None and self._last[0].equal(input_ids[:, :-1])

    def _start(self, input_ids: torch.Tensor, scores: torch.Tensor, loop: dict[str, Any]) -> None:
        self.reset()
        _warn_of_options(loop.get("generation_config"))
        rows, size = scores.shape
        if self._tokenizer is not None:
            size = min(size, len(self._tokenizer))
        seed = self._config.seed
        self.seed = int(torch.randint(2**53, ())) if seed is None else seed
        self.steps = [[] for _ in range(rows)]
        self._sequences = Sequences(size, rows, scores.device, self._vocabulary)
        self._padding = self._padding_of(input_ids, loop)
        for row, tokens in enumerate(input_ids.tolist()):
            prompt = tokens[self._padding[row] :]
            stream = self._next_stream + row
            self._sequences.start(
                row, self._config, prompt, self.seed, stream, self._end_tokens(loop)
            )
        self._next_stream += rows if self._new_streams else 0
        if "logits_processor" in loop:
            self._call = weakref.ref(loop["logits_processor"])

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

    def _follow(self, rows: list[int], input_ids: torch.Tensor) -> None:
        assert self._last is not None
        last = input_ids[:, -1].tolist()
        for row in rows:
            if last[row] != self._sequences.by_slot[row].tokens[-1]:
                tokens = input_ids[row, self._padding[row] :].tolist()
                step = self._sequences.follow(row, tokens, self._last[1][row].cpu())
                self.steps[row][-1:] = [step] if step else []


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
