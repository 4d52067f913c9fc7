"""Ordinary passages of six kinds, from packages that are installed for the tests.

Files alternate between a half for tuning and a half for the reported figures, so that no file is
in both.
"""

import importlib.util
import random
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TOKENS = 1000
_SHARES = {"prose": 70, "code": 70, "tests": 70, "templated C++": 70, "JSON": 60, "tables": 60}
_MOST_CHARACTERS = 150_000  # Of a file. It saves time, and keeps one file from filling a kind.


def _package(name: str) -> Path:
    found = importlib.util.find_spec(name)
    if found is None or found.origin is None:
        raise SystemExit(f"the package {name} is needed; scripts/bench installs it")
    return Path(found.origin).parent


def _files() -> dict[str, list[Path]]:
    library, data = Path(sysconfig.get_path("stdlib")), _package("vega_datasets") / "_data"
    fortunes = Path("/usr/share/games/fortunes")
    return {
        "prose": [
            *(path for path in fortunes.iterdir() if not path.suffix and "art" not in path.name),
            *(
                path
                for path in Path("/usr/share/common-licenses").iterdir()
                if not path.is_symlink()
            ),
        ],
        "code": [*library.glob("*.py")],
        "tests": [
            *_package("numpy").glob("**/test_*.py"),
            *_package("pandas").glob("tests/**/test_*.py"),
        ],
        "templated C++": [*Path("/usr/include/eigen3/Eigen/src").glob("**/*.h")],
        "JSON": [*data.glob("*.json"), *Path("/usr/share/iso-codes/json").glob("iso_*.json")],
        "tables": [*data.glob("*.csv")],
    }


def _forms(path: Path) -> Iterator[str]:
    """A table is read both as CSV and as Markdown."""
    text = path.read_text(errors="replace")[:_MOST_CHARACTERS]
    yield text
    if path.suffix == ".csv":
        yield re.sub(r"(?m)^(.+)$", r"| \1 |", text.replace(",", " | "))


def passages(tokenizer: Any, tuning: bool) -> Iterator[tuple[str, Path, list[int]]]:
    """400 passages, each with its kind and its file. Files take turns to give one."""
    for kind, paths in _files().items():
        shuffle = random.Random(kind).shuffle
        paths = sorted(path for path in paths if path.stat().st_size > 3000)[int(tuning) :: 2]
        shuffle(paths)
        found = []
        for path in paths[: 2 * _SHARES[kind]]:
            for text in _forms(path):
                ids = tokenizer.encode(text, add_special_tokens=False).ids
                starts = list(range(0, len(ids) - TOKENS + 1, TOKENS))
                shuffle(starts)
                found += [(turn, path, ids[at : at + TOKENS]) for turn, at in enumerate(starts)]
        found.sort(key=lambda each: each[0])
        if len(found) < _SHARES[kind]:
            raise SystemExit(f"there are only {len(found)} passages of {kind}")
        yield from ((kind, path, ids) for _, path, ids in found[: _SHARES[kind]])
