"""Starts a real vLLM on the CPU, on loopback and with its telemetry off."""

import json
import os
import subprocess
import sys
from pathlib import Path

import chain_model
import numpy as np
import safetensors.numpy
import tokenizers
from serving import answering, free_port

ENVIRONMENT = {
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "TRITON_INTERPRET": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
}


def write_chain_model(folder, table, template):
    """chain_model.py's model, as a folder of transformers'."""
    alphabet = [chain_model.END, *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    ids = {token: number for number, token in enumerate(alphabet)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens([chain_model.END])
    tokenizer.add_tokens(chain_model.tokens_of(table))
    tokenizer.save(str(folder / "tokenizer.json"))
    tokens = [tokenizer.id_to_token(number) for number in range(tokenizer.get_vocab_size())]
    config, weights = chain_model.llama_of(table, tokens)
    config |= {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "eos_token_id": 0}
    config |= {"vocab_size": len(tokens), "tie_word_embeddings": False}
    (folder / "config.json").write_text(json.dumps(config))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": chain_model.END}
    (folder / "tokenizer_config.json").write_text(
        json.dumps(settings | {"chat_template": template})
    )
    weights = {name: each.astype(np.float32) for name, each in weights.items()}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder


def environment_in(folder):
    """`folder` is for the entry point that loads torch_ops.py."""
    (package := folder / "torch_ops-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: torch_ops\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[vllm.general_plugins]\nops = torch_ops:register\n")
    paths = [str(folder), str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]
    return ENVIRONMENT | {"PYTHONPATH": ":".join(paths)}


def run_offline(model, folder, engine, requests):
    """Gives offline.py's replies, and the engine's counters."""
    engine = {"model": str(model), "kv_cache_memory_bytes": 10**8} | engine
    (job := folder / "job.json").write_text(json.dumps({"engine": engine, "requests": requests}))
    command = [sys.executable, Path(__file__).with_name("offline.py"), job]
    subprocess.run(command, env=os.environ | environment_in(folder), check=True, timeout=900)
    return json.loads(job.read_text())


def vllm_serve(model, folder, *flags):
    port = free_port()
    command = [Path(sys.executable).with_name("vllm"), "serve", model, "--host", "127.0.0.1"]
    command += ["--port", port, "--enforce-eager", "--dtype", "float32", *flags]
    command += ["--kv-cache-memory-bytes", 10**8, "-cc", '{"custom_ops": ["none"]}']
    return answering(command, port, env=environment_in(folder), seconds=600)
