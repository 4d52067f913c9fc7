"""The Python package's command has `serve` too, and its own copy of the plug-in."""

from harness import PACKAGE
from serving import LLAMA_SERVER, serve


def test_it_serves_and_finds_llama_server_on_the_path(tiny_gguf):
    on_path = {"program": "", "env": {"PATH": str(LLAMA_SERVER.parent)}}
    with serve(tiny_gguf, command=PACKAGE, passed_on=["--ctx-size", 256], **on_path) as server:
        reply = server.ask("/completion", {"prompt": "The cat", "max_tokens": 4})
        assert reply["tauloop"]["sampled_by"] == "tauloop"
    assert server.process.returncode == 130
