"""What holding a target costs in quality, by exact expectations on fixed contexts.

Every sampler sees the model's logits at each position of the same human texts. A controller is fed
the tokens that it draws, but the context goes on with the human's. At each position, the entropy of
the draw (its variety), a larger judge's surprise and the chance of junk are summed over the whole
sampled distribution, so only the controllers' own wandering is left to chance.

Usage: quality.py, with the package on PYTHONPATH.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tauloop

Floats = npt.NDArray[np.floating[Any]]

TEXTS = Path(__file__).parents[2] / "configs/studies/texts"
BOOKS = ("twain", "carroll")  # Cruise was tuned on other texts.
POSITIONS = 900
JUNK_BITS = 14
SEEDS = 4
TAUS = (1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5)
SMOL = "HuggingFaceTB/SmolLM2-{}-Instruct"
CASES = (  # A model, its judge, and the varieties to compare at.
    ("openai-community/gpt2", "openai-community/gpt2-medium", (2, 3, 4)),
    (SMOL.format("135M"), SMOL.format("360M"), (1, 2, 3)),
)
SAMPLERS: dict[str, list[dict[str, Any]]] = {
    "cruise": [{"controller": {"type": "cruise", "tau": tau}} for tau in TAUS],
    "thermostat": [{"controller": {"type": "thermostat", "tau": tau}} for tau in TAUS],
    "fixed top-p": [{"top_p": percent / 100} for percent in range(20, 100, 5)],
}


@dataclass
class Contexts:
    logits: Floats
    judge_bits: Floats


def log_probabilities(name: str) -> list[Floats]:
    """For each book, a row for each position after its prompt."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    rows = []
    for book in BOOKS:
        prompt = tokenizer.encode((TEXTS / f"{book}_prompt.txt").read_text())
        ids = prompt + tokenizer.encode((TEXTS / f"{book}_reference.txt").read_text())
        with torch.no_grad():
            logits = model(torch.tensor([ids[: min(1024, len(prompt) + POSITIONS)]])).logits[0]
        rows.append(logits[len(prompt) :].log_softmax(-1).numpy())
    return rows


def expectations(settings: dict[str, Any], books: list[Contexts]) -> Floats:
    """The means of the variety, the judge's bits and the percentage of junk."""
    figures = []
    for seed in range(SEEDS if "controller" in settings else 1):
        for stream, book in enumerate(books):
            config = tauloop.Config(**settings)
            sampler = tauloop.Sampler(config, book.logits.shape[1], seed=seed, stream=stream)
            for row, bits in zip(book.logits, book.judge_bits, strict=True):
                sampler.prepare(row)
                chances = sampler.probabilities()
                junk = 100 * chances @ (bits > JUNK_BITS)
                figures.append((sampler.entropy_bits(), chances @ bits, junk))
                sampler.accept(sampler.draw())
    return np.asarray(np.mean(figures, axis=0))


def main() -> None:
    for model, judge, varieties in CASES:
        pairs = zip(log_probabilities(model), log_probabilities(judge), strict=True)
        books = [Contexts(ours, -theirs / np.float32(np.log(2))) for ours, theirs in pairs]
        print(f"{model}, judged by {judge}: judge's bits (junk) at varieties of {varieties} bits")
        print("  greedy: {1:.3f} ({2:.3f}%)".format(*expectations({"temperature": 0}, books)))
        for name, sweep in SAMPLERS.items():
            variety, bits, junk = np.array([expectations(each, books) for each in sweep]).T
            if variety.min() > min(varieties) or variety.max() < max(varieties):
                raise SystemExit(f"the settings of {name} do not span the varieties")
            cells = (
                f"{np.interp(at, variety, bits):.3f} ({np.interp(at, variety, junk):.3f}%)"
                for at in varieties
            )
            print(f"  {name:<12}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()
