"""Measures how long a stream would hold back the ordinary sound replies of a labelled file.

Usage: held.py FILE.jsonl, as collect.py writes it. Tokens are SmolLM2's.
"""

import json
import sys

import numpy as np
from tokenizers import Tokenizer

import tauloop

CONFIG = tauloop.Config(loop_guard=True)


def longest_hold(tokenizer: Tokenizer, prompt: str, text: str) -> int:
    both = [tokenizer.encode(part).ids for part in (prompt, text)]
    # A vocabulary of only the tokens that are used makes each step quick.
    numbers = {token: number for number, token in enumerate({*both[0], *both[1]})}
    texts = [tokenizer.decode([token], skip_special_tokens=False) for token in numbers]
    sampler = tauloop.Sampler(CONFIG, len(numbers), vocabulary=texts)
    sampler.add_prompt([numbers[token] for token in both[0]])
    row, longest = np.zeros(len(numbers), np.float32), 0
    for token in both[1]:
        sampler.prepare(row)
        longest = max(longest, sampler.accept(numbers[token]).held)
    return longest


def main() -> None:
    tokenizer = Tokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    with open(sys.argv[1], encoding="utf-8") as file:
        rows = [row for row in map(json.loads, file) if row["sample"] == "random"]
    holds = np.array(
        [
            longest_hold(tokenizer, row["prompt"], row["text"])
            for row in rows
            if row["label"] == "sound"
        ]
    )
    print(f"Of {len(holds)} replies, the longest hold is")
    for most in (0, 8, 32, 200):
        print(f"  at most {most} tokens in {np.mean(holds <= most):.1%}")


if __name__ == "__main__":
    main()
