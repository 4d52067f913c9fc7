"""The judge's view of generated text. Usage: junk.py RESULTS

RESULTS is the folder of configs/studies/cruise.yaml. A token is junk if it costs the judge over 14
bits.
"""

import json
import sys
from pathlib import Path

import pandas as pd

folder = Path(sys.argv[1])


def junk_percent(trace: str) -> float:
    (judged,) = folder.glob(f"judged/{Path(trace).stem}-*")
    bits = [json.loads(line)["surprise_bits"] for line in judged.read_text().split("\n") if line]
    return 100 * sum(each > 14 for each in bits) / len(bits)


runs = pd.read_csv(folder / "runs.csv").dropna(subset="judge_cross_entropy_bits")
runs["junk_percent"] = runs.trace.map(junk_percent)
columns = ["entropy_bits", "judge_cross_entropy_bits", "junk_percent"]
print(runs.groupby("label", sort=False)[columns].agg(["mean", "sem"]).round(2).to_string())
