"""Joins the held-out labels to their texts, which it reads from your clones of the sources."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

GYM = "open-thought/reasoning-gym-eval"
MISGUIDED = "cpldcpu/MisguidedAttention"
ALPACA = "tatsu-lab/alpaca_eval"

COMMITS = {
    GYM: "5f09fecc342a25d693895b7304a9dec43b47f436",
    MISGUIDED: "bbae011e1fb5ce239373cb2f381787baec0dd236",
    ALPACA: "cd543a149df89434d8a54582c0151c0b945c3d20",
}

DEFAULTS = {"mixed": False, "loop_start": None, "sentences": False}
"""What a group of labels means by leaving a field out."""


class Reply(NamedTuple):
    source_row: str
    prompt: str
    text: str


def read_source(clone: Path, repo: str, path: str) -> Any:
    """The file as it was at the labelled commit, whatever the clone has checked out."""
    command = ["git", "-C", str(clone), "cat-file", "blob", f"{COMMITS[repo]}:{path}"]
    git = subprocess.run(command, capture_output=True)
    if git.returncode != 0:
        raise ValueError(
            f"{clone} must be a clone of {repo} with the commit {COMMITS[repo][:8]}: "
            + git.stderr.decode(errors="replace").strip()
        )
    if path.endswith(".jsonl"):
        return [json.loads(line) for line in git.stdout.splitlines()]
    return json.loads(git.stdout)


def find_reply(repo: str, path: str, source: Any, row: str) -> Reply:
    """`row` is an index, a line number from 1, or `QUESTION.SAMPLE`, as suits the file."""
    if repo == ALPACA:
        entry = source[int(row)]
        return Reply(f"[{row}]", entry["instruction"], entry["output"])
    if path.endswith(".jsonl"):
        entry = source[int(row) - 1]
        return Reply(f"line {row}", entry["question"], entry["code"][0])

    question, sample = map(int, row.split("."))
    entry = source["results"][question]
    if repo == GYM:
        text = entry["completions"][sample]["full_model_response"]
        return Reply(f"results[{question}].completions[{sample}]", entry["question"], text)
    thoughts = entry.get("thinking") or []
    parts = (thoughts[sample] if sample < len(thoughts) else None, entry["output"][sample])
    text = "\n\n".join(part for part in parts if part)
    return Reply(f"results[{question}] sample {sample}", entry["prompt"], text)


def labelled_replies(labels: Path, clones: dict[str, Path]) -> Iterator[dict[str, Any]]:
    for line in labels.read_text().splitlines():
        file = json.loads(line)
        repo, path = file["repo"], file["path"]
        source = read_source(clones[repo], repo, path)
        for group in file["groups"]:
            for row in group.pop("rows").split():
                yield {
                    "id": f"{path}#{row}",
                    **DEFAULTS,
                    **group,
                    "source_repo": repo,
                    "source_path": path,
                    **find_reply(repo, path, source, row)._asdict(),
                }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON Lines file to write")
    for flag, repo in (("--gym", GYM), ("--misguided", MISGUIDED), ("--alpaca", ALPACA)):
        parser.add_argument(flag, type=Path, required=True, metavar="CLONE", help=f"of {repo}")
    parser.add_argument("--labels", type=Path, default=Path(__file__).with_name("labels.jsonl"))
    args = parser.parse_args()

    clones = {GYM: args.gym, MISGUIDED: args.misguided, ALPACA: args.alpaca}
    partial = args.output.with_name(args.output.name + ".partial")
    try:
        lines = [json.dumps(reply) + "\n" for reply in labelled_replies(args.labels, clones)]
        partial.write_text("".join(lines))
        partial.replace(args.output)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"Wrote {len(lines):,} replies to {args.output}", file=sys.stderr)


if __name__ == "__main__":
    main()
