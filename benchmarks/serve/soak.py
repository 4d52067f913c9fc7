"""Sends `tauloop serve` thousands of requests from 16 clients, and watches its memory.

The model is tiny, so nearly all of the work is the proxy's and the plug-in's. A tenth of the
requests are bad or cut off. It fails if a good one is not answered in full.
"""

import argparse
import importlib
import json
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

serving = importlib.import_module("serving")  # From tests/support, as is tiny_llama.
tiny_llama = importlib.import_module("tiny_llama")
psutil = importlib.import_module("psutil")

CLIENTS, READINGS = 16, 10
TEXT = {"prompt": "The cat", "ignore_eos": True}


def send_good(server: Any, rng: random.Random) -> None:
    # No two configs are the same, so that a cache which only grew would show.
    settings: dict[str, Any] = rng.choice(
        [
            {"temperature": rng.uniform(0.5, 1.5), "dry_multiplier": 0.8},
            {"tauloop": {"loop_guard": {}, "controller": {"tau": rng.uniform(2, 5)}}},
            {"model": "tiny.gguf:balanced"},
        ]
    )
    tokens, stream = rng.randint(1, 40), rng.random() < 0.5
    reply = server.ask(
        "/v1/completions", TEXT | settings | {"max_tokens": tokens, "stream": stream}
    )
    assert (reply[-1] if stream else reply)["tauloop"]["tokens"] == tokens


def send_bad(server: Any, rng: random.Random) -> None:
    all_banned = [[token, False] for token in range(len(tiny_llama.TOKENS))]
    refused = [b'{"prompt": ', TEXT | {"tauloop": "top_p: 7"}, TEXT | {"logit_bias": all_banned}]
    endless = TEXT | {"max_tokens": 2000, "stream": True}
    kind = rng.choice(["refused", "cut off while it is sent", "cut off while it is answered"])
    if kind == "refused":
        server.ask("/completion", rng.choice(refused), 400)
    elif kind == "cut off while it is sent":
        connection = server.connect()
        connection.request("POST", "/completion", json.dumps(endless), {"Content-Length": "9999"})
        connection.close()
    else:
        with server.open("/completion", endless) as response:
            next(serving.events_in(response))


def send(server: Any, number: int) -> None:
    (send_bad if number % 10 == 0 else send_good)(server, random.Random(number))


def usage(process: Any) -> str:
    return f"{process.memory_info().rss / 2**20:6.1f} MiB, {process.num_fds():2} open files"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    # llama-server's heap takes several thousand requests to reach its steady size.
    parser.add_argument("--requests", type=int, default=10_000)
    requests = parser.parse_args().requests
    # llama-server's own cache of prompts would grow to its limit of 8 GiB.
    flags = ["--ctx-size", 16384, "--parallel", 8, "--cache-ram", 0]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(CLIENTS) as pool:
        model = tiny_llama.write_for_llama_server(Path(folder, "tiny.gguf"), context=2048)
        with serving.serve(model, passed_on=flags) as server:
            proxy, between = psutil.Process(server.process.pid), requests // READINGS
            for done in range(between, requests + 1, between):
                list(pool.map(lambda number: send(server, number), range(done - between, done)))
                print(f"{done:5}: the proxy {usage(proxy)}; llama-server {usage(server.inner())}")
            serving.wait_until(lambda: not any(s["is_processing"] for s in server.ask("/slots")))
    print("Every good request was answered, and every slot is free.")


if __name__ == "__main__":
    main()
