"""Converts a Llama-family model with a byte-level tokenizer to GGUF. Usage: gguf_model.py NAME"""

import json
import os
import sys
from pathlib import Path

import gguf


def converted(name):
    """The path of the GGUF file in build/models, which is made if need be."""
    path = Path(__file__).parents[2] / "build/models" / f"{Path(name).name}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        write(name, partial)
        partial.rename(path)
    return path


def write(name, path):
    # These take seconds to import, and the tiny models need neither.
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer, settings = (
        json.loads(Path(hf_hub_download(name, f"{file}.json")).read_text())
        for file in ("config", "tokenizer", "tokenizer_config")
    )
    out = gguf.GGUFWriter(path, "llama")
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {each["id"] for each in tokenizer["added_tokens"]}
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    merges = tokenizer["model"]["merges"]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([kinds[token in special] for token in range(len(tokens))])
    out.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(settings["chat_template"])
    tensors = load_file(hf_hub_download(name, "model.safetensors"))
    add_llama(out, config, {key: each.float().numpy() for key, each in tensors.items()}, half=True)
    finish(out)


def add_llama(out, config, tensors, half):
    """Adds the shape and the weights of a Llama, given as transformers stores them."""
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    out.add_file_type(gguf.LlamaFileType.MOSTLY_F16 if half else gguf.LlamaFileType.ALL_F32)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, weights in tensors.items():
        # llama.cpp rotates neighbouring features, and transformers those half a head apart.
        if count := heads.get(key.split(".")[-2]):
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        kind = "f2" if half and weights.ndim == 2 else "f4"
        out.add_tensor(names.get_name(key, try_suffixes=[".weight"]), weights.astype(kind))


def finish(out):
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    print(converted(sys.argv[1]))
