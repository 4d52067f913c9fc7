"""Sets rewound and steered replies side by side, for a blind reading, and counts its verdicts.

Usage: pairs.py, after loops.py has run on each model. It writes build/bench/pairs.txt. Have a
reader write A, B or tie for each pair, one to a line, in verdicts.txt beside it. Then run it again.
"""

import json
import random
from collections import Counter
from pathlib import Path

from replies import FOLDER

PAIRS = 30
ARMS = ("rewind", "steer")


def alarmed_texts(path: Path) -> dict[str, str]:
    replies = map(json.loads, path.read_text().splitlines())
    return {each["messages"][-1]["content"]: each["text"] for each in replies if each["looped"]}


def main() -> None:
    chance = random.Random(1)
    paths = sorted(FOLDER.glob("loops-*-steer.jsonl"))
    pages, orders = [], []
    for path in paths:
        texts = {
            arm: alarmed_texts(path.with_name(path.name.replace("-steer.", f"-{arm}.")))
            for arm in ARMS
        }
        prompts = sorted(texts["rewind"].keys() & texts["steer"].keys())
        for prompt in chance.sample(prompts, min(len(prompts), PAIRS // len(paths))):
            order = dict(zip("AB", chance.sample(ARMS, 2), strict=True))
            orders.append(order)
            pages.append(f"######## Pair {len(orders)}: {prompt}")
            pages += [f"==== Reply {name}\n{texts[arm][prompt]}" for name, arm in order.items()]
    (FOLDER / "pairs.txt").write_text("\n\n".join(pages))
    if (verdicts := FOLDER / "verdicts.txt").exists():
        pairs = zip(orders, verdicts.read_text().split(), strict=True)
        print(Counter((order | {"tie": "tie"})[verdict] for order, verdict in pairs))


if __name__ == "__main__":
    main()
