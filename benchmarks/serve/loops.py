"""Asks the stock llama-server and `tauloop serve` the same things, greedily, and compares them.

Usage: loops.py [--repeating] [MODEL.gguf], by default SmolLM2-135M in 8 bits.

The requests are every fourth of the loop guard's study, which invite loops. With --repeating, they
are tasks whose right answers repeat. All replies are written to build/bench/, to be read.
"""

import argparse
import importlib
import json
from pathlib import Path
from typing import Any

import repeating_tasks

serving = importlib.import_module("serving")  # From tests/support.

ROOT = Path(__file__).parents[2]
FLAGS = ["--ctx-size", 2048, "--parallel", 1]


def reply_of(server: Any, messages: repeating_tasks.Messages, limit: int) -> dict[str, Any]:
    request = server.ask("/apply-template", {"messages": messages})
    request |= {"temperature": 0, "n_predict": limit, "cache_prompt": False, "return_tokens": True}
    reply = server.ask("/completion", request)
    return {
        "text": reply["content"],
        "tokens": reply["tokens"],
        "ended": reply["stop_type"] == "eos",
        "alarmed": reply.get("tauloop", {}).get("looped"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeating", action="store_true")
    parser.add_argument("model", nargs="?", type=Path)
    arguments = parser.parse_args()
    model = arguments.model or serving.smol_in_8_bits()
    prompts = (ROOT / "configs/studies/texts/loop_prompts.txt").read_text().splitlines()[::4]
    name, tasks, limit = "loops", list(map(repeating_tasks.task, prompts)), 1000
    if arguments.repeating:
        name, tasks, limit = "repeating", repeating_tasks.TASKS, 600

    pairs = []
    with (
        serving.serve(model, passed_on=FLAGS) as ours,
        serving.stock(model, *FLAGS) as stock,
        (ROOT / f"build/bench/{name}-{model.stem}.jsonl").open("w") as file,
    ):
        for messages in tasks:
            before, after = reply_of(stock, messages, limit), reply_of(ours, messages, limit)
            pairs.append((before, after))
            print(json.dumps({"messages": messages, "stock": before, "ours": after}), file=file)
            file.flush()
    cut_off = [after for before, after in pairs if not before["ended"]]
    same = [after["tokens"] == before["tokens"] for before, after in pairs if before["ended"]]
    print(f"Of {len(same)} replies that ended by themselves, {sum(same)} are unchanged.")
    print(
        f"Of {len(cut_off)} that ran to {limit} tokens, {sum(each['alarmed'] for each in cut_off)} "
        f"raised the alarm, and {sum(each['ended'] for each in cut_off)} now end their turn."
    )


if __name__ == "__main__":
    main()
