"""The report and the rating sheet, in headless Chromium."""

import json
import shutil
import xml.etree.ElementTree as xml

import pytest
from harness import lines_of, run
from playwright.sync_api import sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)>{{data}}"
NAME = "<b>'`touch x`\"&@a_b^c"


@pytest.fixture
def page():
    """A page that fails the test at any console error, dialog or request to the network."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.accept()))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:")) or faults.append(request.url)
            ),
        )
        yield page
        browser.close()
    assert faults == []


@pytest.fixture
def out(study, tmp_path):
    samplers = [
        {"name": NAME, "config": "mirostat_v2", "sweep": {"controller.tau": [2, 3]}},
        {"name": "heated", "sweep": {"temperature": [0.5, 2]}},
    ]
    path = study(
        title=MARKUP, prompts=[{"text": MARKUP, "reference": MARKUP[:33]}], samplers=samplers
    )
    run("experiment", path, "--out", "out", cwd=tmp_path)
    assert not (tmp_path / "x").exists()
    return tmp_path / "out"


def test_the_report_works_alone_and_keeps_text_as_text(out, page, tmp_path):
    page.goto(shutil.copy(out / "report.html", tmp_path / "alone.html").as_uri())
    assert page.inner_text("h1") == MARKUP and NAME in page.inner_text("#findings")
    assert page.locator("b").count() == 0
    assert (
        page.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True] * 6
    )
    assert NAME in "".join(xml.parse(out / "figures/settings.svg").getroot().itertext())

    texts = lines_of(out / "texts.jsonl")
    page.select_option("#run", index=1)
    assert page.text_content("#text") == MARKUP + texts[1]["text"]
    assert page.locator("#charts polyline").count() == 2
    page.select_option("#arm", index=4)
    assert page.text_content("#text") == MARKUP + MARKUP[:33]
    assert page.locator("#charts polyline").count() == 1
    page.set_input_files("#file", out / texts[5]["trace"])
    page.wait_for_selector("#charts svg >> nth=1")
    assert page.text_content("#text") == texts[5]["text"]
    page.fill("#filter", "HEATED")
    assert page.locator("#summary tbody tr:visible").count() == 2


def test_a_long_legend_stays_within_its_figure(study, page, tmp_path):
    samplers = [
        {"name": f"sampler number {k} of eight", "config": {"top_k": k}} for k in range(2, 10)
    ]
    run("experiment", study(samplers=samplers), "--out", tmp_path / "out")
    page.goto((tmp_path / "out/figures/length.svg").as_uri())
    boxes = [text.bounding_box() for text in page.get_by_text("sampler number").all()]
    height = page.evaluate("document.documentElement.height.baseVal.value")
    assert len(boxes) >= 8 and max(box["y"] + box["height"] for box in boxes if box) <= height


def test_ratings_go_from_a_blind_sheet_to_the_report(out, page):
    run("rate", out)
    sheet = (out / "rate.html").read_text()
    assert not any(
        word in sheet for word in ["heated", "mirostat", *(p.stem for p in out.glob("traces/*"))]
    )
    run("rate", out, "--seed", 2, "--out", out / "other.html")
    assert (out / "other.html").read_text() != sheet

    page.goto((out / "rate.html").as_uri())
    assert page.locator("article").count() == 5 and page.locator("img").count() == 0
    for number in range(5):
        for question, answer in [
            ("fluency", 6),
            ("coherence", 2),
            ("quality", 4),
            ("author", "machine"),
        ]:
            page.check(f"[name={question}-{number}][value='{answer}']")
    for name in ["first.json", "saved again.json"]:
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(out / "ratings" / name)
        page.reload()
        assert page.inner_text("#progress") == "5 of 5 texts fully rated"

    run("report", out)
    page.goto((out / "report.html").as_uri())
    assert "5 ratings from 1 saved" in page.inner_text("#ratings")
    saved = json.loads((out / "ratings/saved again.json").read_text())
    assert {rating["coherence"] for rating in saved["ratings"]} == {2}
    saved["ratings"][0]["quality"] = 8
    (out / "ratings/saved again.json").write_text(json.dumps(saved), "utf-8-sig")
    assert "saved again.json: quality is 8" in run("report", out, status=2).stderr
