"""Asks a server many things greedily, and keeps the replies in a file, to be read or resumed."""

import importlib
import json
from collections.abc import Callable, Iterable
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


def ask(server: Any, messages: Messages, limit: int, **fields: Any) -> Reply:
    """With `stream`, it hangs up as soon as `until(tokens)` is true."""
    until = fields.pop("until", lambda tokens: False)
    request = server.ask("/apply-template", {"messages": messages})
    request |= {"temperature": 0, "n_predict": limit, "cache_prompt": False, "return_tokens": True}
    text, tokens = "", []
    with server.open("/completion", request | fields) as response:
        for event in serving.events_in(response) if fields.get("stream") else [json.load(response)]:
            text += event["content"]
            tokens += event["tokens"]
            if until(tokens):
                break
    ended = event.get("stop_type") == "eos"
    return {"text": text, "tokens": tokens, "ended": ended} | event.get("tauloop", {}) | {
        "tokens": tokens
    }


def collect(
    name: str,
    tasks: Iterable[Messages],
    start: Callable[[], Any],
    reply_to: Callable[[Any, Messages], Reply],
    at_once: int,
) -> list[Reply]:
    """The replies, in order. A server is started only if the file `name` lacks some of them."""
    path = FOLDER / f"{name}.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    known = {json.dumps(reply["messages"]): reply for reply in map(json.loads, lines)}
    wanted = {json.dumps(messages): messages for messages in tasks}
    if missing := [key for key in wanted if key not in known]:
        with start() as server, ThreadPoolExecutor(at_once) as pool, path.open("a") as file:
            keys = {pool.submit(reply_to, server, wanted[key]): key for key in missing}
            for done in as_completed(keys):
                known[keys[done]] = {"messages": wanted[keys[done]]} | done.result()
                print(json.dumps(known[keys[done]]), file=file, flush=True)
    return [known[key] for key in wanted]
