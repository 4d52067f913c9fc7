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
    if not _mistrals_own(tokenizer) and not hasattr(tokenizer, "added_tokens_decoder"):
        raise ValueError("this model's tokenizer does not give its tokens' text; use ids")
    size = min(size, len(tokenizer))
    if len(_known.get(tokenizer, [])) != size:
        mistrals = _mistrals_own(tokenizer)
        _known[tokenizer] = (
            _read_mistrals(mistrals, size) if mistrals else _read_tokenizer(tokenizer, size)
        )
    return _known[tokenizer]


def _mistrals_own(tokenizer: Any) -> Any:
    """mistral-common's tokenizer, if transformers or vLLM has only wrapped that."""
    for name in ("tokenizer", "mistral"):
        if instruct := getattr(getattr(tokenizer, name, None), "instruct_tokenizer", None):
            return instruct.tokenizer
    return None


def _read_mistrals(tokenizer: Any, size: int) -> list[bytes]:
    def text_of(token: int) -> bytes:
        if hasattr(tokenizer, "id_to_byte_piece") and not tokenizer.is_special(token):
            return bytes(tokenizer.id_to_byte_piece(token))
        piece: str = tokenizer.id_to_piece(token)
        return _byte_named(piece) or piece.replace("\u2581", " ").encode()

    return list(map(text_of, range(size)))


def _byte_named(piece: str) -> bytes:
    """SentencePiece has a token for each byte, such as <0x0A>."""
    return bytes.fromhex(piece[3:5]) if re.fullmatch("<0x[0-9A-F]{2}>", piece) else b""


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
        if byte := _byte_named(piece):
            return byte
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
