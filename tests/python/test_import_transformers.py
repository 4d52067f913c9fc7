"""An imported config gives transformers' own distribution on the same logits."""

import json

import numpy as np
import pytest
import torch
import transformers
from harness import ROOT, run

from tauloop import Config, Sampler

SAMPLING = {"do_sample": True, "transformers_version": "4.50.0"}
FILES = [
    json.loads(path.read_text())
    for path in sorted(ROOT.glob("tests/fixtures/imports/transformers*"))
]
FILES += [
    SAMPLING,
    SAMPLING | {"top_k": 0, "temperature": 1.5, "top_p": 0.97, "min_p": 0.01, "typical_p": 0.7},
    SAMPLING | {"top_k": 200, "temperature": 2.0, "epsilon_cutoff": 0.004, "eta_cutoff": 0.2},
    {"do_sample": False, "repetition_penalty": 3.0, "typical_p": 0.2},
    SAMPLING | {"no_repeat_ngram_size": 2, "top_k": 3, "sequence_bias": [[[119, 30], 20.0]]},
    {"no_repeat_ngram_size": 3, "bad_words_ids": [[118, 119, token] for token in range(490)]},
]


@pytest.mark.parametrize("settings", FILES)
def test_the_distribution_is_the_same(settings, tmp_path):
    torch.manual_seed(0)
    shape = {"vocab_size": 500, "n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.6}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**shape)).eval()
    (tmp_path / "generation_config.json").write_text(json.dumps(settings))
    model.generation_config = transformers.GenerationConfig.from_pretrained(tmp_path)
    model.generation_config.eos_token_id = None
    prompt = list(range(20, 120))  # Longer than our own default window.
    out = model.generate(
        torch.tensor([prompt]),
        max_new_tokens=25,
        output_scores=True,
        output_logits=True,
        return_dict_in_generate=True,
    )

    sampler = Sampler(Config.parse(run("import", tmp_path, "--strict").stdout), 500)
    sampler.add_prompt(prompt)
    for logits, scores, token in zip(out.logits, out.scores, out.sequences[0, 100:], strict=True):
        theirs = scores[0].double().softmax(0).numpy()
        if not settings.get("do_sample"):
            theirs = np.eye(500)[token]
        sampler.prepare(logits)
        assert np.abs(sampler.probabilities() - theirs).sum() < 1e-5
        sampler.accept(int(token))
