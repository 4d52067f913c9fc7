"""Times PyTorch, FlashInfer and vLLM's Qrita kernel on the rows that gpu_bench uses.

Usage: time_peers.py cuda|cpu LOGITS.npy...

It prints each line of CSV as soon as it has it, and exits with 3 if a peer is missing and with 1 if
one fails. Each peer goes from logits to tokens. None has a controller, so there are two cases.
`cpu` is a rehearsal on small rows, with Qrita in Triton's interpreter, and its times mean nothing.
"""

import csv
import functools
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from qrita import load_qrita

TOP_P = 0.9
CASES = {"top_k_top_p": 50, "top_p": None}
"""The k of each."""

Step = Callable[[torch.Tensor, int], torch.Tensor]
"""From a batch of logits, and the step's number, to tokens."""


@dataclass
class Peer:
    make_step: Callable[[torch.Tensor, int | None], Step]
    writes_to_logits: bool = False


def draw(probabilities: torch.Tensor) -> torch.Tensor:
    """As serving engines draw: unlike multinomial, this does not wait for the device."""
    return probabilities.div_(torch.empty_like(probabilities).exponential_()).argmax(-1)


def pytorch(_logits: torch.Tensor, k: int | None) -> Step:
    def step(logits: torch.Tensor, _number: int) -> torch.Tensor:
        values, ids = logits.topk(k) if k else logits.sort(descending=True)
        probabilities = values.softmax(-1)
        probabilities.masked_fill_(probabilities.cumsum(-1) - probabilities >= TOP_P, 0)
        return ids.gather(1, draw(probabilities)[:, None])

    return step


def flashinfer(logits: torch.Tensor, k: int | None, own_softmax: bool) -> Step:
    """It takes probabilities. Either softmax may be the faster, so each has its line."""
    import flashinfer as library

    if not logits.is_cuda:
        raise NotImplementedError("it loads, but cannot run without a GPU")
    softmax = library.softmax if own_softmax else functools.partial(torch.softmax, dim=-1)
    # With a seed of our own, a captured graph has no kernels that refresh PyTorch's generator.
    draws = 32 * len(logits)
    if k is None:
        return lambda rows, number: library.top_p_sampling_from_probs(
            softmax(rows), TOP_P, seed=1, offset=number * draws
        )
    route = library.cake_sampling.cake_sampling_route(logits, k)
    if route != "pipeline":
        raise RuntimeError(f"it would not take its fastest route, but {route}")
    return lambda rows, number: library.cake_top_k_top_p_sampling_from_probs(
        softmax(rows), k, TOP_P, philox_seed=1, philox_offset=number * draws
    )


def qrita(logits: torch.Tensor, k: int | None) -> Step:
    cut = load_qrita(logits.device)
    ks = logits.new_full((len(logits),), k, dtype=torch.int32) if k else None
    ps = logits.new_full((len(logits),), TOP_P)
    return lambda rows, _number: draw(cut(rows, ks, ps, has_topp_only_rows=k is None).softmax(-1))


PEERS = {
    "FlashInfer": Peer(functools.partial(flashinfer, own_softmax=True)),
    "FlashInfer after PyTorch's softmax": Peer(functools.partial(flashinfer, own_softmax=False)),
    "PyTorch": Peer(pytorch),
    "Qrita": Peer(qrita, writes_to_logits=True),
}


def tiled_rows(paths: list[str], count: int, vocab_size: int) -> torch.Tensor:
    """The same as `tiled_rows` in cases.cpp."""
    recordings = [np.load(path) for path in paths]
    rows = []
    for row in range(count):
        recording = recordings[row % len(recordings)]
        rows.append(np.resize(recording[row * len(recording) // count], vocab_size))
    return torch.from_numpy(np.stack(rows))


def microseconds(work: Callable[[int], object], steps: int, on_cuda: bool) -> float:
    """Of one step, in a graph of them all."""
    began = time.perf_counter()
    work(0)
    if not on_cuda:
        return (time.perf_counter() - began) * 1e6
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for number in range(steps):
            work(number)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    launches = 4
    graph.replay()
    start.record()
    for _ in range(launches):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000 / (launches * steps)


def require_kept(tokens: torch.Tensor, logits: torch.Tensor, k: int | None) -> None:
    """A time counts only if the peer did the job. The margin is for its sums in floats."""
    pool = logits.topk(k).values if k else logits
    drawn = logits.gather(1, tokens.long().view(-1, 1))
    mass_before = (pool.softmax(-1) * (pool > drawn)).sum(-1)
    if (mass_before > TOP_P + 0.01).any():
        raise RuntimeError("it drew a token that the cuts should have taken out")


def time_of(peer: Peer, rows: torch.Tensor, batch: int, k: int | None) -> float:
    """Step s takes its batch from row s on, so that each request meets a new row at each step."""
    steps = len(rows)
    pool = rows[torch.arange(batch + steps) % steps]
    step = peer.make_step(pool[:batch], k)
    scratch = pool[:batch].clone()
    require_kept(step(scratch, 0), pool[:batch], k)
    if not peer.writes_to_logits:
        return microseconds(lambda s: step(pool[s : s + batch], s), steps, rows.is_cuda)

    def copy(number: int) -> torch.Tensor:
        return scratch.copy_(pool[number : number + batch])

    with_copy = microseconds(lambda s: step(copy(s), s), steps, rows.is_cuda)
    return with_copy - microseconds(copy, steps, rows.is_cuda)


def main(device: str, paths: list[str]) -> int:
    if device == "cuda":
        rows, batches = tiled_rows(paths, 32, 128_256).cuda(), [1, 32, 1024]
    else:
        os.environ["TRITON_INTERPRET"] = "1"
        rows, batches = tiled_rows(paths, 2, 9001), [2]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["peer", "case", "batch", "us", "note"])
    missing = failed = False
    for name, peer in PEERS.items():
        for case, k in CASES.items():
            for batch in batches:
                cells = ["", ""]
                try:
                    cells[0] = f"{time_of(peer, rows, batch, k):.1f}"
                except ModuleNotFoundError as error:
                    cells[1], missing = f"MISSING: {error}", True
                except Exception as error:  # One broken peer must not lose the others.
                    is_expected = isinstance(error, NotImplementedError) and device == "cpu"
                    cells[1] = str(error) if is_expected else f"FAILED: {error!r}"
                    failed |= not is_expected
                # The report splits its tables at commas.
                table.writerow([name, case, batch, cells[0], cells[1].replace(",", ";")])
                sys.stdout.flush()
    return 1 if failed else 3 if missing else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
