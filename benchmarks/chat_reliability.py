"""Counts the good replies of configs/studies/chat.yaml. Usage: chat_reliability.py RESULTS"""

import json
import sys
from collections import Counter
from pathlib import Path

WANTED = [
    "Paris",
    "Jupiter",
    "The old lighthouse keeper climbed the stairs every evening at seven",
    "",
]

counts: dict[tuple[int, str], Counter[str]] = {}
for line in Path(sys.argv[1], "texts.jsonl").read_text().split("\n")[:-1]:
    run = json.loads(line)
    counts.setdefault((run["prompt"], run["sampler"]), Counter()).update(
        runs=1, ended=run["text"].endswith("<|im_end|>"), right=WANTED[run["prompt"]] in run["text"]
    )
for (prompt, sampler), count in sorted(counts.items()):
    print(f"prompt {prompt}, {sampler}:", *(f"{number:d} {what}" for what, number in count.items()))
