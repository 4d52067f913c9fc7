from typing import Any


def distinct_words(run: Any) -> float | None:
    """The share of the text's words that are different from one another."""
    words = run.text.lower().split()
    return len(set(words)) / len(words) if words else None
