import re

from harness import PAGES, ROOT, blocks_of, run


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)# ]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_yaml_examples_are_valid(tiny, tmp_path):
    blocks = blocks_of("yaml")
    assert len(blocks) >= 3
    for block in blocks:
        is_study = "samplers:" in block
        (tmp_path / "x.yaml").write_text(block + (f"models: [{tiny}]" if is_study else ""))
        run(
            *(["experiment", "--dry-run"] if is_study else ["explain", "--config"]),
            tmp_path / "x.yaml",
        )


def test_the_worked_study_is_the_shipped_one():
    lines = (ROOT / "examples/quiz/study.yaml").read_text().splitlines(keepends=True)
    assert "".join(line for line in lines if not line.startswith("#")) in blocks_of("text")
