"""Any GGUF file, through llama-cpp-python's bindings of llama.cpp's C API."""

import contextlib
import os
from pathlib import Path
from typing import Any

import llama_cpp
import llama_cpp.llama_chat_format
import numpy as np
import numpy.typing as npt

from . import _vocabulary
from ._backend import Backend, Info, Options, digest_of

_TOKENS_AT_ONCE = 512


class Model(Backend):
    def __init__(self, options: Options) -> None:
        self._wave = contextlib.ExitStack()
        path = Path(options.name)
        if not path.is_file():
            raise ValueError(f"the llama_cpp back end takes a GGUF file, and {path} is not a file")
        on_gpu = options.device not in ("", "cpu")
        if on_gpu and not llama_cpp.llama_supports_gpu_offload():
            raise ValueError("this llama-cpp-python was built for the CPU alone")
        self._threads = options.threads or len(os.sched_getaffinity(0))
        # Its own context stays unused, since that holds a single sequence.
        self._llama = llama_cpp.Llama(
            str(path), n_ctx=32, n_gpu_layers=-1 if on_gpu else 0, verbose=False
        )
        self._model = self._llama.model
        vocab = llama_cpp.llama_model_get_vocab(self._model)
        self.vocabulary = _vocabulary.of_llama_cpp(vocab)
        self._template = self._chat_template(path) if options.chat else None
        width = llama_cpp.llama_model_n_embd(self._model)
        width *= llama_cpp.llama_model_n_head_kv(self._model)
        width //= max(1, llama_cpp.llama_model_n_head(self._model))
        tokens = range(len(self.vocabulary))
        self.info = Info(
            revision=digest_of([path]),
            context=llama_cpp.llama_model_n_ctx_train(self._model),
            end_of_text=[token for token in tokens if llama_cpp.llama_vocab_is_eog(vocab, token)],
            weight_bytes=0 if on_gpu else path.stat().st_size,
            cache_bytes_per_token=4 * width * llama_cpp.llama_model_n_layer(self._model),
            options={
                "device": options.device or "cpu",
                "file_type": self._llama.metadata.get("general.file_type", ""),
                "llama_cpp_python": llama_cpp.__version__,
            },
        )

    def __del__(self) -> None:
        self._wave.close()

    def _chat_template(self, path: Path) -> Any:
        template = self._llama.metadata.get("tokenizer.chat_template")
        if not template:
            raise ValueError(f"{path} has no chat template")
        eos, bos = (
            self.vocabulary[token].decode() if token >= 0 else ""
            for token in (self._llama.token_eos(), self._llama.token_bos())
        )
        return llama_cpp.llama_chat_format.Jinja2ChatFormatter(template, eos, bos)

    def encode(self, text: str) -> list[int]:
        return (
            list(self._llama.tokenize(text.encode(), add_bos=False, special=True)) if text else []
        )

    def as_prompt(self, text: str) -> str:
        if self._template is None:
            return text
        return str(self._template(messages=[{"role": "user", "content": text}]).prompt)

    def start(self, prefixes: list[list[int]], owners: list[int], capacity: int) -> None:
        self._wave.close()
        wanted = llama_cpp.llama_context_default_params()
        wanted.n_seq_max = len(owners)
        wanted.n_ctx = len(owners) * -(-capacity // 256) * 256
        wanted.n_batch = wanted.n_ubatch = _TOKENS_AT_ONCE
        wanted.n_threads = wanted.n_threads_batch = self._threads
        self._context = llama_cpp.llama_init_from_model(self._model, wanted)
        if not self._context:
            raise RuntimeError(
                f"llama.cpp has no room for {len(owners)} sequences of {capacity} tokens; "
                "lower batch_size"
            )
        self._wave.callback(llama_cpp.llama_free, self._context)
        self._batch = llama_cpp.llama_batch_init(_TOKENS_AT_ONCE, 0, 1)
        self._wave.callback(llama_cpp.llama_batch_free, self._batch)
        self._sequences = list(range(len(owners)))
        self._lengths = [0] * len(owners)
        memory = llama_cpp.llama_get_memory(self._context)
        for sequence, owner in enumerate(owners):
            first = owners.index(owner)
            if first == sequence:
                self._decode([(sequence, token, None) for token in prefixes[owner]])
            else:
                llama_cpp.llama_memory_seq_cp(memory, first, sequence, -1, -1)
                self._lengths[sequence] = self._lengths[first]

    def advance(
        self, rows: list[int], tokens: list[list[int]], out: npt.NDArray[np.float32]
    ) -> None:
        self._sequences = [self._sequences[row] for row in rows]
        unwanted = [None] * (len(tokens[0]) - out.shape[1])
        self._decode(
            [
                (sequence, token, logits)
                for sequence, fed, wanted in zip(self._sequences, tokens, out, strict=True)
                for token, logits in zip(fed, [*unwanted, *wanted], strict=True)
            ]
        )

    def _decode(self, entries: list[tuple[int, int, Any]]) -> None:
        """Each entry is a sequence, its next token, and the row for its logits or None."""
        batch = self._batch
        for first in range(0, len(entries), _TOKENS_AT_ONCE):
            some = entries[first : first + _TOKENS_AT_ONCE]
            batch.n_tokens = len(some)
            for place, (sequence, token, row) in enumerate(some):
                batch.token[place], batch.pos[place] = token, self._lengths[sequence]
                batch.n_seq_id[place], batch.seq_id[place][0] = 1, sequence
                batch.logits[place] = row is not None
                self._lengths[sequence] += 1
            if status := llama_cpp.llama_decode(self._context, batch):
                raise RuntimeError(f"llama_decode failed with status {status}")
            for place, (_, _, row) in enumerate(some):
                if row is not None:
                    logits = llama_cpp.llama_get_logits_ith(self._context, place)
                    row[:] = np.ctypeslib.as_array(logits, row.shape)
