"""Settings that are not kept as a map: command lines, preset files, GGUF files and the like."""

import json
import struct

import gguf
import gguf_model
import pytest
import tiny_llama
import yaml
from harness import run

WANTED = {"top_k": 20, "top_p": 0.95, "min_p": 0.1, "temperature": 0.6}


@pytest.fixture
def imported(tmp_path):
    """The settings that a file comes to or, with a status, the command's error."""

    def read(content, *flags, name="saved", status=0):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        done = run("import", tmp_path / name, "--strict", *flags, status=status)
        assert "SECRET" not in done.stdout + done.stderr
        if status:
            return done.stderr
        settings = yaml.safe_load(done.stdout)
        return {key: settings[key] for key in settings.keys() - {"version", "compose", "order"}}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "llama-server -m m.gguf --api-key SECRET --temp 9 --temp 0.6 --top-k 20 --min-p 0.1 -s -1",
        "--temperature=0.6 --top_k 20 --min-p '0.1' --jinja",
        '#!/bin/sh\n# it\'s llama-server --temp 2\ncd x && exec ./bin/llama-server -m "$MODEL" \\\n'
        "  --temp 0.6 --top-k 20 \\ \n  --min-p 0.1 > log & wait\n",
        '@echo off\r\n"C:\\my llama\\llama-server.exe" --temp 0.6 ^\r\n'
        " --top-k 20 ^\r\n --min-p 0.1\r\npause",
        "export LLAMA_ARG_TOP_K=20\nllama-cli --temp 0.6 --min-p 0.1",
        "models:\n  a:\n    cmd: |\n      llama-server --port ${PORT}\n      --temp 0.6\n"
        "      # tuned\n      --top-k 20 --min-p 0.1\n",
        '[Service]\nEnvironment="LLAMA_ARG_TOP_K=20"\n'
        "ExecStart=llama-server --temp 0.6 --min-p 0.1",
        "REM --temp 2\n:: it's warm\nllama-server --temp 0.6 --top-k 20 --min-p 0.1",
        "; for llama-server --models-preset\n[m]\ntemp = 0.6\ntop-k = 20\nmin-p = 0.1",
        "docker run -p 80:80 org/llama.cpp:server-cuda --temp 0.6 --top-k 20 --min-p 0.1",
        "version = 1\n[*]\ntemp = 0.6 ; warm\nc = 8192\ntop-k = 5\n\n"
        "[org/m:Q8_0]\nLLAMA_ARG_TOP_K = 20\nmin-p=0.1",
        "\ufeff; mine\r\n[m]\r\ntemp = 0.6\r\ntop-k = 20\r\nmin-p = 0.1\r\n",
    ],
)
def test_llama_cpps_flags_however_they_are_kept(imported, text):
    assert imported(text) == WANTED


def test_a_command_line_may_be_the_argument_and_has_every_kind_of_flag():
    line = """llama-server --samplers 'dry;temperature' -l 5+1.5 --logit-bias 6-inf --seed 3
        --dry-multiplier 0.8 --dry-sequence-breaker "\\n" --dry-sequence-breaker 7"""
    assert yaml.safe_load(run("import", line, "--strict").stdout) == {
        "version": 1,
        "seed": 3,
        "logit_bias": {5: 1.5, 6: float("-inf")},
        "dry": {"multiplier": 0.8, "breakers": ["\n", "7"]},
        "temperature": 0.8,
        "compose": "sequential",
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("llama-server --temp $T", "given a variable"),
        ("llama-server --temp", "--temp has no value"),
        ("llama-server --top-p 0,9", "decimal point"),
        ('llama-server --temp 1 "$@"', "more flags"),
        ("llama-server --api-key 'SECRET", "never closed"),
        ("llama-server --temp 1\nllama-server --temp 2", ":2: a second command"),
        ("llama-server -m m\nm2 --temp 2", "outside the command"),
        ("llama-server -l SECRET", "15043-1"),
        ("llama-server --grammar-file SECRET", "grammar"),
        ("llama-server --ignore-eos --temp 1", "ignore_eos"),
        ("llama-server --models-preset SECRET", "another file"),
        ("llama-server \u2013temp 0.6", "long dash"),
        ("llama-server --tmep 0.6", "tmep"),
        ("""curl -u SECRET -H "a: b" -d '{"temperature":0.2}'""", "a line (its text has settings"),
        ("environment:\n  - LLAMA_ARG_TOP_K=20", "environment.1 (its text has settings"),
        ("llama-server --top-w 3", "top_w"),
        ("llama-server --gpt-oss-20b-default", "built-in flags"),
        ("[a]\ntemp = 1\nSECRET", "saved:3: a line"),
        ("[a]\ntemp = 1\n[b]\ntemp = 2", "--section: *, a, b"),
        ('{"a": {"temp": 1}, "b": {"temp": 2}}', "--section: a, b"),
        ("[a]\nmodel = SECRET", "no sampler's settings"),
    ],
)
def test_what_cannot_be_read_as_it_ran_is_refused(imported, text, words):
    assert words in imported(text, status=2)


@pytest.mark.parametrize("other", ["rag", "lookup"])
def test_a_searchs_top_k_is_not_the_samplers(imported, other):
    assert "no s" in imported(json.dumps({other: {"top_k": 3}}), name="a.json", status=2)


def test_settings_are_found_beside_a_search_and_in_parameters(imported):
    rag = {"top_k": 3, "topN": 2, "top_k_reranker": 1}
    for saved in [{"rag": rag, "llm": WANTED}, {"mirostat": 0, "parameters": WANTED}]:
        assert imported(json.dumps(saved), "--from", "llama.cpp") == WANTED


def test_a_samplers_settings_in_a_search_are_named_and_can_be_chosen(imported):
    saved = json.dumps({"search": WANTED})
    assert "search.temperature" in imported(saved, "--from", "llama.cpp", status=2)
    assert imported(saved, "--from", "llama.cpp", "--section", "search") == WANTED


def test_a_lone_top_k_is_the_samplers_if_its_map_says_so(imported):
    assert imported('{"sampler": {"top_k": 3}}', "--from", "llama.cpp")["top_k"] == 3


def test_an_inis_unknown_setting_is_named_in_any_spelling(imported):
    assert "repeat_penalty_tokens" in imported("temp=0.5\nrepeatPenaltyTokens=200\n", status=2)


def test_biases_may_be_one_text(imported):
    saved = json.dumps({"logit_bias": "17:-100, 23:4"})
    assert imported(saved, "--from", "llama.cpp")["logit_bias"] == {17: -100, 23: 4}
    assert "17:-100" in imported(saved.replace("23:", ""), "--from", "llama.cpp", status=2)


def test_a_section_is_chosen_by_its_name(imported):
    mine = {"temp": 0.6, "top_k": 20, "min_p": 0.1}
    for text in (
        "[*]\nmin-p = 0.1\n[a]\ntemp = 2\n[b c]\ntemp = 0.6\ntop-k = 20",
        json.dumps({"presets": {"a": {"temp": 2}, "b c": mine}}),
        json.dumps([{"name": "a", "temp": 2}, {"name": "b c"} | mine]),
    ):
        assert imported(text, "--from", "llama.cpp", "--section", "b c") == WANTED
        assert "no such section" in imported(text, "--section", "d", status=2)


def test_lm_studios_presets(imported):
    def preset(**more):
        fields = {
            "temperature": 0.6,
            "topKSampling": 20,
            "minPSampling": {"checked": True, "value": 0.1},
            "repeatPenalty": {"checked": False, "value": 1.3},
            "systemPrompt": "SECRET --temp 2",
            "structured": {"type": "none"},
        } | more
        fields = [{"key": f"llm.prediction.{key}", "value": each} for key, each in fields.items()]
        return json.dumps({"name": "a", "operation": {"fields": fields}, "load": {"fields": []}})

    assert imported(preset()) == WANTED
    mirostat = {"version": 2, "learningRate": 0.2, "targetEntropy": 3}
    more = {"llama.mirostatSampling": mirostat, "llama.logitBias": [[4, "-inf"]]}
    assert imported(preset(**more)) == {
        "logit_bias": {4: float("-inf")},
        "temperature": 0.6,
        "controller": {"type": "mirostat_v2", "tau": 3, "eta": 0.2, "feedback": "sampled"},
    }
    assert "llama.wildSampling" in imported(preset(**{"llama.wildSampling": 2}), status=2)
    assert imported('{"operation": {"fields": []}}')["penalties"] == {"repeat": 1.1}
    older = {"inference_params": {"temp": 0.6, "top_k": 20, "min_p": 0.1, "repeat_penalty": 1}}
    assert imported(json.dumps(older)) == WANTED


def test_a_ggufs_own_settings_are_read_whatever_its_size(imported, tmp_path):
    def model(with_settings):
        out = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
        tiny_llama.add_tokenizer(out)
        if with_settings:
            out.add_sampling_sequence("top_k;top_p;min_p;temperature")
            out.add_sampling_temp(0.6)
            out.add_sampling_top_k(20)
            out.add_sampling_min_p(0.1)
            out.add_sampling_penalty_last_n(-1)
        gguf_model.finish(out)
        return (tmp_path / "m.gguf").read_bytes()

    whole = model(True)
    assert imported(whole + bytes(5 << 20)) == WANTED
    assert "no sampler's settings" in imported(model(False), status=2)
    assert "cut short" in imported(whole[:2000], status=2)
    endless = b"GGUF" + struct.pack("<IQQQ1sIIQ", 3, 0, 1, 1, b"a", 9, 8, 2**63)
    assert "limit of 256 MiB" in imported(endless, status=2)


def test_a_modelfile_may_have_a_draft_and_quotes_within_quotes(imported):
    text = 'FROM a\nDRAFT b\nTEMPLATE "say "SECRET"!\nPARAMETER top_k 1 "\nPARAMETER top_k 20\n'
    text += "PARAMETER top_p 0.95\nPARAMETER min_p 0.1\nPARAMETER temperature 0.6"
    assert imported(text) == WANTED
