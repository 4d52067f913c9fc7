import re
import sys

from harness import PAGES, ROOT, blocks_of, run


def anchors_of(page):
    """Its headings, as GitHub spells them in a link."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {file}#{anchor}"


def test_the_python_reference_is_current():
    made = run(ROOT / "docs/tools/python_reference.py", command=[sys.executable]).stdout
    assert made == (ROOT / "docs/python.md").read_text(), "run scripts/reference"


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
