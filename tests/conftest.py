import json

import pytest
from harness import SMOL, write_model
from skips import pytest_sessionfinish  # noqa: F401

pytest.register_assert_rewrite("upstream_checks")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def study(tmp_path, tiny):
    """Writes a small study, with any keys replaced, and returns its path."""

    def write(**changes):
        keys = {
            "models": [str(tiny)],
            "prompts": ["the cat", {"text": "a dog", "reference": " sat on the mat all day"}],
            "tokens": 40,
            "seeds": [1, 2, 3],
            "samplers": [
                {"name": "nucleus", "sweep": {"top_p": [0.4, 0.9]}},
                {"name": "mirostat", "config": "mirostat_v2", "sweep": {"controller.tau": [2, 3]}},
            ],
        }
        path = tmp_path / "study.yaml"
        path.write_text(json.dumps(keys | changes, indent=1, ensure_ascii=False))
        return path

    return write


@pytest.fixture(scope="session")
def smol_gguf():
    from gguf_model import converted

    return converted(SMOL)


@pytest.fixture(scope="session")
def tiny_gguf(tmp_path_factory):
    """A model for llama-server, with room for a reply that lasts until its client hangs up."""
    from serving import LLAMA_SERVER
    from tiny_llama import write_for_llama_server

    if not LLAMA_SERVER.exists():
        pytest.skip("no llama-server")
    return write_for_llama_server(tmp_path_factory.mktemp("gguf") / "tiny.gguf", context=65536)
