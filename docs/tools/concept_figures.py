"""Draws the figures of docs/concepts.md from texts that GPT-2 writes. It needs gnuplot."""

import json
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from statistics import mean
from typing import Any

ROOT = Path(__file__).parents[2]
PROMPT = "The last train had gone, and Mara was alone on the platform when"

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = '"#0072b2"', '"#d55e00"', '"#009e73"', '"#777777"'

Trace = list[dict[str, Any]]


def trace_of(*arguments: str) -> Trace:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.jsonl"
        command = [str(ROOT / "build/release/bin/tauloop"), *arguments, "--trace", str(path)]
        subprocess.run(command, check=True)
        return [json.loads(line) for line in path.read_text().splitlines()]


def generated(tokens: int, *flags: str, prompt: str = PROMPT) -> Trace:
    common = ["--prompt", prompt, "--seed", "1", "--ignore-eos", "--max-tokens", str(tokens)]
    return trace_of("generate", *common, *flags)


def running_mean(trace: Trace, window: int) -> list[tuple[int, float]]:
    surprises = [step["surprise_bits"] for step in trace]
    return [(end, mean(surprises[end - window : end])) for end in range(window, len(trace) + 1)]


def draw(name: str, script: str, **tables: Iterable[Iterable[object]]) -> None:
    """Each table is given to the script as the data block of its name."""
    blocks = "".join(
        f"${table} << END\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows) + "END\n"
        for table, rows in tables.items()
    )
    frame = f"""
        set terminal svg size 760,300 font "sans-serif,13" background "white" noenhanced
        set output "{ROOT}/docs/figures/{name}.svg"
        set border 3; set tics nomirror out; set key above; set yrange [0:*]
    """
    subprocess.run(["gnuplot"], input=blocks + frame + script, text=True, check=True)


def draw_surprise() -> None:
    trace = trace_of("score", "--prompt", "She", "--text", " poured a cup of tea for the walrus.")
    level = mean(step["surprise_bits"] for step in trace)
    draw(
        "concept_surprise",
        f"""
        set ylabel "Surprise, in bits"; set style fill solid; set boxwidth 0.6
        plot $tokens using 0:2:xtic(1) with boxes lc {BLUE} title "Each token's surprise", \\
             {level} dt 2 lw 2 lc {ORANGE} title "Their mean, the cross-entropy: {level:.1f} bits"
        """,
        tokens=[(step["text"].strip(), step["surprise_bits"]) for step in trace],
    )


def draw_traps() -> None:
    cruise = ["--set", "controller={type: cruise, tau: 4}", "--set", "loop_guard={}"]
    draw(
        "concept_traps",
        f"""
        set xlabel "Tokens written"; set ylabel "Mean surprise of the last 50 tokens"
        plot $hot with lines lw 2 lc {ORANGE} title "Temperature 1.2", \\
             $held with lines lw 2 lc {GREEN} title "Cruise, with tau 4", \\
             $cold with lines lw 2 lc {BLUE} title "Top-p 0.4"
        """,
        hot=running_mean(generated(500, "--set", "temperature=1.2"), 50),
        held=running_mean(generated(500, *cruise), 50),
        cold=running_mean(generated(500, "--set", "top_p=0.4"), 50),
    )


def draw_mu() -> None:
    trace = generated(50, "--config", "mirostat_v2")
    mus = [6.0] + [step["mu"] for step in trace]  # A step's own mu is that of the step before.
    draw(
        "concept_mu",
        f"""
        set xlabel "Token"; set ylabel "Bits"; set style fill solid; set boxwidth 0.6
        set xrange [0:51]
        plot $steps using 1:2 with boxes lc {BLUE} title "The drawn token's surprise", \\
             $steps using 1:3 with histeps lw 2 lc {ORANGE} title "mu", \\
             3 dt 2 lw 2 lc {GREY} title "tau"
        """,
        steps=[(n + 1, step["surprise_bits"], mus[n]) for n, step in enumerate(trace)],
    )


def draw_guard() -> None:
    prompt = "There are three reasons why"
    guarded = generated(400, "--config", "precise", prompt=prompt)
    draw(
        "concept_guard",
        f"""
        set xlabel "Tokens written"; set ylabel "Mean surprise of the last 20 tokens"
        set y2range [0:1]
        plot $alarm axes x1y2 with fillsteps fs solid noborder lc "#fde5cf" title "Alarm up", \\
             $guarded with lines lw 2 lc {GREEN} title "Greedy, with the guard", \\
             $greedy with lines lw 2 dt 2 lc {BLUE} title "Greedy"
        """,
        alarm=[(step["step"] + 1, int(step.get("looping", False))) for step in guarded],
        guarded=running_mean(guarded, 20),
        greedy=running_mean(generated(400, "--config", "greedy", prompt=prompt), 20),
    )


if __name__ == "__main__":
    draw_surprise()
    draw_traps()
    draw_mu()
    draw_guard()
