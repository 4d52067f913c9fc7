"""Feeds ordinary passages to the loop guard, and counts its alarms.

Usage: false_alarms.py [held-out|tuning-1|tuning-2], with the package on PYTHONPATH.
"""

import sys
from collections import Counter

import numpy as np
from passages import passages
from tokenizers import Tokenizer

import tauloop

MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2")


def raises_alarm(tokens: list[int], strict: bool) -> bool:
    # The guard only compares ids, so small ones do as well as the real ones, and are quicker.
    ids = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    config = tauloop.Config(temperature=0, loop_guard={"action": "flag", "strict": strict})
    sampler, row = tauloop.Sampler(config, len(ids)), np.zeros(len(ids), "f4")
    for token in tokens:
        sampler.prepare(row)
        if sampler.accept(ids[token]).looping:
            return True
    return False


def main(which: str = "held-out") -> None:
    for model in MODELS:
        counts: dict[str, Counter[str]] = {"all": Counter()}
        for kind, path, tokens in passages(Tokenizer.from_pretrained(model), which):
            found = {"default": raises_alarm(tokens, False), "strict": raises_alarm(tokens, True)}
            for name in (kind, "all"):
                counts.setdefault(name, Counter()).update(found, passages=1)
            if found["default"]:
                print(f"  an alarm in {path.name}")
        print(f"With the tokenizer of {model}:")
        for kind, count in counts.items():
            print(
                f"  {kind}:", "{default:d} of {passages}; if strict, {strict:d}".format_map(count)
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
