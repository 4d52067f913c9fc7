"""Any causal language model of transformers."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
import transformers

from . import _vocabulary
from ._backend import Backend, Info, Options, digest_of


class Model(Backend):
    def __init__(self, options: Options) -> None:
        transformers.logging.disable_progress_bar()
        if options.threads:
            torch.set_num_threads(options.threads)
        source = {"pretrained_model_name_or_path": options.name, "revision": options.revision}
        try:
            self._device = torch.device(options.device or "cpu")
            dtype = options.dtype or ("float32" if self._device.type == "cpu" else "auto")
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(**source)
            self._model = transformers.AutoModelForCausalLM.from_pretrained(
                **source, dtype=dtype, trust_remote_code=False
            )
            self._model.to(self._device).eval()
        except (OSError, RuntimeError, AssertionError) as error:
            raise ValueError(f"transformers cannot open '{options.name}': {error}") from None
        self._chat = options.chat
        if options.chat and not self._tokenizer.chat_template:
            raise ValueError(f"'{options.name}' has no chat template")
        self._takes = inspect.signature(self._model.forward).parameters
        keys = [key for key in ("cache", "cache_params", "past_key_values") if key in self._takes]
        if not keys:
            raise ValueError(f"'{options.name}' does not take a cache as transformers' models do")
        self._cache_key = keys[0]
        config = self._model.config.get_text_config()
        size = min(len(self._tokenizer), config.vocab_size)
        self.vocabulary = _vocabulary.of_transformers(self._tokenizer, size)
        self.info = self._describe(options, config)

    def _describe(self, options: Options, config: Any) -> Info:
        folder = Path(options.name)
        if folder.is_dir():
            revision = digest_of(path for path in folder.iterdir() if path.is_file())
        else:
            file = transformers.utils.cached_file(
                options.name, "config.json", revision=options.revision
            )
            revision = Path(file).parent.name
        ends = np.ravel([self._model.generation_config.eos_token_id]).tolist()
        ends.append(self._tokenizer.eos_token_id)
        heads = getattr(config, "num_attention_heads", 0)
        head_size = getattr(config, "head_dim", None) or config.hidden_size // max(heads, 1)
        numbers = 2 * config.num_hidden_layers * head_size
        numbers *= getattr(config, "num_key_value_heads", None) or heads
        return Info(
            revision=revision,
            context=min(getattr(config, "max_position_embeddings", None) or 1 << 24, 1 << 24),
            end_of_text=sorted(
                {end for end in ends if end is not None and end < len(self.vocabulary)}
            ),
            weight_bytes=self._model.get_memory_footprint() if self._device.type == "cpu" else 0,
            cache_bytes_per_token=numbers * self._model.dtype.itemsize,
            options={
                "dtype": str(self._model.dtype).removeprefix("torch."),
                "device": str(self._device),
                "transformers": transformers.__version__,
                "torch": str(torch.__version__),
            },
        )

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False).input_ids)

    def as_prompt(self, text: str) -> str:
        if not self._chat:
            return text
        turn = [{"role": "user", "content": text}]
        return str(
            self._tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        )

    def start(self, prefixes: list[list[int]], owners: list[int], capacity: int) -> None:
        self._cache: Any = None
        self._mask = torch.ones(len(prefixes), 0, dtype=torch.long, device=self._device)
        if longest := max(map(len, prefixes)):
            self._forward([[-1] * (longest - len(each)) + each for each in prefixes], 1)
        self._keep(owners)

    def advance(
        self, rows: list[int], tokens: list[list[int]], out: npt.NDArray[np.float32]
    ) -> None:
        self._keep(rows)
        out[:] = self._forward(tokens, out.shape[1])[..., : out.shape[2]].float().cpu().numpy()

    def _keep(self, rows: list[int]) -> None:
        if rows == list(range(len(self._mask))):
            return
        self._mask = self._mask[rows]
        if self._cache is not None:
            with torch.inference_mode():
                self._cache.reorder_cache(torch.tensor(rows, device=self._device))

    def _forward(self, tokens: list[list[int]], outputs: int) -> Any:
        """A token of -1 is left padding."""
        ids = torch.tensor(tokens, device=self._device)
        self._mask = torch.cat([self._mask, (ids >= 0).long()], 1)
        offered = {
            "attention_mask": self._mask,
            "position_ids": (self._mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :],
            "logits_to_keep": outputs,
            self._cache_key: self._cache,
        }
        with torch.inference_mode():
            taken = {name: value for name, value in offered.items() if name in self._takes}
            result = self._model(input_ids=ids.clamp(min=0), use_cache=True, **taken)
        self._cache = result[self._cache_key]
        return result.logits[:, -outputs:]
