"""Times `tauloop scan` against `gzip -6`, and measures its memory at ten times the size.

Flags that this script does not know, such as --field, go to scan. It needs GNU time, and room in
the temporary folder for ten copies of each file.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def peak_mib_of(command: list[str]) -> float:
    # A child of this script would inherit the script's own peak.
    done = subprocess.run(
        ["time", "--format=%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if done.returncode != 0:
        raise SystemExit(done.stderr.decode(errors="replace"))
    return int(done.stderr.split()[-1]) / 1024


def ten_times(value: object) -> object:
    if isinstance(value, dict):
        return {key: each if key == "columns" else ten_times(each) for key, each in value.items()}
    return value * 10 if isinstance(value, list) else value


def write_ten_times(source: Path, target: Path) -> None:
    """A table keeps its one header, and a JSON document stays one document."""
    kind = source.suffix.lower()
    if kind == ".json":
        with contextlib.suppress(json.JSONDecodeError):  # It may be JSON Lines.
            target.write_text(json.dumps(ten_times(json.loads(source.read_bytes()))))
            return
    with source.open("rb") as file, target.open("wb") as out:
        out.write(file.readline() if kind in (".csv", ".tsv") else b"")
        start = file.tell()
        for _ in range(10):
            file.seek(start)
            shutil.copyfileobj(file, out)
            out.write(b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--tauloop", default=str(ROOT / "build/release/bin/tauloop"))
    parser.add_argument("--runs", type=int, default=5, help="the fastest of these counts")
    arguments, flags = parser.parse_known_args()
    scan = [arguments.tauloop, "scan", *flags]

    print("| File | MB | gzip -6, s | scan, s | Ratio | Peak MiB | At ten times the size |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for path in arguments.files:
        once = peak_mib_of([*scan, str(path)])
        with tempfile.TemporaryDirectory() as folder:
            write_ten_times(path, larger := Path(folder, path.name))
            tenfold = peak_mib_of([*scan, str(larger)])
        # They take turns, so that both meet the same load on the machine.
        pairs = [
            (seconds_of(["gzip", "-6", "-c", str(path)]), seconds_of([*scan, str(path)]))
            for _ in range(arguments.runs)
        ]
        gzip, ours = (min(times) for times in zip(*pairs, strict=True))
        print(
            f"| {path.name} | {path.stat().st_size / 1e6:.1f} | {gzip:.3f} | {ours:.3f} "
            f"| {ours / gzip:.2f} | {once:.1f} | {tenfold:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
