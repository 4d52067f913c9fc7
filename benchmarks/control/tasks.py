"""How often a preset is right in code that follows prose, in sums and in quotations.

Usage: tasks.py MODEL.gguf [--seeds N] [--kinds KIND,...] [PRESET or JSON ...]
The model's code is run, in a process of its own.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from arms import DEFAULTS, Arms, Row, mean_and_error

QUOTING = Path(__file__).parents[2] / "configs/studies/texts/quoting_chat.jsonl"
TOKENS = {"code": 500, "sum": 300, "recall": 32, "copy": 32}

# What to explain first, the function, what it returns, and a check of it.
CODE = [
    (
        "prime numbers",
        "is_prime(n)",
        "whether n is prime",
        "[n for n in range(12) if f(n)] == [2, 3, 5, 7, 11]",
    ),
    (
        "palindromes",
        "is_palindrome(s)",
        "whether s reads the same backwards",
        "f('level') and not f('lever')",
    ),
    ("factorials", "factorial(n)", "the factorial of n", "f(0) == 1 and f(6) == 720"),
    (
        "the Fibonacci numbers",
        "fib(n)",
        "the nth one, with fib(0) = 0",
        "f(1) == 1 and f(10) == 55",
    ),
    ("Euclid's algorithm", "gcd(a, b)", "their greatest common divisor", "f(84, 36) == 12"),
    ("leap years", "is_leap(year)", "whether it is one", "f(2000) and f(2024) and not f(1900)"),
    (
        "the median",
        "median(xs)",
        "the median of a list",
        "f([3, 1, 2]) == 2 and f([4, 1, 3, 2]) == 2.5",
    ),
    ("vowels", "count_vowels(s)", "how many vowels s has", "f('education') == 5"),
    (
        "anagrams",
        "is_anagram(a, b)",
        "whether they are anagrams",
        "f('stone', 'notes') and not f('aab', 'abb')",
    ),
    (
        "binary search",
        "search(xs, x)",
        "the index of x in a sorted list, or -1",
        "f([1, 3, 5, 7], 7) == 3 and f([1, 3], 2) == -1",
    ),
    (
        "temperature scales",
        "to_celsius(f)",
        "the Celsius value of f degrees Fahrenheit",
        "round(f(212)) == 100",
    ),
    ("checksums", "digit_sum(n)", "the sum of the digits of n", "f(9045) == 18"),
    (
        "duplicates in data",
        "unique(xs)",
        "the list without duplicates, in its order",
        "f([3, 1, 3, 2, 1]) == [3, 1, 2]",
    ),
    (
        "nested lists",
        "flatten(xs)",
        "one list from a list of lists",
        "f([[1, 2], [], [3]]) == [1, 2, 3]",
    ),
    (
        "matrices",
        "transpose(m)",
        "the transpose, as a list of lists",
        "f([[1, 2, 3], [4, 5, 6]]) == [[1, 4], [2, 5], [3, 6]]",
    ),
    (
        "word frequencies",
        "count_words(s)",
        "a dict from each word to its count",
        "f('a b a') == {'a': 2, 'b': 1}",
    ),
    (
        "balanced brackets",
        "is_balanced(s)",
        "whether the round brackets in s match",
        "f('(())()') and not f('())(')",
    ),
    ("the Collatz problem", "steps(n)", "how many steps take n to 1", "f(6) == 8"),
    (
        "running totals",
        "running_sum(xs)",
        "the list of running totals",
        "f([1, 2, 3]) == [1, 3, 6]",
    ),
    (
        "merge sort",
        "merge(a, b)",
        "two sorted lists merged into one",
        "f([1, 4], [2, 3, 5]) == [1, 2, 3, 4, 5]",
    ),
    (
        "the dot product",
        "dot(a, b)",
        "the dot product of two lists",
        "f([1, 2, 3], [4, 5, 6]) == 32",
    ),
    ("perfect numbers", "is_perfect(n)", "whether n is one", "f(28) and not f(12)"),
    (
        "the Hamming distance",
        "hamming(a, b)",
        "that distance for two strings",
        "f('karolin', 'kathrin') == 3",
    ),
    ("binary numbers", "count_ones(n)", "how many ones n has in binary", "f(13) == 3"),
]
SUMS = [
    (
        "A shelf has {a} boxes with {b} pens in each. {c} pens are sold. How many are left?",
        lambda a, b, c: a * b - c,
    ),
    (
        "Mia has {c} coins, and saves {a} more each week for {b} weeks. How many has she then?",
        lambda a, b, c: c + a * b,
    ),
    (
        "A ticket costs {a} euros and a drink {b}. What do {c} tickets and one drink cost?",
        lambda a, b, c: a * c + b,
    ),
    (
        "A bus has {c} people. {a} get on, and at the next stop {b} get on. How many are on it?",
        lambda a, b, c: a + b + c,
    ),
]


def make_tasks() -> list[Row]:
    tasks = []
    for topic, call, result, check in CODE:
        prompt = (
            f"First write one paragraph about {topic} for a beginner. "
            f"Then write a Python function `{call}` that returns {result}."
        )
        tasks.append(
            {
                "kind": "code",
                "prompt": prompt,
                "answer": f"f = {call.split('(')[0]}; assert {check}",
            }
        )
    chance = random.Random(1)
    for text, answer in SUMS * 5:
        a, b, c = chance.randint(6, 19), chance.randint(4, 9), chance.randint(11, 23)
        prompt = text.format(a=a, b=b, c=c) + " Work step by step, and end with the answer."
        tasks.append({"kind": "sum", "prompt": prompt, "answer": str(answer(a, b, c))})  # type: ignore[no-untyped-call]
    return tasks + [json.loads(line) for line in QUOTING.read_text().splitlines()]


TASKS = make_tasks()


def passes(reply: str, check: str) -> bool:
    code = re.search(r"```\w*\n(.*?def .*?)(```|\Z)", reply, re.DOTALL)
    # Only the definitions are run, and not the model's examples of their use.
    runner = (
        "import ast, sys; tree = ast.parse(sys.stdin.read());"
        "kinds = ast.FunctionDef, ast.Import, ast.ImportFrom;"
        "tree.body = [each for each in tree.body if isinstance(each, kinds)];"
        f"exec(compile(tree, 'reply', 'exec')); {check}"
    )
    with tempfile.TemporaryDirectory() as folder:
        command = ["timeout", "10", sys.executable, "-I", "-c", runner]
        done = subprocess.run(
            command,
            input=code[1] if code else "",
            text=True,
            cwd=folder,
            capture_output=True,
            check=False,
        )
    return done.returncode == 0


def attempt(arms: Arms, config: Any, number: int, seed: int) -> Row:
    task = TASKS[number]
    messages = task.get("messages") or [{"role": "user", "content": task["prompt"]}]
    text = arms.ask(messages, config, 1000 * seed + number, TOKENS[task["kind"]])["text"]
    if task["kind"] == "code":
        is_right = passes(text, task["answer"])
    elif task["kind"] == "sum":
        is_right = task["answer"] in re.findall(r"\d+", text.strip().split("\n")[-1])
    else:
        is_right = task["answer"].lower() in text.lower()
    return {"right": 100 * is_right, "text": text}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model", type=Path)
    parser.add_argument("configs", nargs="*", default=[DEFAULTS, "balanced", '{"temperature":0.8}'])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--kinds", default=",".join(TOKENS))
    given = parser.parse_intermixed_args()
    with Arms("tasks", given.model) as arms:
        for config in given.configs:
            for kind in given.kinds.split(","):
                numbers = [at for at, task in enumerate(TASKS) if task["kind"] == kind]
                jobs = [(at, seed) for seed in range(1, given.seeds + 1) for at in numbers]
                rows = arms.collect(config, attempt, jobs)
                print(
                    f"{config}, {kind}: {mean_and_error(rows, 'right')}% of {len(rows)}", flush=True
                )


if __name__ == "__main__":
    main()
