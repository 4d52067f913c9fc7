import json
import re

from harness import ROOT, run

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)# ]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_yaml_examples_are_valid(tiny, tmp_path):
    blocks = [b for page in PAGES for b in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    assert len(blocks) >= 3
    for block in blocks:
        is_study = "samplers:" in block
        (tmp_path / "x.yaml").write_text(block + (f"models: [{tiny}]" if is_study else ""))
        run(
            *(["experiment", "--dry-run"] if is_study else ["explain", "--config"]),
            tmp_path / "x.yaml",
        )


def test_the_reference_has_every_key():
    reference = (ROOT / "docs/config.md").read_text()
    config = json.loads(run("explain", "--json").stdout)
    keys = {
        *config,
        *(key for value in config.values() if isinstance(value, dict) for key in value),
    }
    for preset in ["mirostat_v1", "thermostat"]:
        keys |= set(json.loads(run("explain", "--json", "--config", preset).stdout)["controller"])
    assert {key for key in keys if f"`{key}`" not in reference} == {"controller", "type"}
