"""The bytes of each token of a host's tokenizer."""

import re
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ._core import _Vocabulary


class _Unread:
    def __init__(self, read: Callable[[], list[bytes]]) -> None:
        self._read = read

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._read())


def lazy(read: Callable[[], list[bytes]]) -> _Vocabulary:
    """A vocabulary for many samplers, which is read once, when a config first uses it.

    The garbage collector cannot see into it, so `read` must not refer to what holds it.
    """
    return _Vocabulary(_Unread(read), may_fail=True)


_known: weakref.WeakKeyDictionary[Any, list[bytes]] = weakref.WeakKeyDictionary()
"""Reading a tokenizer can take a second, and people make a new processor for each call."""


def of_transformers(tokenizer: Any, size: int) -> list[bytes]:
    if not hasattr(tokenizer, "added_tokens_decoder"):
        raise ValueError("this model's tokenizer does not give its tokens' text; use ids")
    size = min(size, len(tokenizer))
    if len(_known.get(tokenizer, [])) != size:
        _known[tokenizer] = _read_tokenizer(tokenizer, size)
    return _known[tokenizer]


def _read_tokenizer(tokenizer: Any, size: int) -> list[bytes]:
    added = {token: each.content for token, each in tokenizer.added_tokens_decoder.items()}
    pieces = tokenizer.convert_ids_to_tokens(list(range(size)))
    # Byte-level BPE spells each byte as a printable character, and a space as U+0120.
    byte_level = tokenizer.convert_tokens_to_string(["a", "\u0120b"]) == "a b"
    printable = [byte for byte in range(256) if 32 < byte < 127 or (byte > 160 and byte != 173)]
    others = sorted(set(range(256)) - set(printable))
    to_bytes = {256 + place: byte for place, byte in enumerate(others)}

    def text_of(token: int, piece: str | None) -> bytes:
        if token in added or piece is None:
            return str(added.get(token, "")).encode()
        if byte_level:
            return piece.translate(to_bytes).encode("latin-1", "replace")
        if re.fullmatch("<0x[0-9A-F]{2}>", piece):
            return bytes.fromhex(piece[3:5])
        # A decoder drops the first token's leading space, so this one goes second.
        return str(tokenizer.convert_tokens_to_string(["a", piece]))[1:].encode()

    return [text_of(token, piece) for token, piece in enumerate(pieces)]


def of_llama_cpp(vocab: Any) -> list[bytes]:
    import ctypes

    import llama_cpp

    texts = []
    for token in range(llama_cpp.llama_vocab_n_tokens(vocab)):
        length = -llama_cpp.llama_token_to_piece(vocab, token, None, 0, 0, True)
        text = ctypes.create_string_buffer(length)
        llama_cpp.llama_token_to_piece(vocab, token, text, length, 0, True)
        texts.append(text.raw)
    return texts
