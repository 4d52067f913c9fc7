"""Asks a server many things greedily, and keeps the replies in a file, to be read or resumed."""

import contextlib
import importlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

serving = importlib.import_module("serving")  # From tests/support.

FOLDER = Path(__file__).parents[2] / "build/bench"
Reply = dict[str, Any]
Messages = list[dict[str, str]]


def repeated_share(tokens: list[int], last: int | None = None) -> float:
    """The share of the tokens, or of the last of them, that end a 6-gram which has come before."""
    seen, repeated = set(), []
    for end in range(1, len(tokens) + 1):
        gram = tuple(tokens[max(0, end - 6) : end])
        repeated.append(gram in seen)
        seen.add(gram)
    counted = repeated[-last:] if last else repeated
    return sum(counted) / max(1, len(counted))


def ask(
    server: Any, messages: Messages, until: Callable[[list[int]], bool] | None = None, **fields: Any
) -> Reply:
    """A stream is hung up on as soon as `until` is true of its tokens."""
    request = server.ask("/apply-template", {"messages": messages})
    request |= {"temperature": 0, "seed": 1, "cache_prompt": False, "return_tokens": True} | fields
    text, tokens = "", []
    with server.open("/completion", request, timeout=None) as response:
        for event in serving.events_in(response) if fields.get("stream") else [json.load(response)]:
            text += event["content"]
            tokens += event["tokens"]
            if until and until(tokens):
                break
    own = {
        "messages": messages,
        "text": text,
        "tokens": tokens,
        "ended": event.get("stop_type") == "eos",
    }
    return {**event.get("tauloop", {}), **own}


def chat(server: Any, messages: Messages, n_predict: int, stream: bool = False) -> Reply:
    """Through the route that every server has. The text is then cut into tokens anew."""
    request = {"messages": messages, "temperature": 0, "seed": 1, "max_tokens": n_predict}
    reply = server.ask("/v1/chat/completions", request | {"stream": stream}, timeout=None)
    text = serving.text_in(reply)
    tokens = server.ask("/tokenize", {"content": text})["tokens"]
    ended = "stop" in serving.found(reply, "finish_reason")
    own = {"messages": messages, "text": text, "tokens": tokens, "ended": ended}
    return {**serving.figures_in(reply), **own}


@contextlib.contextmanager
def server_for(arm: str, model: Path, flags: list[Any]) -> Iterator[Any]:
    if arm == "stock":
        with serving.stock(model, *flags) as server:
            yield server
    elif arm.startswith("upstream"):
        with serving.stock(model, *flags) as stock, serving.in_front_of(stock.url) as server:
            yield server
    else:
        with serving.serve(model, passed_on=flags) as server:
            yield server


def collect(
    name: str, model: Path | None, arm: str, tasks: list[Messages], slots: int = 8, **fields: Any
) -> list[Reply]:
    """The replies, in order. The arm "stock" asks llama-server, and any other `tauloop serve`.

    Several slots are far quicker. But with some quantisations a token's logits then depend on its
    batch, so a reply can differ from run to run.
    """
    model = model or serving.smol_in_8_bits()
    path = FOLDER / f"{name}-{model.stem}-{arm}.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    known = {str(reply["messages"]): reply for reply in map(json.loads, lines)}
    if missing := [messages for messages in tasks if str(messages) not in known]:
        flags = [
            "--parallel",
            slots,
            "--ctx-size",
            slots * (fields["n_predict"] + 1024),
            "--cache-ram",
            0,
        ]
        how: Callable[..., Reply] = chat if arm.startswith("upstream") else ask
        with (
            server_for(arm, model, flags) as server,
            ThreadPoolExecutor(slots) as pool,
            path.open("a") as file,
        ):
            for done in as_completed(
                [pool.submit(how, server, each, **fields) for each in missing]
            ):
                reply = done.result()
                known[str(reply["messages"])] = reply
                print(json.dumps(reply), file=file, flush=True)
    return [known[str(messages)] for messages in tasks]
