"""Adaptive LLM decoding: exact filters, and controllers that hold a target cross-entropy.

The adapters are the modules tauloop.transformers, tauloop.vllm and tauloop.llama_cpp.
"""

from ._config import Config
from ._core import BatchSampler, LoopDetector, RowError, Sampler, State, Step, __version__

__all__ = [
    "BatchSampler",
    "Config",
    "LoopDetector",
    "RowError",
    "Sampler",
    "State",
    "Step",
    "__version__",
]
