import json

import pytest
import yaml
from harness import ROOT, run

FIXTURES = ROOT / "tests/fixtures/imports"
MIROSTAT = {"type": "mirostat_v2", "tau": 5, "eta": 0.1, "feedback": "sampled"}
LLAMA = {"top_k": 40, "top_p": 0.95, "min_p": 0.05}

# Each file with its --from, and what it comes to apart from version and compose.
EXPECTED = {
    ("transformers_sampling.json", ""): """{logit_bias: {3: -.inf, 5: 2.5, 11: -.inf},
        penalties: {repeat: 1.1, last_n: -1}, temperature: 0.7, top_k: 50, top_p: 0.8}""",
    ("transformers_greedy.json", ""): "{temperature: 0}",
    ("llama_cpp_request.json", ""): """{logit_bias: {4: -.inf, 6: -1.5}, temperature: 1.2,
        penalties: {repeat: 1.2, last_n: 32}, top_k: 40, typical_p: 0.9, top_p: 0.95, min_p: 0.05,
        order: [top_k, typical_p, top_p, min_p, temperature]}""",
    ("llama_cpp_props.json", ""): """{dynamic_temperature: {low: 0.5, high: 1.5, exponent: 1},
        min_p: 0.05, top_k: 20, min_keep: 3, order: [temperature, min_p, top_k]}""",
    ("llama_cpp_mirostat.json", ""): """{temperature: 0.8,
        controller: {type: mirostat_v2, tau: 5, eta: 0.2, feedback: sampled}}""",
    ("story.Modelfile", ""): """{penalties: {repeat: 1.15, last_n: -1}, top_k: 40, top_p: 0.9,
        temperature: 1.1, order: [top_k, top_p, temperature]}""",
    ("koboldcpp_request.json", ""): """{seed: 12, penalties: {repeat: 1.07, last_n: 320},
        temperature: 0.75, top_a: 0.1, top_k: 100, top_p: 0.92, min_p: 0.02,
        order: [temperature, top_a, top_k, top_p, min_p]}""",
    ("textgen_preset.yaml", ""): """{dry: {multiplier: 0.6, breakers: ["\\n", "*"]}, top_k: 30,
        eta_cutoff: 0.0003, epsilon_cutoff: 0.000149, temperature: 0.9,
        order: [eta_cutoff, epsilon_cutoff, top_k, temperature]}""",
    ("front_end_preset.json", "textgen"): """{penalties: {repeat: 1.1, last_n: -1}, min_p: 0.07,
        temperature: 1.3, order: [min_p, temperature]}""",
    (
        "front_end_preset.json",
        "Llama.cpp",
    ): "{min_p: 0.07, temperature: 1.3, order: [min_p, temperature]}",
    (
        "front_end_preset.json",
        "koboldcpp",
    ): "{penalties: {repeat: 1.1, last_n: 1}, temperature: 1.3, min_p: 0.07}",
    ("bare_request.json", "vllm"): """{logit_bias: {13: -100}, temperature: 0.6, min_p: 0.1,
        top_p: 0.9, order: [temperature, min_p, top_p]}""",
}


def settings_in(done):
    settings = yaml.safe_load(done.stdout)
    assert settings.pop("version") == 1 and settings.pop("compose", "sequential") == "sequential"
    assert "SECRET" not in done.stdout + done.stderr
    return settings


@pytest.fixture
def saved(tmp_path):
    def write(content, name="réglages.json"):
        text = json.dumps(content, indent=1) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name, engine", EXPECTED)
def test_each_engines_files_import_quietly_however_they_were_saved(name, engine, saved):
    flags = ["--strict", *(["--from", engine] if engine else [])]
    clean = run("import", FIXTURES / name, *flags)
    assert settings_in(clean) == yaml.safe_load(EXPECTED[name, engine]) and clean.stderr == ""
    assert "the same tau gives different text" in clean.stdout
    assert "calibrate" in clean.stdout.splitlines()[-1]

    text = (FIXTURES / name).read_text()
    comment = "// a note\n" if name.endswith(".json") else "# a note\n"
    variants = ["\ufeff" + text, text.replace("\n", "\r\n"), "\n" + text.replace("\n", "\n\n")]
    variants += [comment + text + comment, text.replace("top_", "Top_"), text.rstrip()]
    variants += [text.replace("\n", "\r")]
    variants += [text.encode("utf-16")] if name.endswith(".yaml") else [text.replace("  ", "\t")]
    for variant in variants:
        assert run("import", saved(variant, "é " + name), *flags).stdout == clean.stdout


@pytest.mark.parametrize(
    "engine, given, expected",
    [
        ("llama.cpp", {"temp": None, "top_k": None}, LLAMA | {"temperature": 0.8}),
        ("transformers", {"do_sample": True, "top_k": None}, {}),
        ("vllm", {"seed": 4294967295.0, "logit_bias": {"1": "-2"}}, {"logit_bias": {1: -2}}),
        (
            "vllm",
            {"frequency_penalty": 0.5},
            {"penalties": {"frequency": 0.5, "last_n": -1, "prompt": False}},
        ),
        (
            "transformers",
            {"bad_words_ids": [[1, 2]]},
            {"logit_bias": {"[1, 2]": float("-inf")}, "temperature": 0},
        ),
        (
            "llama.cpp",
            {"preset": {"temp": 1.4, "minP": 0.02, "top-k": 7}},
            {"top_k": 7, "top_p": 0.95, "min_p": 0.02, "temperature": 1.4},
        ),
        (
            "llama.cpp",
            {"samplers": "", "logit_bias": [["7", False], [7, 1]]},
            {"logit_bias": {7: 1, '["7"]': float("-inf")}},
        ),
        ("llama.cpp", {"samplers": "e", "repetition_penalty": 1.3}, {}),
        ("llama.cpp", {"samplers": ["topk", "Min-P"]}, {"top_k": 40, "min_p": 0.05}),
        (
            "llama.cpp",
            {
                "samplers": "dx",
                "dry_multiplier": 0,
                "dry_base": 0,
                "xtc_threshold": 2,
                "dry_sequence_breakers": "[",
            },
            {},
        ),
        (
            "llama.cpp",
            {
                "samplers": "d",
                "dry_multiplier": 1,
                "dry_base": 0,
                "dry_sequence_breakers": "Ann:,7",
            },
            {"dry": {"multiplier": 1, "breakers": ["Ann:", "7"]}},
        ),
        (
            "llama.cpp",
            {"samplers": "", "logit_bias": [{"id": "a", "text": "[3, 4]", "value": -100}]},
            {"logit_bias": {3: -100, 4: -100}},
        ),
        (
            "vllm",
            {"tools": [{"parameters": {"temperature": 20}}], "messages": [], "top_k": 3},
            {"top_k": 3},
        ),
        (
            "transformers",
            {"bad_words_ids": [[2], [7]], "eos_token_id": 2},
            {"logit_bias": {7: float("-inf")}, "temperature": 0},
        ),
        (
            "koboldcpp",
            {"sampler_order": [], "rep_pen": 0},
            {"top_k": 100, "top_p": 0.92, "temperature": 0.75},
        ),
        (
            "koboldcpp",
            {"top_k": 0, "top_p": 1, "temp": 1, "nsigma": 1},
            {"top_k": 3000, "top_n_sigma": 1},
        ),
        (
            "koboldcpp",
            {"adaptive_target": 0.5, "top_p": 1, "top_k": 0, "min_p": 0, "temp": 1},
            {"min_p": 0.002, "controller": {"type": "adaptive_p", "target": 0.5, "decay": 0.9}},
        ),
        (
            "vllm",
            {"params": {"top_k": 3, "custom_params": {"top_p": "0.5"}}},
            {"top_k": 3, "top_p": 0.5},
        ),
        ("vllm", {"top_k": 3, "metadata": {"room_temp": 21}, "system": "temp: 4"}, {"top_k": 3}),
        ("textgen", {"prompt": "SECRET", "top_k": 5}, {"top_k": 5, "top_p": 0.95}),
        (
            "textgen",
            {"adaptive_target": 0.5, "min_p": 0.1, "xtc_probability": 1},
            {"min_p": 0.1, "controller": {"type": "adaptive_p", "target": 0.5, "decay": 0.9}},
        ),
        ("llama.cpp", {"temp": -1, "mirostat": 2}, {"temperature": 0}),
        (
            "llama.cpp",
            {"temp": 0, "typical_p": 0.5},
            {"top_k": 40, "typical_p": 0.5, "temperature": 0},
        ),
        ("llama.cpp", {"samplers": "pk", "repeat_penalty": 2}, {"top_p": 0.95, "top_k": 40}),
        ("llama.cpp", {"samplers": ["tfs_z"], "repeat_penalty": 2}, {"penalties": {"repeat": 2}}),
        ("llama.cpp", {"samplers": [], "tfs_z": 0.5, "adaptive_target": 0.4}, {}),
        (
            "llama.cpp",
            {"samplers": "a", "adaptive_target": 0.4},
            {"controller": {"type": "adaptive_p", "target": 0.4, "decay": 0.9}},
        ),
        (
            "ollama",
            {"options": {"mirostat": 1.0, "temperature": 1}},
            {"controller": MIROSTAT | {"type": "mirostat_v1"}},
        ),
        (
            "koboldcpp",
            {"mirostat": 2, "temp": 1, "rep_pen": 1.2},
            {"penalties": {"repeat": 1.2, "last_n": 320}, "controller": MIROSTAT},
        ),
        (
            "textgen",
            {"mirostat_mode": True, "top_k": "5", "xtc_probability": 1},
            {"top_k": 5, "controller": MIROSTAT},
        ),
        (
            "textgen",
            {"mirostat_mode": 2, "temp": 2, "temperature_last": True},
            {"controller": MIROSTAT},
        ),
        (
            "textgen",
            {"dynamic_temperature": True, "dynamic_temperature_low": 0.2, "temperature": 2},
            {"dynamic_temperature": {"low": 0.2, "high": 2, "exponent": 1}},
        ),
        (
            "openai",
            {"seed": 2**63, "logit_bias": {"a: b\n#": 1}},
            {"seed": 2**63, "logit_bias": {"a: b\n#": 1}},
        ),
    ],
)
def test_the_traps(engine, given, expected, saved):
    settings = settings_in(run("import", saved(given), "--from", engine, "--strict"))
    assert {key: value for key, value in settings.items() if key != "order"} == expected


@pytest.mark.parametrize(
    "engine, given, named",
    [
        ("transformers", {"num_beams": 4}, "num_beams"),
        ("transformers", {"forced_bos_token_id": 0}, "forced_bos_token_id"),
        ("llama.cpp", {"grammar": "SECRET"}, "grammar"),
        ("llama.cpp", {"tfs_z": 0.9}, "tfs_z"),
        ("llama.cpp", {"samplers": "ke", "repeat_penalty": 2}, "after top_k"),
        ("koboldcpp", {"rep_pen": 1.1, "rep_pen_slope": 0.7}, "rep_pen_slope"),
        ("llama.cpp", {"samplers": ["top_k", "wizard"]}, "wizard"),
        ("llama.cpp", {"top_n_sigma": 1, "typical_p": 0.5}, "typical_p after top_n_sigma"),
        ("llama.cpp", {"top_n_sigma": 1, "min_keep": 3}, "min_keep"),
        ("llama.cpp", {"temprature": 0.6}, "temprature"),
        ("llama.cpp", {"top_kk": 3}, "top_kk"),
        ("llama.cpp", {"minpp": 0.2}, "minpp"),
        ("koboldcpp", {"gendefaults": '{"key": "SECRET", "min_p": 0.1}'}, "gendefaults"),
        ("vllm", {"tool_choice": "required"}, "tool_choice"),
        ("llama.cpp", {"top_k": 5, "more": {"guidance_scale": 2}}, "more.guidance_scale"),
        ("llama.cpp", {"samplers": "tkt"}, "only once"),
        ("llama.cpp", {"top_q": 0.5}, "top_q"),
        ("llama.cpp", {"hotPenalty\n": 2}, "hotPenalty?"),
        ("llama.cpp", {"top_k": 5, "a": [{"b": {"min-p": 0.2}}]}, "a.1.b.min-p"),
        ("llama.cpp", {"sliders": [{"name": "temp", "value": 2}]}, "temp"),
        ("llama.cpp", {"launch": "SECRET --temp 2"}, "launch"),
        ("llama.cpp", {"prompt": "SECRET", "top-k": 5}, "top-k"),
        ("llama.cpp", {"prompt": "SECRET", "temp": 2}, "reads temperature"),
        ("llama.cpp", {"dry_multiplier": 1, "dry_allowed_length": 0}, "dry_allowed_length"),
        ("llama.cpp", {"repeat_penalty": 2, "penalize_nl": False}, "penalize_nl"),
        ("koboldcpp", {"nsigma": 1, "sampler_order": [5, 0]}, "3000"),
        ("textgen", {"preset": "SECRET"}, "preset"),
        ("textgen", {"xtc_probability": 0.5}, "newlines"),
        ("textgen", {"logit_bias": [{"text": "SECRET", "value": 1}]}, "logit_bias"),
        ("vllm", {"frequency_penalty": 0.5, "repetition_penalty": 1.1}, "the prompt too"),
    ],
)
def test_what_cannot_be_honoured_is_named(engine, given, named, saved):
    done = run("import", saved(given), "--from", engine)
    settings_in(done)
    assert named in done.stderr and any(
        named in line for line in done.stdout.split("\n") if line[:1] == "#"
    )
    strict = run("import", saved(given), "--from", engine, "--strict", status=2)
    assert named in strict.stderr and strict.stdout == ""


def test_what_the_engine_ignored_and_its_version_are_in_the_comments(saved):
    given = {
        "repetition_penalty": 1.3,
        "top_a": 0.2,
        "best_of": 2,
        "top_p": 0.5,
        "dry_multiplier": 1,
        "samplers": "d",
    }
    text = run("import", saved(given), "--from", "llama.cpp", "--strict").stdout
    assert "(build 9222)" in text and "only 64 tokens" in text
    assert "did not apply them either: best_of, top_p, top_a, repetition_penalty\n" in text


def test_the_texts_in_an_imported_config_run_and_are_not_taken_for_ids(saved, tiny):
    biases = [["7", 100], ["purple cat", False], ["[1, 2]", False]]
    given = {"n_predict": 5, "logit_bias": biases, "dry_multiplier": 1e-3}
    given |= {"dry_sequence_breakers": ["Ann:", "[9999, 1]", "7"]}
    config = saved(run("import", saved(given), "--strict").stdout, "mine.yaml")
    assert (
        run("generate", "-m", tiny, "-p", "a", "-n", "3", "-c", config)
        .stdout.strip()
        .endswith("777")
    )


def test_it_asks_for_the_engine_only_where_that_matters(saved):
    for name in ("front_end_preset.json", "bare_request.json"):
        assert "--from" in run("import", FIXTURES / name, status=2).stderr
    assert settings_in(run("import", saved({"temperature": 0, "top_p": 0.5}))) == {"temperature": 0}


@pytest.mark.parametrize(
    "text, name, words",
    [
        ('{\n "api_key": "SECRET"\n "top_p": 1\n}', "a.json", "line 3, column 2"),
        ('{\n "top_p": 1,\n "api_key": "SECRET\n}', "a.json", "line 3, column 20"),
        ('{"n_predict": 1,\n "top_p": 0,9}', "a.json", "decimal point"),
        (
            '{"n_predict": 1,\n}',
            "a.json",
            "line 2, column 1; expected string literal; remove the comma",
        ),
        ('{"n_predict": "1",\n}', "a.json", "line 2, column 1; expected string literal; remove"),
        ('{"n_predict": 1, "temp": NaN}', "a.json", "no NaN"),
        ("```yaml\ntop_k: 1\n```", "a.yaml", "fence"),
        ('{"n_predict": 1, "prompt": "SECRET', "a.json", "cut short"),
        ('{"n_predict": 1,\n "top_p": 90}', "a.json", "a.json:2: top_p is '90'"),
        ('{"n_predict": 1, "temp": 1, "temperature": 2}', "a.json", "one setting"),
        ('{"n_predict": 1, "mirostat": 3}', "a.json", "0, 1 or 2"),
        ("temperature: 0,7", "a.yaml", "decimal point"),
        ("top_k: 010", "a.yaml", "octal"),
        ("top_k: 1\n---\ntop_k: 2", "a.yaml", "second"),
        ("top_k: 1\n\ttop_p: 1: 2", "a.yaml", "tab"),
        ('FROM x\nSYSTEM """SECRET\n', "Modelfile", "line 2, column 8"),
        ("FROM x\nSECRET top_k 4", "Modelfile", "line 2, column 1"),
        ("PARAMETER top_p 0,9", "Modelfile", "Modelfile:1:17: top_p"),
        ("controller: {tau: 3}", "a.yaml", "tauloop config already"),
        ('{"name": "SECRET"}', "package.json", "no sampler's settings"),
        ("", "a.json", "not saved settings"),
    ],
)
def test_a_malformed_file_is_refused_with_its_place(text, name, words, saved):
    error = run("import", saved(text, name), status=2).stderr
    assert words in error and "SECRET" not in error


@pytest.mark.parametrize("path", sorted(FIXTURES.iterdir()), ids=lambda path: path.name)
def test_as_a_config_such_a_file_points_to_import(path):
    error = run("explain", "--config", path, status=2).stderr
    assert "tauloop import" in error and "SECRET" not in error
