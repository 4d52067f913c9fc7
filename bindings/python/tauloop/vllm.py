"""tauloop inside vLLM: pass logits_processors=["tauloop.vllm:LogitsProcessor"].

A request's config is its extra_args["tauloop"], or else the engine's additional_config["tauloop"].
There is no entry point, which every vLLM run would load.
"""

import inspect
import random
from dataclasses import dataclass
from typing import Any

import torch
import vllm

_VERSIONS = ("0.36",)
if ".".join(vllm.__version__.split(".")[:2]) not in _VERSIONS:
    raise ImportError(
        f"tauloop's adapter works with vLLM {' and '.join(_VERSIONS)}, and this is "
        f"{vllm.__version__}. With any version, `tauloop serve --upstream` adds the loop guard"
    )

from vllm.logger import init_logger  # noqa: E402
from vllm.v1.worker.gpu.sample import logits_processor as host  # noqa: E402

from . import Sampler, _devices, _vllm_logprobs, _vllm_replies  # noqa: E402
from ._core import _FORCING_LOGIT, _Guards, _Sequences  # noqa: E402
from ._vllm_settings import Server, Settings  # noqa: E402

__all__ = ["LogitsProcessor"]

_logger = init_logger("vllm.tauloop")


@dataclass
class _Joining:
    settings: Settings
    seed: int
    ends: list[int]
    reports_distribution: bool


class LogitsProcessor(host.LogitsProcessor):  # type: ignore[misc]
    """Picks the tokens of requests that have a config, or only guards them."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        parallel = getattr(vllm_config, "parallel_config", None)
        if getattr(parallel, "enable_batch_sharded_sampling", False):
            raise ValueError(
                "tauloop does not work with --enable-batch-sharded-sampling, under which a request "
                "moves between ranks and would lose its state"
            )
        self._requests, self._server = req_states, Server(vllm_config)
        model, size, slots = self._server.model, req_states.vocab_size, req_states.max_num_reqs
        # Each tensor-parallel rank must draw the same seeds, and each data-parallel replica others.
        seed, replica = getattr(model, "seed", None), getattr(parallel, "data_parallel_index", 0)
        self._seeds = random.Random(f"{seed} {replica}" if replica and seed is not None else seed)
        self._is_processed = getattr(model, "logprobs_mode", "").startswith("processed")
        if self._is_processed:
            _vllm_logprobs.install()
        vocabulary = self._server.vocabulary(size)
        if default := self._server.default:
            Sampler(default.config, size, vocabulary=vocabulary)  # This checks its tokens.
        cuda = _devices.cuda_number(req_states.device, self._server.wants_cuda)
        # vLLM does not say when a request leaves, or that a new one is an old one resumed.
        self._sequences = _Sequences(size, slots, vocabulary, cuda, max(256, 2 * slots))
        self._guards = _Guards(slots, vocabulary)
        self._joining: dict[int, _Joining] = {}
        self._failed: dict[int, int] = {}  # The end token of each slot whose config cannot run.
        self._is_drawn = torch.zeros(slots, dtype=torch.bool, device="cpu").numpy()
        self._is_ours = self._is_drawn.copy()
        self._unread: _Layout | None = None

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        server = _admitting_server()
        settings = server.settings_for(sampling_params)
        if server.model is not None:
            _vllm_replies.watch_replies_of(server)
        if settings is None:
            return
        if server.model is not None and settings.draws and settings is not server.default:
            size = server.model.get_vocab_size()
            Sampler(settings.config, size, vocabulary=server.vocabulary(size))
        if settings.config.seed is not None and sampling_params.n > 1:
            raise ValueError(
                "with n above 1, a seed in tauloop's config would give n equal texts; "
                "set the request's own seed instead"
            )

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._read_last_step()
        self._sequences.leave(req_idx)
        self._guards.leave(req_idx)
        self._joining.pop(req_idx, None)
        self._failed.pop(req_idx, None)
        settings = self._server.settings_for(sampling_params)
        self._is_drawn[req_idx] = settings is not None and settings.draws
        self._is_ours[req_idx] = settings is not None and (settings.draws or settings.has_guard)
        if settings is None or not self._is_ours[req_idx]:
            return False
        seeds = (settings.config.seed, sampling_params.seed, self._seeds.getrandbits(53))
        ends = [sampling_params.eos_token_id, *(sampling_params.stop_token_ids or [])]
        has_logprobs = sampling_params.logprobs is not None or sampling_params.logprob_token_ids
        # Its tokens are not on the device until after this call.
        self._joining[req_idx] = _Joining(
            settings,
            next(seed for seed in seeds if seed is not None) % 2**64,
            [end for end in ends if end is not None],
            bool(self._is_processed and has_logprobs),
        )
        return True

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        slots = ctx.idx_mapping_np
        _vllm_logprobs.pending.clear()
        self._read_last_step()
        if not self._is_ours[slots].any():
            return logits
        for slot in self._joining.keys() & set(slots.tolist()) if self._joining else ():
            self._join(slot)
        layout, draws = _Layout(ctx), self._is_drawn[slots].any()
        # A suspicion comes well before an alarm. Until then the guard can be a step behind, and so
        # need not wait for the device.
        if layout.is_on_its_way() and not draws and not self._guards.has_suspicion:
            self._unread = layout
            return logits
        table = layout.table()
        if edits := self._guards.read(table):
            *places, amounts = (torch.from_numpy(each).to(logits.device) for each in edits)
            logits.index_put_(tuple(places), amounts.to(logits.dtype), accumulate=True)
        if draws:
            rows, tokens, distributions = self._sequences.choose_for_layout(logits, table)
            _vllm_logprobs.pending.update(distributions)
            # Any temperature or filter leaves such a token certain, at the cost of one write.
            logits[torch.from_numpy(rows), torch.from_numpy(tokens)] = _FORCING_LOGIT
            for slot, end in self._failed.items():
                logits[torch.from_numpy(table[0] == slot), end] = _FORCING_LOGIT
        return logits

    def _read_last_step(self) -> None:
        if self._unread is not None:
            self._guards.read(self._unread.table())
        self._unread = None

    def _join(self, slot: int) -> None:
        joining = self._joining.pop(slot)
        config, table = joining.settings.config, self._requests.all_token_ids
        tokens = getattr(table, "gpu", table)[slot, : self._length(slot, "prefill_len")].tolist()
        prompt = tokens[: self._length(slot, "prompt_len")]
        if not joining.settings.draws:
            self._guards.start(slot, config, prompt, tokens[len(prompt) :], joining.ends)
            return
        if len(tokens) > len(prompt):
            if self._sequences.resume(slot, config, tokens, joining.seed):
                return
            _logger.warning("A resumed request's tauloop state is gone, so mu starts again.")
        try:
            self._sequences.start(
                slot, config, tokens, joining.seed, 0, joining.ends, joining.reports_distribution
            )
        except ValueError as error:
            # Admission has not found the model, and to raise here would stop the engine.
            _logger.error("A request is ended, since its tauloop config cannot run: %s", error)
            self._failed[slot] = joining.ends[0] if joining.ends else 0

    def _length(self, slot: int, name: str) -> int:
        """A per-slot length, as the GPU's worker or the CPU's keeps it."""
        lengths = getattr(self._requests, name)
        return int(getattr(lengths, "np", lengths)[slot])


class _Layout:
    """Each row's slot, place in its draft, position and last token, on their way to the host."""

    def __init__(self, ctx: Any) -> None:
        columns = (ctx.expanded_idx_mapping, ctx.expanded_local_pos, ctx.pos, ctx.input_ids)
        table = torch.stack([each.long() for each in columns])
        self._table = table.to("cpu", non_blocking=table.is_cuda)
        self._copied = (
            torch.cuda.current_stream(table.device).record_event() if table.is_cuda else None
        )

    def is_on_its_way(self) -> bool:
        return self._copied is not None

    def table(self) -> Any:
        if self._copied is not None:
            self._copied.synchronize()
        return self._table.numpy()


_servers: dict[int, tuple[Any, Server]] = {}
"""By the id of a VllmConfig, which has no hash. Each entry keeps its own alive."""


def _admitting_server() -> Server:
    """That of the input processor which is calling, and which does not pass its config on."""
    frame, config = inspect.currentframe(), None
    while config is None and (frame := frame and frame.f_back):
        if frame.f_code.co_name == "_validate_params":
            config = getattr(frame.f_locals.get("self"), "vllm_config", None)
    if id(config) not in _servers:
        _servers[id(config)] = config, Server(config)
    return _servers[id(config)][1]
