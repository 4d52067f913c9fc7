"""`tauloop serve --upstream` in front of a real Ollama."""

import os
import subprocess

import chain_model
import pytest
from harness import ROOT
from serving import answering, figures_in, found, free_port, in_front_of, text_in
from upstream_checks import (
    DOUBT,
    INTRO,
    LOOP,
    SOUND,
    TABLE,
    TOOLS,
    Checks,
    either_way,
    is_cured,
    last_of,
    lasting,
)

OLLAMA = ROOT / "build/ollama/bin/ollama"
pytestmark = pytest.mark.skipif(not OLLAMA.exists(), reason="no Ollama")
# Ollama learns from a template how the model spells its thinking and its calls.
TEMPLATE = """{{ range .Tools }}{{ . }}{{ end }}
{{- range $i, $each := .Messages }}
{{- if ne .Role "assistant" }}[{{ .Role }}]{{ .Content }}{{ else }}
{{- if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}CLOSE{{ end }}{{ end }}"""
# The first leaves a last turn of the assistant's open.
CLOSINGS = {"chain": "{{ if gt (len (slice $.Messages $i)) 1 }}</s>{{ end }}", "closed": "</s>"}


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("ollama"), free_port()
    env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_MODELS"] = str(folder / "models")
    model = chain_model.write(folder / "chain.gguf", TABLE, template="")
    with answering([OLLAMA, "serve"], port, "/api/version", env) as running:
        for name, closing in CLOSINGS.items():
            lines = [f"FROM {model}", f'TEMPLATE """{TEMPLATE.replace("CLOSE", closing)}"""']
            lines += ["PARAMETER num_thread 1", "PARAMETER repeat_penalty 1"]
            (folder / "Modelfile").write_text("\n".join(lines))
            command = [OLLAMA, "create", name, "--file", folder / "Modelfile"]
            subprocess.run(command, env=os.environ | env, check=True, capture_output=True)
        yield running


@pytest.fixture(scope="module")
def server(upstream):
    with in_front_of(upstream.url) as running:
        yield running


class TestOllama(Checks):
    pass


def asking(route, cue, stream, **fields):
    request = {"model": "chain", "options": {"temperature": 0, "seed": 1, "num_predict": 300}}
    if route == "/api/chat":
        request["messages"] = [{"role": "user", "content": cue}]
    else:
        request["prompt"] = cue
    return request | ({} if stream else {"stream": False}) | fields


def own_routes(test):
    return either_way(pytest.mark.parametrize("route", ["/api/chat", "/api/generate"])(test))


@own_routes
def test_on_its_own_routes_a_sound_reply_is_its_own(server, upstream, route, stream):
    ours, theirs = (each.ask(route, asking(route, "?", stream)) for each in (server, upstream))
    assert text_in(ours) == SOUND and lasting(ours) == lasting(theirs)


@own_routes
def test_on_its_own_routes_a_loop_is_gone(server, upstream, route, stream):
    request = asking(route, "[story]", stream)
    reply, theirs = server.ask(route, request), upstream.ask(route, request)
    assert is_cured(text_in(reply)) and text_in(theirs).count(LOOP) > 30
    assert found(reply, "done_reason") == ["stop"] and found(reply, "done").count(True) == 1
    assert last_of(reply, "prompt_eval_count") == last_of(theirs, "prompt_eval_count")
    assert last_of(reply, "eval_count") == figures_in(reply)["tokens"] < 40


def test_after_a_rewind_the_context_is_that_of_the_kept_text(server, upstream):
    reply = server.ask("/api/generate", asking("/api/generate", "[story]", False))
    later = asking("/api/generate", "?", False, context=reply["context"], _debug_render_only=True)
    rendered = upstream.ask("/api/generate", later)["_debug_info"]["rendered_template"]
    assert rendered == f"[user][story]{reply['response']}[user]?"


@either_way
def test_a_tool_call_on_its_own_route_is_its_own(server, upstream, stream):
    request = asking("/api/chat", "[call]", stream, tools=TOOLS)
    ours, theirs = (each.ask("/api/chat", request) for each in (server, upstream))
    assert found(ours, "city") == ["Oslo"] and lasting(ours) == lasting(theirs)


@either_way
def test_a_model_that_does_not_resume_is_written_again_or_else_cut(server, stream):
    reply = server.ask("/api/chat", asking("/api/chat", "[story]", stream, model="closed"))
    assert SOUND not in text_in(reply) and text_in(reply).count(LOOP) < 7
    assert found(reply, "done_reason") == ["length" if stream else "stop"]
    assert not stream or (INTRO + 2 * LOOP).startswith(text_in(reply))


@either_way
def test_a_loop_in_thinking_does_not_reach_the_reader(server, stream):
    reply = server.ask("/api/chat", asking("/api/chat", "[think]", stream, think=True))
    assert 1 <= "".join(found(reply, "thinking")).count(DOUBT.strip()) < 7
    assert found(reply, "done_reason") == ["length" if stream else "stop"]


def test_its_other_routes_and_its_errors_are_its_own(server, upstream):
    in_any_order = ["/api/tags", "/api/show"]
    for route, body, status in [
        ("/api/tags", None, 200),
        ("/api/version", None, 200),
        ("/api/show", {"model": "chain"}, 200),
        ("/api/chat", {"model": "chain"}, 200),  # This only loads the model.
        ("/api/chat", asking("/api/chat", "?", True, model="llama2:chat"), 404),
    ]:
        ours, theirs = (lasting(each.ask(route, body, status)) for each in (server, upstream))
        assert ours.keys() == theirs.keys() and (route in in_any_order or ours == theirs)
    assert server.ask("/health") == {"status": "ok"}
    request = asking("/api/chat", "?", True, tauloop="mirostat_v1")
    assert "mirostat_v1" in server.ask("/api/chat", request, 400)["error"]
