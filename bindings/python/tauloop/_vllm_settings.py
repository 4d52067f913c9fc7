"""Whose settings apply to a request of vLLM's: the server's default, or the request's own."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import Config, _vocabulary
from ._config import _as_json
from ._core import _Vocabulary

_KEYS_OF_THE_GUARD_ALONE = {"loop_guard", "seed", "version"}


@dataclass(frozen=True)
class Settings:
    config: Config
    draws: bool
    """If not, vLLM samples with the request's own fields."""
    has_guard: bool


class Server:
    """What `--additional-config` and the model say for every request."""

    def __init__(self, vllm_config: Any) -> None:
        self.model: Any = getattr(vllm_config, "model_config", None)
        extra = getattr(vllm_config, "additional_config", None)
        extra = extra if isinstance(extra, Mapping) else {}
        self.wants_cuda = extra.get("tauloop_cuda", False)
        if not isinstance(self.wants_cuda, bool):
            raise ValueError("tauloop_cuda must be true or false")
        given = extra.get("tauloop")
        if isinstance(given, str) and given.endswith((".yaml", ".yml", ".json")):
            given = Path(given).read_text(encoding="utf-8-sig")
        self.default = None if given is None else _settings_of(_as_text(given), "null")
        guard = self.default.config.to_dict()["loop_guard"] if self.default else None
        self._guard = json.dumps(guard)
        if self.default and self.default.config.seed is not None:
            raise ValueError(
                "tauloop's default config has a seed, so equal requests would get equal texts"
            )
        self._vocabularies: dict[int, _Vocabulary] = {}

    def settings_for(self, sampling_params: Any) -> Settings | None:
        """None if tauloop has no part in the request."""
        given = (sampling_params.extra_args or {}).get("tauloop")
        return self.default if given is None else _settings_of(_as_text(given), self._guard)

    def vocabulary(self, size: int) -> _Vocabulary:
        model = self.model

        def read() -> list[bytes]:
            from vllm.tokenizers import cached_tokenizer_from_config

            return _vocabulary.of_transformers(model and cached_tokenizer_from_config(model), size)

        if size not in self._vocabularies:
            self._vocabularies[size] = _vocabulary.lazy(read)
        return self._vocabularies[size]


def _as_text(given: Any) -> str:
    # An OpenAI-style request's `vllm_xargs` turns a boolean into a number.
    if isinstance(given, int) and given in (0, 1):
        return "true" if given else "false"
    if isinstance(given, Config):
        return given.to_json()
    if isinstance(given, Mapping):
        return _as_json(dict(given))
    if isinstance(given, str):
        return given
    raise ValueError("tauloop must be a dict, YAML text, a preset's name, true or false")


@functools.lru_cache(maxsize=64)
def _settings_of(text: str, servers_guard: str) -> Settings | None:
    """It is never taken for a path, since it may come from anyone."""
    if text.strip().lower() == "false":
        return None
    if text.strip().lower() == "true":
        text = "loop_guard: true"
    if text.isidentifier():
        text = Config._preset(text)
    config, keys = Config.parse(text), Config._keys_in(text)
    own = keys.get("loop_guard")
    is_off = own is not None and config.to_dict()["loop_guard"] is None
    if (guard := json.loads(servers_guard)) is not None and not is_off:
        options = {key: value for key, value in guard.items() if key not in (own or [])}
        config = Config.parse(text, loop_guard=options) if options else config
    has_guard = config.to_dict()["loop_guard"] is not None
    return Settings(config, not keys.keys() <= _KEYS_OF_THE_GUARD_ALONE, has_guard)
