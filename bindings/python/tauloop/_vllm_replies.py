"""Shows loops in vLLM's replies, log and metrics, and ends a reply that the guard stops.

A logits processor runs in a worker, which can reach none of those. So the process that takes
requests watches each reply's tokens too, by wrapping two methods of vLLM's OutputProcessor.
"""

import functools
from collections.abc import Callable
from typing import Any

from prometheus_client import Counter
from vllm.logger import init_logger

from ._core import _Guard
from ._vllm_settings import Server

STOP_REASON = "tauloop: loop"

_logger = init_logger("vllm.tauloop")
_counters = {
    name: Counter(f"tauloop:{name}", meaning)
    for name, meaning in {
        "replies": "Replies that the loop guard watched, with each choice as one.",
        "suspected": "Replies that were suspected of looping.",
        "loops": "Replies in which the loop guard's alarm went up.",
        "uncured_loops": "Replies that ended in a loop all the same.",
    }.items()
}
_admitting: list[Server] = []
"""That of the engine which has last admitted a request."""


def watch_replies_of(server: Server) -> None:
    _wrap_output_processor()
    _admitting[:] = [server]


@functools.cache
def _wrap_output_processor() -> None:
    from vllm.v1.engine.output_processor import OutputProcessor

    for name, wrapper in [("add_request", _add_request), ("process_outputs", _process_outputs)]:
        setattr(
            OutputProcessor, name, functools.partialmethod(wrapper, getattr(OutputProcessor, name))
        )


def _add_request(
    self: Any, add: Callable[..., None], request: Any, *more: Any, **options: Any
) -> None:
    add(self, request, *more, **options)
    (server,) = _admitting
    state, params = self.request_states.get(request.request_id), request.sampling_params
    settings = state and params and server.settings_for(params)
    if not settings:
        return
    if not settings.draws and params.seed is None:
        params.seed = settings.config.seed  # This copy is the request's own, and not yet sent.
    if settings.has_guard:
        vocabulary = server.vocabulary(server.model.get_vocab_size())
        state.tauloop_guard = _Guard(settings.config, request.prompt_token_ids or [], vocabulary)
        _counters["replies"].inc()


def _process_outputs(
    self: Any, process: Callable[..., Any], outputs: list[Any], *more: Any, **options: Any
) -> Any:
    stopped = []
    for output in outputs:
        guard = getattr(self.request_states.get(output.request_id), "tauloop_guard", None)
        if guard is not None and _watch(guard, output):
            stopped.append(output.request_id)
    result = process(self, outputs, *more, **options)
    result.reqs_to_abort.extend(stopped)
    return result


def _watch(guard: _Guard, output: Any) -> bool:
    """Returns whether it has ended a request that the engine is still writing."""
    was_suspected, had_looped = guard.was_suspected, guard.has_looped
    should_stop = guard.add(output.new_token_ids)
    if not guard.was_suspected:
        return False
    from vllm.v1.engine import FinishReason

    if not was_suspected:
        _counters["suspected"].inc()
    if guard.has_looped and not had_looped:
        _counters["loops"].inc()
        _logger.warning("Request %s has fallen into a loop.", output.request_id)
    is_writing = output.finish_reason is None
    is_cut = guard.is_in_loop and output.finish_reason == FinishReason.LENGTH
    has_failed = output.finish_reason in (FinishReason.ABORT, FinishReason.ERROR)
    if has_failed or not (should_stop or is_cut):
        return False
    _counters["uncured_loops"].inc()
    _logger.warning("Request %s was cut off in its loop.", output.request_id)
    output.finish_reason, output.stop_reason = FinishReason.LENGTH, STOP_REASON
    return is_writing
