"""Runs the Python of docs/recipes.md, and checks what each recipe claims."""

import math
from statistics import mean

import pytest
from harness import ROOT, blocks_of


@pytest.fixture(scope="module")
def made():
    """The variables that the recipes leave behind."""
    names = {}
    for code in blocks_of("python", [ROOT / "docs/recipes.md"]):
        exec(code, names)
    return names


def test_the_loop_gives_the_answer(made):
    tokens = [step.token for step in made["reply"]]
    assert "Paris" in made["tokenizer"].decode(tokens)


def test_the_batchs_log_probabilities_are_the_models(made):
    for prompt, step in zip(made["prompts"], made["batch_steps"], strict=True):
        alone = made["model"](**made["tokenizer"](prompt, return_tensors="pt")).logits[0, -1]
        expected = alone.log_softmax(-1)
        assert [token for token, _ in step.logprobs] == expected.topk(3).indices.tolist()
        for token, logprob in [*step.logprobs, (step.token, -step.surprise_bits * math.log(2))]:
            assert logprob == pytest.approx(expected[token].item(), abs=1e-3)


def test_the_story_follows_its_schedule(made):
    story = made["story"]
    assert mean(step.surprise_bits for step in story[:40]) == pytest.approx(3.5, abs=0.5)
    assert mean(step.surprise_bits for step in story[50:]) == pytest.approx(1.5, abs=0.5)


def test_thinking_has_its_own_target(made):
    assert (made["inside"][0].tau, made["after"][0].tau) == (3, 1)


def test_the_loop_is_taken_back(made):
    steered = made["generate"](made["impatient"], made["chanting"], max_tokens=100)
    with_loop = made["tokenizer"].decode([step.token for step in steered])
    assert made["cured"].count("Row the boat") < with_loop.count("Row the boat") - 5


def test_the_loop_is_stopped(made):
    assert made["chant"][-1].should_stop and len(made["chant"]) < 100
