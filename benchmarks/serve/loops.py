"""Asks the stock llama-server and `tauloop serve` the same things, greedily, and compares them.

Usage: loops.py [--repeating] [MODEL.gguf], by default SmolLM2-135M in 8 bits.

The requests invite loops. With --repeating, they are tasks whose right answers repeat. All replies
are kept in build/bench/, to be read. A later run goes on from those, so delete them after a change.
"""

import argparse
from pathlib import Path
from statistics import mean
from typing import Any

import repeating_tasks
from replies import Messages, Reply, collect, repeated_share

ROOT = Path(__file__).parents[2]
PROMPTS = [
    ROOT / "configs/studies/texts/loop_prompts.txt",
    Path(__file__).with_name("hard_prompts.txt"),
]
STOCK_LIMIT = 1000
# A loop of code is given thousands of tokens before the alarm.
GUARDED_LIMIT = 4000
ARMS: dict[str, dict[str, Any]] = {
    "rewind": {},
    "stream": {"stream": True},
    "steer": {"tauloop": {"loop_guard": {"action": "steer"}}},
}


def has_looped(reply: Reply) -> bool:
    return not reply["ended"] and repeated_share(reply["tokens"], last=300) >= 0.5


def print_row(name: str, replies: list[Reply]) -> None:
    if not replies:
        return
    shares = [repeated_share(reply["tokens"]) for reply in replies]
    lengths = [len(reply["tokens"]) for reply in replies]
    pooled = sum(share * size for share, size in zip(shares, lengths, strict=True)) / sum(lengths)
    print(
        f"{name:7} {sum(reply['ended'] for reply in replies)} of {len(replies)} end their turn; "
        f"repeated 6-grams {mean(shares):.1%} a reply, {pooled:.1%} of all tokens; "
        f"{mean(reply.get('discarded_tokens', 0) for reply in replies):.0f} tokens discarded"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeating", action="store_true")
    parser.add_argument("model", nargs="?", type=Path)
    arguments = parser.parse_args()
    prompts = [line for path in PROMPTS for line in path.read_text().splitlines()]
    name, tasks = "loops", list(map(repeating_tasks.task, prompts))
    if arguments.repeating:
        name, tasks = "repeating", repeating_tasks.TASKS

    def guarded(arm: str, some: list[Messages], limit: int) -> list[Reply]:
        return collect(name, arguments.model, arm, some, n_predict=limit, **ARMS[arm])

    stock = collect(name, arguments.model, "stock", tasks, n_predict=STOCK_LIMIT)
    if looped := [reply for reply in stock if has_looped(reply)]:
        print_row("stock", looped)
        for arm in ARMS:
            ours = guarded(arm, [reply["messages"] for reply in looped], GUARDED_LIMIT)
            print_row(arm, ours)
            print_row("alarmed", [reply for reply in ours if reply["looped"]])

    ended = [reply for reply in stock if reply["ended"]]
    print_row("sound", ended)
    ours = guarded("rewind", [reply["messages"] for reply in ended], STOCK_LIMIT)
    same = [after["tokens"] == before["tokens"] for before, after in zip(ended, ours, strict=True)]
    print(
        f"Of {len(ended)} replies that ended by themselves, {sum(same)} are unchanged, and "
        f"{sum(reply['looped'] for reply in ours)} raised the alarm."
    )


if __name__ == "__main__":
    main()
