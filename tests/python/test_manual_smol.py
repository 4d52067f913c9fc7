"""Runs the manual's commands and Python. tests/docs_test.cmake runs its C++."""

import os
import shlex
import subprocess

import pytest
from harness import BUILD, PACKAGE, ROOT, blocks_of, run

# These are what runs this test, or are run whole by tests/package.
ELSEWHERE = ("scripts/test", "scripts/wheel", "pip install")
COMMANDS = [line for block in blocks_of("sh") for line in block.splitlines()]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A folder that looks like the checkout, for the commands to write in."""
    for name in ("configs", "examples", "tests", "build"):
        (tmp_path / name).symlink_to(ROOT / name)
    for block in blocks_of("yaml"):
        if block.startswith("# story.yaml"):
            (tmp_path / "story.yaml").write_text(block)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("line", [line for line in COMMANDS if not line.startswith(ELSEWHERE)])
def test_commands(line, checkout):
    program, *arguments = shlex.split(line, comments=True)
    if program == "scripts/demo":
        if ROOT / "build/release" != BUILD:
            pytest.skip("it would make another build")
        assert b"cross-entropy" in subprocess.check_output(
            [ROOT / program, "-n", "5"], stderr=subprocess.STDOUT
        )
        return
    # Long jobs are cut short: a study is checked against its models, and a few steps are timed.
    shorter = {"experiment": ["--dry-run"], "generate": ["-n", "5"], "calibrate": ["-n", "5"]}
    if "paper.yaml" in line:
        study = (
            (ROOT / arguments[1])
            .read_text()
            .replace("openai-community/gpt2-medium", str(checkout / "medium"))
        )
        (checkout / "medium").symlink_to(distilgpt2())
        (checkout / "texts").symlink_to(ROOT / "configs/studies/texts")
        (checkout / "paper.yaml").write_text(study)
        arguments[1] = "paper.yaml"
    command = PACKAGE if program == "tauloop" else [BUILD / program.removeprefix("build/release/")]
    assert run(*arguments, *shorter.get(arguments[0], []), command=command).stdout


def distilgpt2():
    """Stands in for gpt2-medium, which is 1.5 GB."""
    from huggingface_hub import hf_hub_download

    files = ("config.json", "tokenizer.json", "model.safetensors")
    return os.path.dirname([hf_hub_download("distilbert/distilgpt2", each) for each in files][0])


@pytest.mark.parametrize(
    "code", [code for code in blocks_of("python") if "vllm" not in code], ids=lambda code: code[:30]
)
def test_python(code, checkout, smol_gguf, capsys):
    if "llama_cpp" in code:
        pytest.importorskip("llama_cpp.llama")
    (checkout / "model.gguf").symlink_to(smol_gguf)
    exec(code, names := {})
    assert len(capsys.readouterr().out) > 9 if "print" in code else names["step"].status == "ok"
