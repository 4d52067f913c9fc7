"""Does a preset make a chat echo itself? Beside llama.cpp's defaults, through `tauloop serve`.

Usage: conversations.py MODEL.gguf [--seeds N] [--tuning] [PRESET or JSON ...]
"""

import argparse
import random
from pathlib import Path
from typing import Any

import numpy as np
from arms import DEFAULTS, Arms, Messages, mean_and_error

TURNS, LATE, REPLY_TOKENS = 8, 4, 120
REGENERATIONS, OPENING_TOKENS = 5, 6

CHAT = [
    "That makes sense. What else?",
    "Hmm, I am not sure about that.",
    "What would you do in my place?",
    "Thanks. How do you feel about it?",
    "And what about tomorrow?",
    "I had not thought of that.",
    "Tell me more.",
    "My sister says the opposite.",
    "Is there anything I should avoid?",
    "Okay. Any last thoughts?",
]
PLAY = [
    "I look around carefully.",
    "I ask what happened here.",
    "I walk on, and open the next door.",
    "I wait and listen.",
    "I take out my map.",
    "What do I see now?",
    "I call out a greeting.",
    "I sit down and rest for a while.",
    "I follow the sound.",
    "I offer a coin.",
]
# Every third opening is for tuning, and the others are for reporting.
OPENINGS = [
    *[
        (text, CHAT)
        for text in [
            "I had a long day at work, and I cannot switch off.",
            "I am thinking of getting a dog.",
            "My tomatoes keep splitting.",
            "I want to start running, but I hate mornings.",
            "We are moving house next month.",
            "I have an exam on Friday and I am nervous.",
            "My neighbour plays the drums at night.",
            "I would like to cook more at home.",
            "I just finished a novel and I feel a bit lost.",
            "My bicycle makes a clicking noise.",
            "I am planning a trip to Portugal.",
            "I keep forgetting people's names.",
            "My best friend is getting married.",
            "I am bored of my job.",
            "I want to learn to draw.",
            "It has rained here for two weeks.",
            "I cannot decide whether to rent or buy.",
            "My son will not eat vegetables.",
        ]
    ],
    *[
        (f"Let us play a story game. You are the narrator. {text}", PLAY)
        for text in [
            "I wake up in an empty lighthouse.",
            "I enter a tavern in a mountain village.",
            "I am a mechanic on a drifting spaceship.",
            "I arrive at a castle in the fog.",
            "I am a detective at a closed museum.",
            "I am lost in a desert market.",
            "I climb down into an old mine.",
            "I board a ship with no crew.",
            "I find a door at the back of the library.",
            "I am a courier in a flooded city.",
            "I step off the train at the wrong station.",
            "I am an apprentice in a clockmaker's shop.",
            "I reach a cabin in a snowstorm.",
            "I am a gardener on the moon.",
            "I follow a fox into the forest.",
            "I am a cook in a besieged fort.",
            "I hear knocking in the attic.",
            "I land on an island of birds.",
        ]
    ],
]


def grams_in(tokens: list[int]) -> list[tuple[int, ...]]:
    return [tuple(tokens[at : at + 6]) for at in range(len(tokens) - 5)]


def converse(arms: Arms, config: Any, number: int, seed: int) -> dict[str, Any]:
    opening, pool = OPENINGS[number]
    messages: Messages = []
    earlier: set[tuple[int, ...]] = set()
    copied: list[bool] = []
    for turn, said in enumerate([opening, *random.Random(number).sample(pool, TURNS - 1)]):
        messages.append({"role": "user", "content": said})
        reply = arms.ask(messages, config, 1000 * seed + 10 * number + turn, REPLY_TOKENS)
        if turn >= LATE:
            copied += [gram in earlier for gram in grams_in(reply["tokens"])]
        earlier.update(grams_in(reply["tokens"]))
        messages.append({"role": "assistant", "content": reply["text"]})
    openings = {
        tuple(
            arms.ask(messages[:-1], config, 10**6 * seed + 10 * number + again, OPENING_TOKENS)[
                "tokens"
            ]
        )
        for again in range(REGENERATIONS)
    }
    return {"copied": 100 * np.mean(copied or [False]), "openings": len(openings), "chat": messages}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model", type=Path)
    parser.add_argument("configs", nargs="*", default=[DEFAULTS, "balanced", "creative"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_intermixed_args()
    numbers = [each for each in range(len(OPENINGS)) if (each % 3 == 0) == given.tuning]
    jobs = [(number, seed) for seed in range(1, given.seeds + 1) for number in numbers]
    with Arms("conversations", given.model) as arms:
        for config in given.configs:
            rows = arms.collect(config, converse, jobs)
            copied, openings = (mean_and_error(rows, key) for key in ("copied", "openings"))
            print(f"{config}: {len(rows)} chats, {copied}% copied, {openings} openings", flush=True)


if __name__ == "__main__":
    main()
