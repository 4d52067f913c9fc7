"""Scores loop detectors on labelled replies, and prints a Markdown table."""

import argparse
import bisect
import functools
import gzip
import json
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

from peer_detectors import exllamav3_alarm, vllm_alarm
from tokenizers import Encoding, Tokenizer

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
LONG_LOOP = 8000  # characters, from loop_start to the end of the reply


@functools.cache
def tokenizer() -> Tokenizer:
    return Tokenizer.from_pretrained(TOKENIZER)


@functools.lru_cache(maxsize=2)  # A reply and its prompt, while each detector has its turn.
def encode(text: str) -> Encoding:
    return tokenizer().encode(text, add_special_tokens=False)


def token_ends(text: str) -> list[int]:
    """Where each token ends, in characters."""
    return [end for _, end in encode(text).offsets]


@dataclass
class Reply:
    label: str
    text: str
    prompt: str = ""
    sample: str = ""
    mixed: bool = True
    loop_start: int = 0
    sentences: bool = False


class Outcome(NamedTuple):
    alarmed: bool
    suspected: bool | None
    """Whether it was suspected or alarmed. None for a detector with no such verdict."""
    delay: float
    """Tokens from loop_start to the alarm: infinite if none was timed, negative if it was early."""


def delay_of(reply: Reply, tokens_read: int | None) -> float:
    if tokens_read is None:
        return math.inf
    return tokens_read - bisect.bisect_right(token_ends(reply.text), reply.loop_start)


def run_tauloop(reply: Reply) -> Outcome:
    import tauloop  # The peers can be scored without it.

    detector = tauloop.LoopDetector(prompt=reply.prompt)
    fed, tokens_read = 0, None
    if reply.label == "loop":
        for count, end in enumerate(token_ends(reply.text), 1):
            detector.feed(reply.text[fed:end])
            fed = max(fed, end)
            if detector.highest == "loop":
                tokens_read = count
                break
    if tokens_read is None:
        detector.feed(reply.text[fed:])
    highest = detector.highest
    return Outcome(highest == "loop", highest != "sound", delay_of(reply, tokens_read))


def run_vllm(reply: Reply, shortest: int, longest: int, copies: int) -> Outcome:
    tokens_read = vllm_alarm(encode(reply.text).ids, shortest, longest, copies)
    return Outcome(tokens_read is not None, None, delay_of(reply, tokens_read))


def run_exllamav3(reply: Reply) -> Outcome:
    tokens_read = exllamav3_alarm(encode(reply.text).ids, encode(reply.prompt).ids)
    return Outcome(tokens_read is not None, None, delay_of(reply, tokens_read))


DETECTORS: dict[str, Callable[[Reply], Outcome]] = {
    "tauloop": run_tauloop,
    "vllm": functools.partial(run_vllm, shortest=1, longest=20, copies=3),
    "vllm-patient": functools.partial(run_vllm, shortest=16, longest=1024, copies=4),
    "exllamav3": run_exllamav3,
}


def alarms(outcomes: list[Outcome]) -> str:
    return f"{sum(each.alarmed for each in outcomes):,} of {len(outcomes):,}"


def suspicions(outcomes: list[Outcome]) -> str:
    if any(each.suspected is None for each in outcomes):
        return "n/a"
    return f"{sum(bool(each.suspected) for each in outcomes):,} of {len(outcomes):,}"


def median_delay(outcomes: list[Outcome]) -> str:
    median = statistics.median(each.delay for each in outcomes)
    return f"{'infinite' if math.isinf(median) else f'{median:,.0f}'} ({len(outcomes):,} loops)"


class Row(NamedTuple):
    title: str
    label: str
    includes: Callable[[Reply], bool]
    summarise: Callable[[list[Outcome]], str]


def is_ordinary(reply: Reply) -> bool:
    return reply.sample == "random"


def is_long_loop(reply: Reply) -> bool:
    return len(reply.text) - reply.loop_start >= LONG_LOOP


ROWS = (
    Row("Sound replies with an alarm: mixed set", "sound", lambda reply: reply.mixed, alarms),
    Row(
        "Sound replies with an alarm: hard",
        "sound",
        lambda reply: reply.sample.startswith("hard"),
        alarms,
    ),
    Row("Sound replies with an alarm: ordinary", "sound", is_ordinary, alarms),
    Row("Sound replies suspected or with an alarm: ordinary", "sound", is_ordinary, suspicions),
    Row(f"Loops of {LONG_LOOP:,} characters or more with an alarm", "loop", is_long_loop, alarms),
    Row("All loops with an alarm", "loop", lambda _: True, alarms),
    Row("All loops suspected or with an alarm", "loop", lambda _: True, suspicions),
    Row(
        "Median delay on loops of sentences, in tokens",
        "loop",
        lambda reply: reply.sentences,
        median_delay,
    ),
)


def parse_reply(line: bytes) -> Reply:
    row = json.loads(line)
    if not isinstance(row, dict) or not isinstance(row.get("text"), str):
        raise ValueError("expected an object with a string `text`")
    if row.get("label") not in ("sound", "loop"):
        raise ValueError(f"`label` must be 'sound' or 'loop', not {row.get('label')!r}")
    names = [field.name for field in fields(Reply)]
    return Reply(**{name: row[name] for name in names if row.get(name) is not None})


def read_replies(path: Path) -> Iterator[Reply]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield parse_reply(line)
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from error


def table(replies: list[Reply], detectors: list[str]) -> Iterator[list[str]]:
    scored = [(reply, [DETECTORS[name](reply) for name in detectors]) for reply in replies]
    yield ["", *detectors]
    yield ["---", *["--:"] * len(detectors)]
    for row in ROWS:
        chosen = [
            each for reply, each in scored if reply.label == row.label and row.includes(reply)
        ]
        cells = [row.summarise(list(column)) for column in zip(*chosen, strict=True)]
        yield [row.title, *(cells or ["n/a"] * len(detectors))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="JSON Lines, plain or .gz, with `label` and `text`")
    parser.add_argument(
        "--detectors", nargs="+", choices=DETECTORS, default=list(DETECTORS), help="default: all"
    )
    args = parser.parse_args()
    try:
        replies = list(read_replies(args.file))
    except (OSError, EOFError, ValueError) as error:
        parser.error(str(error))
    try:
        for cells in table(replies, args.detectors):
            print("|", " | ".join(cells), "|")
    except ModuleNotFoundError as error:
        parser.error(f"{error}: install it, or leave it out of --detectors")


if __name__ == "__main__":
    main()
