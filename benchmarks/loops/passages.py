"""Ordinary passages of six kinds, from packages that scripts/bench installs.

The guard was tuned on two sets of packages, and the reported figures come from a third.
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


def _first_tuning_files() -> dict[str, list[Path]]:
    data = _package("vega_datasets") / "_data"
    fortunes = Path("/usr/share/games/fortunes").iterdir()
    licences = Path("/usr/share/common-licenses").iterdir()
    return {
        "prose": [
            *(path for path in fortunes if not path.suffix and "art" not in path.name),
            *(path for path in licences if not path.is_symlink()),
        ],
        "code": [*Path(sysconfig.get_path("stdlib")).glob("*.py")],
        "tests": [
            *_package("numpy").glob("**/test_*.py"),
            *_package("pandas").glob("tests/**/test_*.py"),
        ],
        "templated C++": [*Path("/usr/include/eigen3/Eigen/src").glob("**/*.h")],
        "JSON": [*data.glob("*.json"), *Path("/usr/share/iso-codes/json").glob("iso_*.json")],
        "tables": [*data.glob("*.csv")],
    }


def _second_tuning_files() -> dict[str, list[Path]]:
    """Its JSON and tables are far more repetitive than the first set's."""
    manuals = Path("/usr/share/perl").glob("*.*.*/pod/*.pod")
    return {
        "prose": [path for path in manuals if re.search("faq|tut|intro|policy|hack", path.name)],
        "code": [*_package("pip").glob("**/*.py")],
        "tests": [*_package("sympy").glob("**/test_*.py")],
        "templated C++": [*Path("/usr/include/c++").glob("*/bits/*")],
        "JSON": [*_package("botocore").glob("data/**/*.json")],
        "tables": [*_package("statsmodels").glob("datasets/*/*.csv")],
    }


def _held_out_files() -> dict[str, list[Path]]:
    installed = _package("numpy").parent
    code = ("rich", "jinja2", "requests", "huggingface_hub")
    return {
        "prose": [*installed.glob("*.dist-info/METADATA")],
        "code": [path for name in code for path in _package(name).glob("**/*.py")],
        "tests": [*_package("networkx").glob("**/test_*.py")],
        "templated C++": [*_package("torch").glob("include/c10/**/*.h")],
        "JSON": [
            *_package("mimesis").glob("datasets/[de][en]/*.json"),
            *_package("playwright").glob("**/*.json"),
            *_package("ray").glob("**/*.json"),
        ],
        "tables": [*_package("plotnine").glob("data/*.csv")],
    }


SETS = {
    "held-out": _held_out_files,
    "tuning-1": _first_tuning_files,
    "tuning-2": _second_tuning_files,
}


def _forms(path: Path) -> Iterator[str]:
    """A table is read both as CSV and as Markdown."""
    text = path.read_text(errors="replace")[:_MOST_CHARACTERS]
    yield text
    if path.suffix == ".csv":
        yield re.sub(r"(?m)^(.+)$", r"| \1 |", text.replace(",", " | "))


def passages(tokenizer: Any, which: str) -> Iterator[tuple[str, Path, list[int]]]:
    """400 passages, each with its kind and its file. Files take turns to give one."""
    for kind, paths in SETS[which]().items():
        shuffle = random.Random(kind).shuffle
        paths = sorted(path for path in paths if path.stat().st_size > 3000)
        shuffle(paths)
        found = []
        for path in paths[: 2 * _SHARES[kind]]:
            for text in _forms(path):
                ids = tokenizer.encode(text, add_special_tokens=False).ids
                starts = list(range(0, len(ids) - TOKENS + 1, TOKENS))
                shuffle(starts)
                found += [(turn, path, ids[at : at + TOKENS]) for turn, at in enumerate(starts)]
        found.sort(key=lambda each: each[0])
        if which == "held-out":
            del found[: _SHARES[kind]]  # These were looked at while the guard was tuned.
        if len(found) < _SHARES[kind]:
            raise SystemExit(f"there are only {len(found)} passages of {kind}")
        yield from ((kind, path, ids) for _, path, ids in found[: _SHARES[kind]])
