"""Finds how a transformers model can be batched without changing its logits.

Nothing in a model declares that. Some ignore the attention mask, some count positions from the
cache's width, and some caches cannot be reordered. So any model but an ordinary transformer is
tried on a few tokens, and its batched logits are compared with those of a plain forward pass.
"""

import inspect
from typing import Any

import numpy as np
import torch

from ._transformers_batching import Abilities, Batching, Sequences
from ._transformers_cache import holds_only_keys_and_values

_CACHE_KEYS = ("cache", "cache_params", "past_key_values", "state")
_TEXT_LENGTH = 12

# A trial is a list of steps, and a step says how many tokens each sequence gets. All sequences
# read the same text, so one plain pass over it has every row that they should get.
_Trial = list[dict[int, int]]
_IN_BULK: _Trial = [{0: 6}, {0: 3}]
_TRIALS: dict[Batching, _Trial] = {
    Batching.ANY: [{0: 9, 1: 2}, {2: 4}, {1: 1, 2: 1}, {0: 1, 1: 1}],
    Batching.SAME_START: [{0: 9, 1: 2, 2: 4}, {1: 1, 2: 1}, {0: 1}],
    Batching.SAME_LENGTH: [{0: 3, 1: 3, 2: 3}, {1: 1, 2: 1}, {0: 1}],
}


def probe(model: Any, name: str) -> Abilities:
    takes = inspect.signature(model.forward).parameters
    config = model.config.get_text_config()
    text = [config.vocab_size * (place + 1) // (_TEXT_LENGTH + 2) for place in range(_TEXT_LENGTH)]
    with torch.inference_mode():
        result = model(input_ids=torch.tensor([text], device=model.device), use_cache=True)
    key = next((key for key in _CACHE_KEYS if key in takes and result.get(key) is not None), None)
    if key is None:
        raise ValueError(f"'{name}' does not take a cache as transformers' models do")
    mergeable = holds_only_keys_and_values(result[key])
    if mergeable and "attention_mask" in takes and "position_ids" in takes:
        return Abilities(key, Batching.ANY, extends_in_bulk=True)

    attends = mergeable or bool(getattr(config, "num_attention_heads", 0))
    expected = result.logits[0].float().cpu().numpy()
    # Batching changes the order of sums, which costs a few roundings of the model's type.
    tolerance = max(1e-3, 4 * torch.finfo(model.dtype).eps) * expected.std(axis=1).mean()

    def passes(batching: Batching, trial: _Trial) -> bool:
        sequences = Sequences(
            model, Abilities(key, batching, extends_in_bulk=True, attends=attends)
        )
        try:
            return bool(_largest_error(sequences, trial, text, expected) <= tolerance)
        except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            return False  # A model that cannot do what is tried may fail in any way.

    levels = (level for level in _TRIALS if mergeable or level != Batching.ANY)
    batching = next((level for level in levels if passes(level, _TRIALS[level])), Batching.NONE)
    return Abilities(
        key, batching, extends_in_bulk=passes(Batching.NONE, _IN_BULK), attends=attends
    )


def _largest_error(sequences: Sequences, trial: _Trial, text: list[int], expected: Any) -> float:
    """The largest root-mean-square error in a row of the trial's logits, or NaN if one has any."""
    lengths = {sequence: 0 for step in trial for sequence in step}
    for sequence in lengths:
        sequences.open(sequence, -1)
    errors = []
    for step in trial:
        feeds = [(each, text[lengths[each] :][:count], 1) for each, count in step.items()]
        out = np.empty((len(feeds), expected.shape[1]), np.float32)
        sequences.forward(feeds, out)
        for (sequence, count), row in zip(step.items(), out, strict=True):
            lengths[sequence] += count
            errors.append(np.sqrt(np.mean((row - expected[lengths[sequence] - 1]) ** 2)))
    return float(np.max(errors))
