"""Counts the replies that each remedy left as they were. Usage: unchanged.py RESULTS

RESULTS is the folder of configs/studies/loops.yaml. Only the replies that ended by themselves with
no remedy are counted, and one is unchanged if all its tokens are the same.
"""

import json
import sys
from pathlib import Path

import pandas as pd

folder = Path(sys.argv[1])


def tokens_of(trace: str) -> tuple[int, ...]:
    lines = (folder / trace).read_text().split("\n")
    return tuple(json.loads(line)["token"] for line in lines if line)


runs = pd.read_csv(folder / "runs.csv")
runs["written"] = runs.trace.map(tokens_of)
sound = runs.query("sampler == 'no remedy' and ended == 1")[["model", "prompt", "written"]]
paired = runs.merge(sound, on=["model", "prompt"], suffixes=("", "_without"))
paired["unchanged"] = paired.written == paired.written_without
print(paired.groupby(["model", "sampler"], sort=False).unchanged.agg(["sum", "count"]))
