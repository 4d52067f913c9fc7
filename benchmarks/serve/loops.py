"""Asks the stock llama-server and `tauloop serve` the same things, greedily, and counts the loops.

The prompts are every fourth of those in the loop guard's study. All replies are written to
build/bench/served_replies.jsonl, to be read.
"""

import importlib
import json
from pathlib import Path
from typing import Any

serving = importlib.import_module("serving")  # From tests/support.

ROOT = Path(__file__).parents[2]
PROMPTS = (ROOT / "configs/studies/texts/loop_prompts.txt").read_text().splitlines()[::4]
FLAGS = ["--ctx-size", 2048, "--parallel", 1, "--ubatch-size", 16]


def reply_of(server: Any, prompt: str) -> dict[str, Any]:
    request = {"messages": [{"role": "user", "content": prompt}], "temperature": 0}
    reply = server.ask(
        "/v1/chat/completions", request | {"max_tokens": 1000, "cache_prompt": False}
    )
    choice = reply["choices"][0]
    return {"text": choice["message"]["content"], "ended": choice["finish_reason"] == "stop"}


def main() -> None:
    model, pairs = serving.smol_in_8_bits(), []
    with (
        serving.serve(model, passed_on=FLAGS) as ours,
        serving.stock(model, *FLAGS) as stock,
        (ROOT / "build/bench/served_replies.jsonl").open("w") as file,
    ):
        for prompt in PROMPTS:
            before, after = reply_of(stock, prompt), reply_of(ours, prompt)
            pairs.append((before, after))
            print(json.dumps({"prompt": prompt, "stock": before, "ours": after}), file=file)
            file.flush()
    cut_off = [after["ended"] for before, after in pairs if not before["ended"]]
    same = [after == before for before, after in pairs if before["ended"]]
    print(f"Of {len(cut_off)} replies that ran to the limit, {sum(cut_off)} now end their turn.")
    print(f"Of {len(same)} that ended by themselves, {sum(same)} are unchanged.")


if __name__ == "__main__":
    main()
