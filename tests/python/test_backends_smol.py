"""The package's command, on models that the embedded back end cannot run."""

import json

import pandas as pd
import pytest
from harness import PACKAGE, SMOL, lines_of, run


def test_a_study_gives_the_same_greedy_chat_on_both_back_ends(study, smol_gguf, tmp_path):
    pytest.importorskip("llama_cpp.llama")
    models = [
        {"name": SMOL, "backend": "transformers", "chat": True, "batch_size": 3},
        {"name": str(smol_gguf), "chat": True},
    ]
    prompts = [
        "What is the capital of France?",
        "Name the largest planet of the solar system, please.",
    ]
    samplers = [{"name": "greedy", "config": "greedy"}]
    path = study(
        models=models,
        prompts=prompts,
        tokens=12,
        seeds=[1, 2],
        samplers=samplers,
        end_of_text="stop",
    )
    run("experiment", path, "--out", tmp_path / "out", command=PACKAGE)

    texts = [line["text"] for line in lines_of(tmp_path / "out/texts.jsonl")]
    assert texts[0] == texts[1] == "The capital of France is Paris."
    assert texts[:4] == texts[4:]
    bits = pd.read_csv(tmp_path / "out/runs.csv").cross_entropy_bits.to_numpy()
    assert bits[:4] == pytest.approx(bits[4:], abs=0.02)
    first, second = json.loads((tmp_path / "out/study.json").read_text())["models"]
    assert len(first["revision"]) == 40 and second["revision"].startswith("sha256-")
    wanted = {"backend": "transformers", "dtype": "float32", "device": "cpu", "batch_size": "3"}
    assert (
        wanted.items() <= first["options"].items() and second["options"]["backend"] == "llama_cpp"
    )


def test_generate_and_calibrate_take_a_gguf_file(smol_gguf):
    pytest.importorskip("llama_cpp.llama")
    asked = ["--model", smol_gguf, "--chat", "--prompt", "What is the capital of France?"]
    assert "Paris" in run("generate", *asked, "--config", "greedy", command=PACKAGE).stdout
    assert (
        "thermostat to about"
        in run("calibrate", *asked, "-n", 5, "--runs", 2, command=PACKAGE).stdout
    )


def test_transformers_scores_gpt2_as_the_embedded_model_does():
    asked = [
        "score",
        "-m",
        "distilbert/distilgpt2",
        "--text",
        "One fish, two fish. " * 20,
        "--json",
    ]
    ours = json.loads(run(*asked).stdout)
    theirs = json.loads(run(*asked, "--backend", "transformers", command=PACKAGE).stdout)
    assert theirs["cross_entropy_bits"] == pytest.approx(ours["cross_entropy_bits"], abs=1e-4)
