"""LoopDetector from Python. The made texts are modelled on faults reported of other detectors."""

import gzip
import json

import pytest
from harness import ROOT

from tauloop import LoopDetector

with gzip.open(ROOT / "tests/fixtures/made_texts.jsonl.gz") as file:
    MADE = [json.loads(line) for line in file]

# These end before any correct text like them would have to.
TOO_SHORT_FOR_AN_ALARM = {
    "subtitles, Korean word",
    "one kana for ever",
    "OCR, same text with sliding boxes",
    "same tool call within one reply",
}
SENTENCE = "Über die Brücke gehen wir heute noch einmal zum alten Haus. "


@pytest.mark.parametrize("made", MADE, ids=lambda made: made["id"])
def test_made_texts(made):
    detector = LoopDetector()
    detector.feed(made["text"])
    if made["label"] == "sound":
        assert detector.highest != "loop"
    else:
        assert detector.highest == ("suspected" if made["id"] in TOO_SHORT_FOR_AN_ALARM else "loop")


def test_text_and_bytes_cut_anywhere_give_the_same_place_in_characters():
    text = "🦆 Schön!\n" + SENTENCE * 20
    whole, by_bytes = LoopDetector(), LoopDetector()
    assert (whole.verdict, whole.highest, whole.loop_start) == ("sound", "sound", None)
    assert whole.feed(text) == "loop"
    verdicts = [by_bytes.feed(bytes([byte])) for byte in text.encode()]
    assert list(dict.fromkeys(verdicts)) == ["sound", "suspected", "loop"]
    assert whole.loop_start == by_bytes.loop_start == text.index(SENTENCE) + len(SENTENCE)


def test_the_prompt_and_patience_count():
    assert LoopDetector(prompt=f"Schreibe 20 Mal: {SENTENCE}").feed(SENTENCE * 20) == "sound"
    assert LoopDetector(patience=400).feed(SENTENCE * 20) == "suspected"


def test_bad_arguments():
    assert LoopDetector().feed("a lone \ud83d") == "sound"
    with pytest.raises(TypeError, match="str or bytes"):
        LoopDetector().feed([1, 2])
    with pytest.raises(ValueError, match="patience"):
        LoopDetector(patience=0)
