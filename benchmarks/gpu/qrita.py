"""Loads vLLM's Qrita kernel without the rest of vLLM, which is too large to carry."""

import contextlib
import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

KERNEL = "vllm.v1.sample.ops.topk_topp_triton"

MODULES = [
    KERNEL,
    "vllm.model_executor.warmup.jit_warmup",
    "vllm.model_executor.warmup.jit_warmup_triton_helper",
    "vllm.utils.math_utils",
]
"""These are vLLM's own, unchanged: the kernel, and all that decides how it is launched."""


def stand_in(name: str, **members: Any) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)


def make_loop_counters_tensors() -> None:
    """Triton's interpreter counts a loop with a plain int, on which Qrita calls `.to`."""
    import triton.language as tl
    from triton.runtime import interpreter

    set_up = interpreter._patch_lang_core

    def set_up_with_tensors(language: Any, scope: Any) -> None:
        set_up(language, scope)
        ints = language.range

        def tensors(*bounds: Any, **options: Any) -> Iterator[Any]:
            return (tl.full((), each, tl.int32) for each in ints(*bounds, **options))

        scope.set_attr(language, "range", tensors)

    interpreter._patch_lang_core = set_up_with_tensors


@functools.cache
def load_qrita(device: Any) -> Callable[..., Any]:
    """vLLM's `apply_top_k_top_p_triton`. What it asks about the platform is answered here."""
    import torch
    import triton

    package = importlib.util.find_spec("vllm")
    if package is None or not package.submodule_search_locations:
        raise ModuleNotFoundError("No module named 'vllm'")
    root = package.submodule_search_locations[0]
    # These packages' own __init__.py would import all of vLLM.
    for name in {module.rsplit(".", up)[0] for module in MODULES for up in range(1, 5)}:
        stand_in(name, __path__=[root + name.removeprefix("vllm").replace(".", "/")])

    on_cuda = device.type == "cuda"
    if not on_cuda:
        make_loop_counters_tensors()
    units = torch.cuda.get_device_properties(device).multi_processor_count if on_cuda else 1
    platform = SimpleNamespace(
        is_cuda=lambda: on_cuda, is_cuda_alike=lambda: on_cuda, device_type=device.type
    )
    stand_in("vllm.envs")
    stand_in("vllm.platforms", current_platform=platform)
    stand_in("vllm.triton_utils", HAS_TRITON=True, triton=triton, tl=triton.language)
    stand_in("vllm.utils.gpu_sync_debug", gpu_sync_allowed=contextlib.nullcontext)
    stand_in("vllm.utils.platform_utils", num_compute_units=lambda _device=0: units)
    cut: Callable[..., Any] = importlib.import_module(KERNEL).apply_top_k_top_p_triton
    return cut
