"""tauloop inside vLLM: pass logits_processors=["tauloop.vllm:LogitsProcessor"].

A request's extra_args["tauloop"] is a dict, YAML text or a preset's name. It is never taken for a
path, since it may come from anyone. There is no entry point, which every vLLM run would load.
"""

import copy
import functools
import inspect
import random
from collections import deque
from collections.abc import Mapping
from typing import Any

import torch
from vllm.logger import init_logger
from vllm.v1.worker.gpu.sample import logits_processor as host

from . import Config, Sampler, _vocabulary
from ._core import _Vocabulary
from ._sequences import Sequence, Sequences

__all__ = ["LogitsProcessor"]

_logger = init_logger("vllm.tauloop")


class LogitsProcessor(host.LogitsProcessor):  # type: ignore[misc]
    """Picks the tokens of the requests that have a config, and leaves the others alone."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._requests = req_states
        model = getattr(vllm_config, "model_config", None)
        # Each tensor-parallel rank must draw the same seeds, and each data-parallel replica others.
        seed = getattr(model, "seed", None)
        replica = getattr(getattr(vllm_config, "parallel_config", None), "data_parallel_index", 0)
        self._seeds = random.Random(f"{seed} {replica}" if replica and seed is not None else seed)
        if getattr(model, "logprobs_mode", "").startswith("processed"):
            _logger.warning(
                "With logprobs_mode=%s, each token of a request that has a tauloop config is "
                "reported with a log-probability of 0. Use raw_logprobs for the model's.",
                getattr(model, "logprobs_mode", ""),
            )
        self._joining: dict[int, tuple[Config, int, list[int]]] = {}
        self._ending: dict[int, int] = {}
        # vLLM does not say when a request leaves, or that a new one is an old one resumed.
        self._departed: deque[Sequence] = deque(maxlen=max(256, 2 * req_states.max_num_reqs))
        self._sequences = Sequences(
            req_states.vocab_size,
            req_states.max_num_reqs,
            req_states.device,
            _vocabulary_of(model, req_states.vocab_size),
        )

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        config = _config_of(sampling_params)
        if config is None:
            return
        if (model := _admitting_model()) is not None:
            size = model.get_vocab_size()
            Sampler(config, size, vocabulary=_vocabulary_of(model, size))  # This checks its tokens.
        if config.seed is not None and sampling_params.n > 1:
            raise ValueError(
                "with n above 1, a seed in tauloop's config would give n equal texts; "
                "set the request's own seed instead"
            )

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        if departed := self._sequences.take(req_idx):
            self._departed.append(departed)
        self._joining.pop(req_idx, None)
        self._ending.pop(req_idx, None)
        config = _config_of(sampling_params)
        if config is None:
            return False
        seeds = (config.seed, sampling_params.seed, self._seeds.getrandbits(53))
        seed = next(seed for seed in seeds if seed is not None) % 2**64
        # Its tokens are not on the device until after this call.
        ends = [sampling_params.eos_token_id, *(sampling_params.stop_token_ids or [])]
        self._joining[req_idx] = config, seed, [end for end in ends if end is not None]
        return True

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        ours = self._sequences.by_slot.keys() | self._joining.keys() | self._ending.keys()
        if ours.isdisjoint(ctx.idx_mapping_np.tolist()):
            return logits
        slots, places, positions, fed = torch.stack(
            [
                each.long()
                for each in (
                    ctx.expanded_idx_mapping,
                    ctx.expanded_local_pos,
                    ctx.pos,
                    ctx.input_ids,
                )
            ]
        ).tolist()
        prefill = _on_host(self._requests, "prefill_len")
        # A row whose prompt is not yet whole is thrown away.
        rows = {
            row: slot
            for row, slot in enumerate(slots)
            if slot in ours and places[row] == 0 and positions[row] + 1 >= prefill[slot]
        }
        for row, slot in rows.items():
            self._catch_up(slot, positions[row] + 1, fed[row])
        chosen = {row: self._ending[slot] for row, slot in enumerate(slots) if slot in self._ending}
        rows = {row: slot for row, slot in rows.items() if slot in self._sequences.by_slot}
        while rows:
            chosen |= self._sequences.endings(logits, rows)
            # A bad row is left as it is, for vLLM to treat as it treats its own.
            steps = self._sequences.draw(
                logits, {row: rows[row] for row in rows if row not in chosen}
            )
            tokens = {row: step.token for row, step in steps.items() if step.status == "ok"}
            chosen |= tokens
            # Under speculation, the next row counts only if it follows the token just drawn.
            rows = {
                row + 1: slots[row]
                for row, token in tokens.items()
                if row + 1 < len(slots) and places[row + 1] > 0 and fed[row + 1] == token
            }
        if chosen:
            logits[list(chosen)] = -torch.inf
            logits[list(chosen), list(chosen.values())] = 0
        return logits

    def _catch_up(self, slot: int, length: int, last: int) -> None:
        sequence = self._sequences.by_slot.get(slot)
        if slot in self._joining:
            self._join(slot, self._tokens_of(slot, length))
        elif sequence and (len(sequence.tokens), sequence.tokens[-1]) != (length, last):
            self._sequences.follow(slot, self._tokens_of(slot, length))

    def _join(self, slot: int, tokens: list[int]) -> None:
        config, seed, ends = self._joining.pop(slot)
        resumed = len(tokens) > _on_host(self._requests, "prompt_len")[slot]
        if resumed and (sequence := self._find_preempted(config, seed, tokens)):
            self._sequences.put(slot, sequence)
            self._sequences.follow(slot, tokens)
            return
        if resumed:
            _logger.warning("A resumed request's tauloop state is gone, so mu starts again.")
        try:
            self._sequences.start(slot, config, tokens, seed, 0, ends)
        except ValueError as error:
            # Admission has not found the model, and to raise here would stop the engine.
            _logger.error("A request is ended, since its tauloop config cannot run: %s", error)
            self._ending[slot] = ends[0] if ends else 0

    def _find_preempted(self, config: Config, seed: int, tokens: list[int]) -> Sequence | None:
        """Its old slot may not have been used again yet, or may hold a twin that is running."""
        found = []
        for slot, sequence in [
            *self._sequences.by_slot.items(),
            *((-1, s) for s in self._departed),
        ]:
            ahead = len(sequence.tokens) - len(tokens)
            if (
                0 <= ahead < len(sequence.earlier)
                and sequence.config == config
                and sequence.tokens[: len(tokens)] == tokens
            ):
                found.append((sequence.earlier[-1].seed != seed, ahead, slot, sequence))
        if not found:
            return None
        *_, slot, sequence = min(found, key=lambda each: each[:2])
        if slot >= 0 and self._sequences.take(slot):
            self._sequences.put(slot, sequence)
        return copy.deepcopy(sequence)

    def _tokens_of(self, slot: int, length: int) -> list[int]:
        table = self._requests.all_token_ids
        return list(getattr(table, "gpu", table)[slot, :length].tolist())


def _admitting_model() -> Any:
    """The ModelConfig of the input processor that is calling, which does not pass it on."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "_validate_params":
            return getattr(frame.f_locals.get("self"), "model_config", None)
    return None


_vocabularies: dict[tuple[int, int], _Vocabulary] = {}
"""By the id of a ModelConfig, which has no hash. Each entry keeps its own alive."""


def _vocabulary_of(model: Any, size: int) -> _Vocabulary:
    def read() -> list[bytes]:
        from vllm.tokenizers import cached_tokenizer_from_config

        return _vocabulary.of_transformers(model and cached_tokenizer_from_config(model), size)

    return _vocabularies.setdefault((id(model), size), _vocabulary.lazy(read))


def _on_host(requests: Any, name: str) -> Any:
    """A per-slot length, as the GPU's worker or the CPU's keeps it."""
    lengths = getattr(requests, name)
    return getattr(lengths, "np", lengths)


def _config_of(sampling_params: Any) -> Config | None:
    given = (sampling_params.extra_args or {}).get("tauloop")
    if given is None:
        return None
    if isinstance(given, Mapping):
        return Config(given)
    if isinstance(given, str):
        return _parsed(given)
    raise ValueError("extra_args['tauloop'] must be a dict, YAML text or a preset's name")


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> Config:
    return Config.parse(Config._preset(text) if text.isidentifier() else text)
