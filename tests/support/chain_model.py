"""A GGUF model that follows a table: its logits depend on the last token alone.

So a test can have a real llama-server loop, think or call a tool, in just the way that it needs.
"""

import re

import gguf
import gguf_model
import numpy as np

END = "</s>"
START = "[assistant]"
CONTEXT = 16384
# llama-server learns from a template how the model spells its thinking and its calls.
TEMPLATE = """{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{%- for message in messages %}[{{ message.role }}]
{%- if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}
{{- message.content or '' }}
{%- for call in message.tool_calls or [] %}<call>{"name": "{{ call.function.name }}", \
"arguments": {{ call.function.arguments | tojson }}}</call>{% endfor %}</s>{% endfor %}
{%- if add_generation_prompt %}[assistant]{% endif %}"""


def chain(*tokens):
    """The table's rows for tokens that surely follow one another."""
    return {token: {after: 0} for token, after in zip(tokens, tokens[1:], strict=False)}


def words(text):
    return re.findall(r" ?[^ ]+", text)


def looping(text, way_out):
    """The text follows itself, and the way out is a little less likely."""
    tokens = words(text)
    return chain(*tokens) | {tokens[-1]: {tokens[0]: 0, way_out: -1}}


def tokens_of(table):
    named = [token for before, row in table.items() for token in (before, *row)]
    return [token for token in dict.fromkeys(named) if token != END]


def llama_of(table, tokens):
    """Its config and its weights, as transformers stores them."""
    width = 32 * (len(table) // 32 + 1)
    features = {token: number for number, token in enumerate(table)}
    embeddings = np.eye(width)[[features.get(token, features[START]) for token in tokens]]
    head = np.full((len(tokens), width), -100.0)
    for token, row in table.items():
        for after, logit in row.items():
            head[tokens.index(after), features[token]] = logit
    config = {
        "max_position_embeddings": CONTEXT,
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "rope_theta": 10000.0,
        "rms_norm_eps": 1e-12,
    }
    # The layer adds nothing, and the last norm gives back the token's own feature.
    layer = [f"self_attn.{name}_proj" for name in "qkvo"]
    layer += [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
    weights = {f"model.layers.0.{name}": np.zeros((width, width)) for name in layer}
    for name in ("layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"):
        weights[f"model.{name}"] = np.full(width, width**-0.5)
    weights |= {"model.embed_tokens": embeddings, "lm_head": head}
    return config, {f"{name}.weight": each for name, each in weights.items()}


def write(path, table, end_of_turn=None, template=TEMPLATE):
    """`table[token][after]` is a logit. Any other is -100, and a token with no row is START."""
    own = [token for token in tokens_of(table) if not token.startswith("<0x")]
    tokens = ["<unk>", "<s>", END, *(f"<0x{byte:02X}>" for byte in range(256)), *own]
    out = gguf.GGUFWriter(path, "llama")
    kind = gguf.TokenType
    kinds = [kind.UNKNOWN, kind.CONTROL, kind.CONTROL, *[kind.BYTE] * 256]
    out.add_tokenizer_model("llama")
    out.add_token_list(tokens)
    out.add_token_types(kinds + [kind.USER_DEFINED] * len(own))  # These are matched as they are.
    out.add_token_scores([0.0] * len(tokens))
    for name in ("pre", "suf", "mid"):  # For /infill.
        out.add_uint32(f"tokenizer.ggml.fim_{name}_token_id", tokens.index("<s>"))
    if end_of_turn:
        out.add_eot_token_id(tokens.index(end_of_turn))
    out.add_add_space_prefix(False)
    out.add_chat_template(template)
    gguf_model.add_llama(out, *llama_of(table, tokens), half=False)
    gguf_model.finish(out)
    return path
