import json
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from . import _core


class Config(_core.Config):
    """A checked, immutable config. A bad one raises ValueError with the key and what is allowed.

    Make one with `Config(top_k=40)`, `Config({"top_k": 40})`, `Config.load("my.yaml")` or
    `Config.parse("top_k: 40")`. Configs can be compared, hashed and pickled.
    """

    def __init__(self, settings: Mapping[str, Any] | None = None, /, **keywords: Any) -> None:
        if not isinstance(settings, Mapping | None):
            raise TypeError(
                "Config takes a dict or keywords; for a file or a preset, use Config.load"
            )
        self._read(_as_json(dict(settings or {})).encode(), False, keywords)

    @classmethod
    def load(cls, path_or_preset: str | os.PathLike[str], /, **keywords: Any) -> "Config":
        """Reads a file, or a preset by its name.

        Keywords override its keys. A map is merged, so `controller={"tau": 4}` changes only tau.
        """
        return cls.__new__(cls)._read(os.fsencode(path_or_preset), True, keywords)

    @classmethod
    def parse(cls, yaml: str, /, **keywords: Any) -> "Config":
        """Reads YAML or JSON text. Keywords override its keys, as in `load`."""
        return cls.__new__(cls)._read(yaml.encode(), False, keywords)

    @classmethod
    def of_saved(cls, saved: bytes, /) -> "Config":
        """The config that a state was saved under, without its seed. `saved` is from `save`."""
        return _restored(cls._json_of_saved(saved))

    def to_dict(self) -> dict[str, Any]:
        """Every key, with its default filled in."""
        return dict(json.loads(self.to_json()))

    def _read(self, source: bytes, is_name: bool, keywords: Mapping[str, Any]) -> "Config":
        try:
            super().__init__(source, is_name, list(_assignments(keywords)))
        except ValueError as error:
            raise ValueError(str(error).removeprefix("--set ")) from None
        for warning in self._warnings():
            warnings.warn(warning, stacklevel=3)
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.to_json(),)

    def __repr__(self) -> str:
        plain = Config().to_dict()
        changed = {key: value for key, value in self.to_dict().items() if value != plain[key]}
        return f"Config({changed})"


ConfigLike: TypeAlias = Config | Mapping[str, Any] | str | os.PathLike[str]


def as_config(config: ConfigLike) -> Config:
    if isinstance(config, Config):
        return config
    if not isinstance(config, Mapping | str | bytes | os.PathLike):
        raise TypeError(
            f"a config is a Config, a dict, a preset's name or a path, not {type(config).__name__}"
        )
    return Config(config) if isinstance(config, Mapping) else Config.load(config)


def _restored(json_text: str) -> Config:
    """Pickles name this function, so it keeps its name and its module."""
    config = Config.__new__(Config)
    _core.Config.__init__(config, json_text)
    return config


def _plain(value: Any) -> Any:
    """Turns NumPy's and PyTorch's values, as keys too, into Python's."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _as_json(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)


def _assignments(keywords: Mapping[str, Any]) -> Iterator[str]:
    """As the command's --set takes them. A map of options is merged, and one of tokens replaced."""
    for key, value in keywords.items():
        if isinstance(value, Mapping) and value and not _core.Config._maps_tokens(key):
            yield from _assignments({f"{key}.{name}": each for name, each in value.items()})
        else:
            yield f"{key}={_as_json(value)}"
