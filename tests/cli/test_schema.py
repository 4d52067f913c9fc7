import json

import jsonschema
import pytest
import yaml
from harness import ROOT, run


def validator(kind):
    schema = json.loads(run("schema", kind).stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize(
    "kind, folder, page, command",
    [("config", "presets", "config", "explain"), ("study", "studies", "studies", "experiment")],
)
def test_the_schema_the_reference_and_the_help_are_current(kind, folder, page, command):
    stored = ROOT / f"configs/schema/{kind}.schema.json"
    assert stored.read_text() == run("schema", kind).stdout, "run scripts/reference"
    table = run("schema", kind, "--markdown").stdout
    assert table in (ROOT / f"docs/{page}.md").read_text(), "run scripts/reference"
    told, check = run(command, "--help").stdout, validator(kind)
    for line in table.splitlines()[2:]:
        assert line.split("`")[1] in told and not line.endswith("|  |")
    for path in [
        *ROOT.glob(f"configs/{folder}/*.yaml"),
        ROOT / f"tests/fixtures/format_1/{kind}.yaml",
    ]:
        check.validate(yaml.safe_load(path.read_text()))
        if "fixtures" not in path.parts:
            assert (path.parent / path.read_text().split("$schema=")[1].split("\n")[0]).samefile(
                stored
            )


def test_the_schema_and_the_loader_agree_on_configs(tmp_path):
    good = [
        None,
        {"seed": None},
        {"seed": 2**64 - 1},
        {"controller": None},
        {"controller": {"tau": 0}},
    ]
    good += [
        {"controller": {"type": "mirostat_v1", "m": 2, "mu_max": None}},
        {"logit_bias": {"1": "-inf"}},
    ]
    good += [
        json.loads(run("explain", "--json", "-c", "story").stdout),
        {"dry": {"breakers": [1, "😀"]}},
    ]
    bad = [{"top_p": 90}, {"top_k": 1.5}, {"top_k": -2}, {"topk": 1}, {"version": 2}, {"seed": -2}]
    bad += [{"controller": {"m": 5}}, {"controller": {"type": "adaptive_p"}}, {"controller": "x"}]
    bad += [{"order": ["dry"]}, {"order": ["top_k"] * 2}, {"dynamic_temperature": {"low": 1}}]
    check = validator("config")
    for config in good + bad:
        (tmp_path / "c.json").write_text(json.dumps(config))
        assert check.is_valid(config) == (config in good), config
        run("explain", "-c", tmp_path / "c.json", status=0 if config in good else 2)


def test_the_schema_and_the_loader_agree_on_studies(study, tiny):
    good = [{}, {"seeds": 1, "prompts": {"text": "a"}}, {"judge": {"name": str(tiny)}}]
    bad = [
        {"tokens": 0},
        {"models": [{"backend": "embedded"}]},
        {"judge": {"nam": "a"}},
        {"samplers": []},
    ]
    bad += [{"samplers": [{"name": "a", "match": {"key": "top_p"}}]}, {"samplers": [{"top_p": 1}]}]
    bad += [{"samplers": [{"name": "a", "config": {"top_p": 2}}]}]
    check = validator("study")
    for change in good + bad:
        assert check.is_valid(json.loads(study(**change).read_text())) == (change in good), change
        run("experiment", study(**change), "--dry-run", status=0 if change in good else 2)
