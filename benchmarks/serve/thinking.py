"""Asks a thinking model questions greedily, and gives those that make it loop to `tauloop serve`.

Usage: thinking.py MODEL.gguf, for a model that ends its thinking with </think>.

All replies are kept in build/bench/, to be read. A later run goes on from those.
"""

import csv
import re
import sys
from pathlib import Path

from replies import Reply, collect, repeated_share

LIMIT = 3000


def is_stuck(tokens: list[int]) -> bool:
    return len(tokens) >= 500 and repeated_share(tokens, last=400) >= 0.95


def answer_in(reply: Reply) -> str:
    return str(reply["text"]).partition("</think>")[2].strip()


def main() -> None:
    model = Path(sys.argv[1])
    with Path(__file__).with_name("questions.csv").open() as file:
        right = {row["question"]: row["answer"] for row in csv.DictReader(file)}
    tasks = [[{"role": "user", "content": question}] for question in right]

    # A model that is stuck is not left to run to the limit, which would take hours.
    def until(tokens: list[int]) -> bool:
        return len(tokens) % 50 == 0 and is_stuck(tokens)

    stock = collect("thinking", model, "stock", tasks, n_predict=LIMIT, stream=True, until=until)
    looped = [reply for reply in stock if is_stuck(reply["tokens"]) and not answer_in(reply)]
    print(f"The thinking loops on {len(looped)} of {len(tasks)} questions, which get no answer.")
    ours = collect(
        "thinking", model, "rewind", [reply["messages"] for reply in looped], n_predict=LIMIT
    )
    answered = [reply for reply in ours if reply["ended"] and answer_in(reply)]
    are_right = [
        bool(re.search(rf"\b({right[reply['messages'][0]['content']]})\b", answer_in(reply), re.I))
        for reply in answered
    ]
    print(
        f"With the guard, {sum(reply['looped'] for reply in ours)} raise the alarm, "
        f"{len(answered)} reach an answer, and {sum(are_right)} of those name the right one."
    )


if __name__ == "__main__":
    main()
