"""`tauloop serve` with a real chat model: control, loops, tools, and both web pages in Chromium."""

import json
import math
import shutil
import sys

import numpy as np
import openai
import pytest
from harness import run
from playwright.sync_api import expect, sync_playwright
from serving import LLAMA_SERVER, serve, smol_in_8_bits, stock

pytestmark = pytest.mark.skipif(not LLAMA_SERVER.exists(), reason="no llama-server")

# Larger batches go to a BLAS library, whose rounding, and so the text, differs between CPUs.
FLAGS = ["--ctx-size", 4096, "--parallel", 2, "--ubatch-size", 16]
MARKUP = "</script><img src=x onerror=alert(1)>{{reader.js}}"


@pytest.fixture(scope="module")
def server():
    with serve(smol_in_8_bits(), "--inspect", passed_on=FLAGS) as running:
        yield running


def chat(server, text, **options):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="smol", messages=messages, **options)


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        expect.set_options(timeout=120_000)
        yield chromium
        chromium.close()


@pytest.mark.parametrize("kind, tau", [("cruise", 2), ("thermostat", 4)])
def test_a_reply_holds_tau(server, kind, tau):
    fields = {"tauloop": {"controller": {"type": kind, "tau": tau}}, "ignore_eos": True}
    prompt = "Write a long story about a lighthouse keeper."
    reply = chat(server, prompt, max_tokens=200, seed=1, logprobs=True, extra_body=fields)
    # The server's own figures, so the sampler does not vouch for itself.
    bits = [-token.logprob / math.log(2) for token in reply.choices[0].logprobs.content]
    assert reply.tauloop["tokens"] == 200 and np.mean(bits) == pytest.approx(tau, abs=0.1)
    assert reply.tauloop["cross_entropy_bits"] == pytest.approx(tau, abs=0.1)


@pytest.mark.parametrize("preset", ["balanced", "creative"])
def test_a_preset_holds_long_prose_at_its_level_and_heats_no_sure_step(smol_gguf, tmp_path, preset):
    story = ["-m", smol_gguf, "--chat", "-p", "Write a long story about a lighthouse keeper."]
    config = ["--config", preset, "--set", "seed=1", "--max-tokens", 400, "--ignore-eos"]
    run(
        "generate",
        *story,
        *config,
        "--trace",
        tmp_path / "t",
        command=[sys.executable, "-m", "tauloop"],
    )
    steps = [json.loads(line) for line in (tmp_path / "t").read_text().splitlines()]
    held = [step for step in steps if step.get("tau") is not None]
    assert len(held) > 100
    assert np.mean([step["surprise_bits"] - step["tau"] for step in held]) == pytest.approx(
        0, abs=0.25
    )
    # A token of under 0.3 bits had more than 80%.
    assert (
        min(step["surprise_bits"] for step in held)
        > 0.3
        > min(step["surprise_bits"] for step in steps)
    )


def test_a_ceiling_keeps_a_hot_reply_readable(server):
    def bits_under(config):
        fields = {"tauloop": {"temperature": 2} | config, "ignore_eos": True}
        reply = chat(server, "Describe a harbour.", max_tokens=100, seed=1, extra_body=fields)
        return reply.tauloop["cross_entropy_bits"]

    assert bits_under({}) > 10
    assert bits_under({"controller": {"type": "cruise", "tau": {"max": 4}}}) == pytest.approx(
        4, abs=0.5
    )


def test_a_prompt_that_loops_on_the_stock_server_ends_its_turn(server):
    prompt, options = "Write a marching song with a chorus.", {"temperature": 0, "max_tokens": 600}
    with stock(smol_in_8_bits(), *FLAGS) as peer:
        assert chat(peer, prompt, **options).choices[0].finish_reason == "length"
    # Its loop is of one word, which the guard lets come 500 times.
    reply = chat(server, prompt, **options | {"max_tokens": 2000})
    assert reply.choices[0].finish_reason == "stop" and reply.tauloop["looped"]


def test_the_readmes_song_loses_its_loop_and_the_inspector_shows_it(server, browser):
    prompt = "Write a pop song about missing the train."
    options = {"temperature": 0, "seed": 1, "max_tokens": 500}
    before = chat(server, prompt, extra_body={"tauloop": False}, **options)
    after = chat(server, prompt, **options)
    assert before.choices[0].message.content.count("train's gone") > 50
    assert after.choices[0].message.content.count("train's gone") < 5
    assert after.usage.completion_tokens == after.tauloop["tokens"]

    page = browser.new_page()
    page.goto(f"{server.url}/inspect")
    page.locator(".discarded summary").first.click()
    expect(page.locator(".discarded del").first).to_contain_text("train's gone, the train's gone")
    expect(page.locator("#settings")).to_contain_text('"action": "rewind"')


def test_a_json_schema_holds_under_a_controller(server):
    kinds = {"city": {"type": "string", "maxLength": 20}, "capital": {"type": "boolean"}}
    schema = {"type": "object", "properties": kinds, "required": list(kinds)}
    form = {"type": "json_schema", "json_schema": {"name": "place", "schema": schema}}
    options = {"response_format": form, "seed": 1, "extra_body": {"tauloop": "thermostat"}}
    reply = chat(server, "Name a city in France, as JSON.", **options)
    assert list(json.loads(reply.choices[0].message.content)) == list(kinds)


def test_llama_servers_own_page_chats_through_our_sampler(server, browser):
    page = browser.new_page()
    page.goto(server.url)
    page.locator("textarea").fill("What is the capital of France? Answer in one sentence.")
    with page.expect_request("**/chat/completions"):
        page.keyboard.press("Enter")
    expect(page.locator("body")).to_contain_text("Paris")
    newest = server.ask("/inspect/replies")[0]
    assert "capital of France?" in server.ask(f"/inspect/replies/{newest['number']}")["prompt"]


def test_the_inspector_shows_a_reply_as_it_is_written_and_keeps_text_as_text(server, browser):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.accept()))
    page.goto(f"{server.url}/inspect")
    config = {"loop_guard": {"action": "flag", "patience": 20}, "controller": {"tau": 2}}
    line = f"{MARKUP} and so on. "  # The prompt would excuse the markup alone.
    request = {"prompt": MARKUP, "grammar": f'root ::= "{line}"{{1000}}', "tauloop": config}
    with server.open("/completion", request | {"stream": True}):
        newest = page.locator("#replies tr").first
        expect(newest).to_contain_text("found a loop")
        expect(page.locator("#text .guarded").first).to_be_attached()
        expect(newest).to_contain_text("writing")
    expect(newest).to_contain_text("done")
    assert page.text_content("#text").startswith(MARKUP + line * 3)
    assert page.locator("#charts polyline").count() == 2  # The surprise, and mu.
    assert page.locator("img").count() == 0 and faults == []


def test_a_page_of_another_origin_cannot_use_it(server, browser):
    page = browser.new_page()
    page.goto(f"http://localhost:{server.port}/health")  # Another origin than 127.0.0.1.
    before = server.ask("/inspect/replies")[:1]
    # A browser sends such a request without asking first, although it hides the reply.
    post = {"method": "POST", "mode": "no-cors", "body": '{"prompt": "a", "n_predict": 1}'}
    page.evaluate("([url, post]) => fetch(url, post)", [f"{server.url}/completion", post])
    assert [each["number"] for each in server.ask("/inspect/replies")[:1]] == [
        each["number"] for each in before
    ]
