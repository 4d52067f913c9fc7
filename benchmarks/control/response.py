"""How soon a change of 2 bits in tau acts: the mean surprise of the 20 tokens after it.

Usage: response.py, with the package on PYTHONPATH.
"""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tauloop

TEXTS = Path(__file__).parents[2] / "configs/studies/texts"
BEFORE, AFTER, RUNS = 80, 20, 60
CASES = {
    "openai-community/gpt2": ((3, 5), (5, 3), (4, 2)),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ((1.5, 3.5), (3.5, 1.5)),
}
WAYS = ("set_tau", "set_tau with restart", "a section")


class Texts:
    """A batch of texts that are being written, each by a sampler of its own."""

    def __init__(self, model: Any, inputs: Any, samplers: list[tauloop.Sampler]) -> None:
        self.samplers = samplers
        self._ids, self._mask, self._cache = inputs.input_ids, inputs.attention_mask, None
        self._model = model

    def fork(self) -> "Texts":
        return copy.deepcopy(self, {id(self._model): self._model})

    def write(self, tokens: int, banned: list[int]) -> list[float]:
        """Gives each text's mean surprise over these tokens."""
        bits = []
        for _ in range(tokens):
            positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -self._ids.shape[1] :]
            output = self._model(
                self._ids,
                attention_mask=self._mask,
                position_ids=positions,
                cache=self._cache,
                logits_to_keep=1,
            )
            rows, self._cache = output.logits[:, -1].numpy(), output.cache
            rows[:, banned] = -np.inf
            steps = [each.sample(row) for each, row in zip(self.samplers, rows, strict=True)]
            bits.append([step.surprise_bits for step in steps])
            self._ids = torch.tensor([[step.token] for step in steps])
            self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        return list(np.mean(bits, axis=0))


def inputs_for(tokenizer: Any) -> Any:
    if tokenizer.chat_template:
        prompts = [
            tokenizer.apply_chat_template(
                [{"role": "user", "content": line}], add_generation_prompt=True, tokenize=False
            )
            for line in (TEXTS / "writing_prompts.txt").read_text().splitlines()
        ]
    else:
        prompts = (TEXTS / "openings.txt").read_text().splitlines()
    tokenizer.pad_token = tokenizer.eos_token
    chosen = [prompts[run % len(prompts)] for run in range(RUNS)]
    return tokenizer(chosen, return_tensors="pt", padding=True, padding_side="left")


def main() -> None:
    torch.set_grad_enabled(False)
    for name, changes in CASES.items():
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        # The end token is banned, so it is free to be a marker that only the samplers are told of.
        end, size = tokenizer.eos_token_id, model.config.vocab_size
        for old, new in changes:
            section = {"begin": end, "end": end, "tau": new}
            controller = {"type": "cruise", "tau": old, "sections": [section]}
            config = tauloop.Config(seed=1, controller=controller)
            samplers = [tauloop.Sampler(config, size, stream=run) for run in range(RUNS)]
            start = Texts(model, inputs_for(tokenizer), samplers)
            start.write(BEFORE, [end])
            for way in WAYS:
                texts = start.fork()
                for sampler in texts.samplers:
                    if way == "a section":
                        sampler.add_prompt([end])
                    else:
                        sampler.set_tau(new, restart=way != "set_tau")
                bits = texts.write(AFTER, [end])
                error = np.std(bits, ddof=1) / np.sqrt(RUNS)
                line = f"{name}, {old} to {new} by {way}: {np.mean(bits):.2f} ± {error:.2f}"
                print(line, flush=True)


if __name__ == "__main__":
    main()
