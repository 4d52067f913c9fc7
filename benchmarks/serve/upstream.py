"""Loads `tauloop serve --upstream` in front of a stand-in, and times it in front of llama-server.

The timings are made as in speed.py. Both sides of a pair use the same llama-server.
"""

import argparse
import importlib
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import speed
from soak import usage

serving = importlib.import_module("serving")  # From tests/support, as are the next two.
stand_in = importlib.import_module("stand_in")
checks = importlib.import_module("upstream_checks")
psutil = importlib.import_module("psutil")

STREAMS, REQUESTS, CLIENTS, READINGS = 200, 10_000, 16, 10


def asking(model: str, stream: bool) -> dict[str, Any]:
    return {"model": model, "messages": [{"role": "user", "content": "?"}], "stream": stream}


def send(server: Any, number: int) -> None:
    """A tenth of the requests loop, and a tenth fail or are dropped. Each has its own model."""
    stream = random.Random(number).random() < 0.5
    if number % 10 == 0:
        reply = server.ask(checks.CHAT, asking(f"loops {number}", stream))
        assert checks.is_cured(serving.text_in(reply))
    elif number % 20 == 1:
        with server.open(checks.CHAT, asking("dies", stream)) as response:
            assert b"error" in response.read()
    elif number % 20 == 11:
        connection = server.connect()
        connection.request("POST", checks.CHAT, json.dumps(asking("stalls", stream)))
        connection.close()
    else:
        assert serving.text_in(server.ask(checks.CHAT, asking(str(number), stream))) == checks.SOUND


def load() -> None:
    with stand_in.running(keeps_requests=False) as upstream:
        with serving.in_front_of(upstream.url) as server, ThreadPoolExecutor(STREAMS) as pool:
            # The stand-in writes no text until all the streams have begun.
            upstream.barrier = threading.Barrier(STREAMS)
            requests = [asking("waits" + " loops" * (each % 2), True) for each in range(STREAMS)]
            replies = pool.map(lambda request: server.ask(checks.CHAT, request), requests)
            texts = map(serving.text_in, replies)
            answered = sum(text == checks.SOUND or checks.is_cured(text) for text in texts)
            print(f"{answered} of {STREAMS} streams at once were answered. Half of them looped.")
        with serving.in_front_of(upstream.url) as server, ThreadPoolExecutor(CLIENTS) as pool:
            proxy, between = psutil.Process(server.process.pid), REQUESTS // READINGS
            for done in range(between, REQUESTS + 1, between):
                list(pool.map(lambda number: send(server, number), range(done - between, done)))
                print(f"{done:5} requests: {usage(proxy)}")


def time_it(rounds: int) -> None:
    flags = ["--ctx-size", 4096, "--parallel", 8]
    with (
        serving.stock(serving.smol_in_8_bits(), *flags) as stock,
        serving.in_front_of(stock.url) as ours,
    ):
        for clients in (1, 8):
            speeds, waits = speed.compare(ours, stock, "default chain", clients, rounds // clients)
            speed.report(f"{clients} at once", speeds, waits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=128, help="pairs of turns")
    rounds = parser.parse_args().rounds
    load()
    time_it(rounds)


if __name__ == "__main__":
    main()
