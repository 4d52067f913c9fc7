"""Times `tauloop serve` beside the stock llama-server, on SmolLM2-135M-Instruct.

Both servers stay up and take many short turns, so a machine whose speed drifts slows both alike.
Even identical processes differ a little in speed, so both are also restarted several times.
Each figure is the median over those pairs of turns, with its 95% interval.
"""

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

serving = importlib.import_module("serving")  # From tests/support.

SETTINGS = {"default chain": {}, "Mirostat v2": {"mirostat": 2}}
THINGS = ["lighthouse", "train", "garden", "robot", "baker", "river", "violin", "storm"]

STARTS = 4

Request = dict[str, Any]
Pairs = list[tuple[float, float]]


def stream(server: Any, request: Request, thing: str) -> float:
    """Reads one whole streamed reply, and returns the seconds to its first token."""
    messages = [{"role": "user", "content": f"Write a long story about a {thing}."}]
    body = request | {"messages": messages, "stream": True, "ignore_eos": True}
    began = time.perf_counter()
    with server.open("/v1/chat/completions", body) as response:
        events = serving.events_in(response)
        last = next(events)
        wait = time.perf_counter() - began
        last = [last, *events][-1]
    assert last["timings"]["predicted_n"] == request["max_tokens"]
    return wait


def turn(server: Any, request: Request, clients: int) -> tuple[float, float]:
    """Tokens a second over all the clients, and their mean milliseconds to the first token."""
    with ThreadPoolExecutor(clients) as pool:
        began = time.perf_counter()
        waits = list(pool.map(lambda thing: stream(server, request, thing), THINGS[:clients]))
        seconds = time.perf_counter() - began
    return clients * request["max_tokens"] / seconds, 1000 * statistics.mean(waits)


def pairs(ours: Any, stock: Any, count: int, measure: Callable[[Any], float]) -> Pairs:
    """Our figure and the stock server's, `count` times. Who goes first alternates."""
    for server in (ours, stock):
        measure(server)  # This fills the prompt cache.
    turns = [(ours, stock) if number % 2 else (stock, ours) for number in range(count)]
    figures = [{server: measure(server) for server in order} for order in turns]
    return [(each[ours], each[stock]) for each in figures]


def summary(figures: Pairs, compare: Callable[[float, float], float]) -> str:
    values = sorted(compare(*pair) for pair in figures)
    # How many values lie below the true median is binomial, with a deviation of sqrt(n) / 2.
    rank = max(0, int(len(values) / 2 - 1.96 * len(values) ** 0.5 / 2) - 1)
    low, middle, high = values[rank], statistics.median(values), values[-1 - rank]
    ours, stock = (statistics.median(side) for side in zip(*figures, strict=True))
    return f"{ours:7.1f} against {stock:7.1f}: {middle:6.3f} ({low:.3f} to {high:.3f})"


def compare(ours: Any, stock: Any, name: str, clients: int, rounds: int) -> tuple[Pairs, Pairs]:
    """The two servers' speeds, and their waits for the first token."""
    long, short = (SETTINGS[name] | {"max_tokens": tokens} for tokens in (16, 1))
    speeds = pairs(ours, stock, rounds, lambda server: turn(server, long, clients)[0])
    # The waits are quick to time, and with several clients they vary widely.
    waits = pairs(ours, stock, 8 * rounds, lambda server: turn(server, short, clients)[1])
    return speeds, waits


def report(case: str, speeds: Pairs, waits: Pairs) -> None:
    print(case)
    print(f"  tokens a second, and their ratio: {summary(speeds, lambda a, b: a / b)}")
    print(f"  ms to a first token, and our lag: {summary(waits, lambda a, b: a - b)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="llama-server's threads")
    parser.add_argument("--rounds", type=int, default=32, help="pairs of turns after each start")
    options = parser.parse_args()
    model = serving.smol_in_8_bits()
    flags = ["--ctx-size", 4096, "--parallel", 8, "--threads", options.threads]
    cases = [(name, clients) for name in SETTINGS for clients in (1, 8)]
    figures: dict[tuple[str, int], tuple[Pairs, Pairs]] = {case: ([], []) for case in cases}
    for start in range(STARTS):
        print(f"Timing, part {start + 1} of {STARTS}", file=sys.stderr)
        with serving.serve(model, passed_on=flags) as ours, serving.stock(model, *flags) as stock:
            for (name, clients), (speeds, waits) in figures.items():
                rounds = max(1, options.rounds // clients)  # A turn of 8 takes 8 times as long.
                new_speeds, new_waits = compare(ours, stock, name, clients, rounds)
                speeds += new_speeds
                waits += new_waits
    for (name, clients), (speeds, waits) in figures.items():
        report(f"{name}, {clients} at once", speeds, waits)


if __name__ == "__main__":
    main()
