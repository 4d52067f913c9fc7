"""A vLLM plug-in by which its wheel for GPUs runs on a CPU. PyTorch does the missing kernels' work.

The cache's shape is [blocks, heads, tokens of a block, width].
"""

import itertools

import torch


def write_cache(keys, values, key_cache, value_cache, slots, *unused, **unused_options):
    for token, slot in enumerate(slots.tolist()):
        if slot >= 0:
            block, place = divmod(slot, key_cache.shape[2])
            key_cache[block, :, place] = keys[token]
            value_cache[block, :, place] = values[token]


def read_cache(cache, blocks, length, heads):
    """One sequence's, as [heads, length, width]."""
    needed = blocks[: (length - 1) // cache.shape[2] + 1]
    own = torch.cat(list(cache[needed]), dim=1)[:, :length]
    return own.repeat_interleave(heads // len(own), dim=0)


def attention(*, query, output, block_table, **given):
    spans = itertools.pairwise(given["query_start_loc"].tolist())
    lengths = given["seq_lens"].tolist()
    for (start, end), length, blocks in zip(spans, lengths, block_table, strict=False):
        if start == end:
            continue
        keys, values = (
            read_cache(given[name], blocks, length, query.shape[1])
            for name in ("key_cache", "value_cache")
        )
        scores = torch.einsum("qhw,hkw->hqk", query[start:end], keys) * given["scale"]
        is_later = torch.arange(length) > torch.arange(length - (end - start), length)[:, None]
        weights = scores.masked_fill(is_later, -torch.inf).softmax(-1)
        output[start:end] = torch.einsum("hqk,hkw->qhw", weights, values)


def register():
    from vllm import _cpu_ops
    from vllm.v1.sample.ops import topk_topp_sampler

    def truncate(logits, top_k, top_p):
        logits[:] = topk_topp_sampler.apply_top_k_top_p_pytorch(logits.clone(), top_k, top_p)
        return logits

    _cpu_ops.cpu_attn_reshape_and_cache = write_cache
    _cpu_ops.cpu_attention_with_kv_cache = attention
    _cpu_ops.cpu_attn_get_scheduler_metadata = lambda **unused: None
    torch.ops._C.cpu_topk_topp_exact = truncate
    torch.ops._C.init_cpu_memory_env = lambda unused: None
