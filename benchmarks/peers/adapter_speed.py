"""Times a step of each adapter beside a bare BatchSampler's, on the same rows.

Usage: adapter_speed.py. vLLM's adapter is timed only where vLLM is installed.
"""

import importlib.util
import statistics
import time
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import torch

import tauloop
import tauloop.transformers

SIZE, PROMPT = 151_936, 200
STEPS = {64: 60, 1024: 12}
CONFIG = {"temperature": 0.8, "top_k": 40, "top_p": 0.95}

Timed = Callable[[torch.Tensor], float]
"""Takes a step, and gives the seconds that the sampling took."""


def bare(prompts: torch.Tensor) -> Timed:
    batch = tauloop.BatchSampler(SIZE, len(prompts), threads=1)
    for slot, prompt in enumerate(prompts):
        batch.join(slot, CONFIG, seed=1, stream=slot, prompt=prompt)

    def step(logits: torch.Tensor) -> float:
        start = time.perf_counter()
        batch.sample(logits)
        return time.perf_counter() - start

    return step


def in_transformers(prompts: torch.Tensor) -> Timed:
    processor = tauloop.transformers.LogitsProcessor(CONFIG)

    def step(logits: torch.Tensor) -> float:
        nonlocal prompts
        start = time.perf_counter()
        processor(prompts, logits)
        seconds = time.perf_counter() - start
        tokens = torch.tensor([[steps[-1].token] for steps in processor.steps])
        prompts = torch.cat([prompts, tokens], 1)
        return seconds

    return step


def in_vllm(prompts: torch.Tensor, config: object) -> Timed:
    from vllm import SamplingParams

    from tauloop.vllm import LogitsProcessor

    rows = len(prompts)
    lengths, slots = np.full(rows, PROMPT), torch.arange(rows)
    table = SimpleNamespace(
        vocab_size=SIZE,
        max_num_reqs=rows,
        device="cpu",
        all_token_ids=prompts,
        prompt_len=lengths,
        prefill_len=lengths,
    )
    processor = LogitsProcessor(None, table)
    for slot in range(rows):
        processor.add_request(slot, SamplingParams(extra_args={"tauloop": config}))
    context = SimpleNamespace(
        idx_mapping_np=slots.numpy(),
        expanded_idx_mapping=slots,
        expanded_local_pos=0 * slots,
        pos=0 * slots + PROMPT - 1,
        input_ids=prompts[:, -1],
    )

    def step(logits: torch.Tensor) -> float:
        start = time.perf_counter()
        processor.apply(logits, context)
        seconds = time.perf_counter() - start
        chosen = torch.from_numpy(logits.numpy().argmax(1))
        is_forced = logits[slots, chosen] > 1000
        logits[slots[is_forced], chosen[is_forced]] = 15  # So that the rows serve again.
        context.input_ids = torch.where(is_forced, chosen, torch.randint(SIZE, (rows,)))
        context.pos = context.pos + 1
        return seconds

    return step


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(1)
    for rows, steps in STEPS.items():
        logits, prompts = 3 * torch.randn(rows, SIZE), torch.randint(SIZE, (rows, PROMPT))
        cases = {"BatchSampler": bare(prompts), "transformers": in_transformers(prompts)}
        if importlib.util.find_spec("vllm"):
            cases["vLLM"] = in_vllm(prompts, CONFIG)
            cases["vLLM, the guard alone"] = in_vllm(prompts, {"loop_guard": True})
        times = [[step(logits) for step in cases.values()] for _ in range(steps)][2:]
        for place, name in enumerate(cases):
            ratio = statistics.median(each[place] / each[0] for each in times)
            each_row = 1e6 * statistics.median(each[place] for each in times) / rows
            print(f"{rows} rows, {name}: {each_row:.1f} µs a row, {ratio:.2f} times the bare one")


if __name__ == "__main__":
    main()
