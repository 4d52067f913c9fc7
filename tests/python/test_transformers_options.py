"""Each option of generate does what docs/adapters.md says, on a tiny Llama."""

import inspect
import warnings

import pytest
import tiny_llama
import torch
import transformers
from harness import options_of

from tauloop.transformers import LogitsProcessor

TABLE = options_of("transformers")
KNOWN = {*vars(transformers.GenerationConfig())}
KNOWN |= {*inspect.signature(transformers.GenerationMixin.generate).parameters}
KNOWN -= {"self", "kwargs", "transformers_version"}
KNOWN = {name for name in KNOWN if not name.startswith("_")}
PROMPT = [tiny_llama.BOS, 270, 280]
LENGTH = 30
CONFIG = {"seed": 1, "top_k": 4, "controller": {"type": "cruise"}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_llama.write_llama(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def model(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")


def write(model, config=CONFIG, **options):
    """The new tokens, which must be the ones that the processor chose."""
    processor = LogitsProcessor(config)
    options = {"max_new_tokens": LENGTH, "pad_token_id": 0} | options
    out = model.generate(torch.tensor([PROMPT]), logits_processor=[processor], **options)
    tokens = getattr(out, "sequences", out)[0, len(PROMPT) :].tolist()
    assert tokens == [step.token for step in processor.steps[0]]
    return tokens


def in_this_version(row):
    return [name for name in TABLE[row] if name in KNOWN]


def test_the_manual_lists_every_option_once():
    listed = [name for names in TABLE.values() for name in names]
    assert KNOWN - set(listed) == set() and len(listed) == len(set(listed))


@pytest.mark.parametrize("name", in_this_version("Applied before tauloop"))
def test_what_acts_first_changes_the_text(model, name):
    plain = write(model)
    ending = {"eos_token_id": plain[1]}
    guided = {"guidance_scale": 3.0}
    negative = guided | {"negative_prompt_ids": torch.tensor([[290, 291, 292]])}
    value, beside = {
        "bad_words_ids": ([plain[:2]], {}),
        "begin_suppress_tokens": (plain[:1], {}),
        "encoder_no_repeat_ngram_size": (1, {"sequence_bias": [[[270], 50.0]]}),
        "encoder_repetition_penalty": (50.0, {}),
        "exponential_decay_length_penalty": ((1, 3.0), {}),
        "forced_bos_token_id": (None, {}),
        "forced_eos_token_id": (9, {}),
        "guidance_scale": (3.0, {}),
        "min_length": (10, ending),
        "min_new_tokens": (10, ending),
        "negative_prompt_attention_mask": (torch.tensor([[0, 1, 1]]), negative),
        "negative_prompt_ids": (negative["negative_prompt_ids"], guided),
        "no_repeat_ngram_size": (1, {"sequence_bias": [[[270], 50.0]]}),
        "prefix_allowed_tokens_fn": (lambda *_: [7, 8], {}),
        "remove_invalid_values": (None, {}),
        "repetition_penalty": (50.0, {"sequence_bias": [[[270], 50.0]]}),
        "sequence_bias": ([[[7], 50.0]], {}),
        "suppress_tokens": (plain[:1], {}),
    }[name]
    if name == "forced_bos_token_id":  # It acts only after a prompt of one token.
        options = {name: 9, "logits_processor": [LogitsProcessor(CONFIG)], "max_new_tokens": 1}
        assert model.generate(torch.tensor([PROMPT[:1]]), **options)[0, 1] == 9
    elif name == "remove_invalid_values":
        nan = {"sequence_bias": [[[7], float("nan")]]}
        with pytest.raises(ValueError, match="NaN"):
            write(model, **nan)
        assert len(write(model, **nan, remove_invalid_values=True)) == LENGTH
    else:
        assert write(model, **beside, **{name: value}) != write(model, **beside)


@pytest.mark.parametrize("name", in_this_version("Has no effect"))
def test_what_comes_after_changes_nothing(model, name):
    value = {"do_sample": True, "renormalize_logits": True, "top_k": 1}.get(name, 0.3)
    assert write(model, **{"do_sample": True, name: value}) == write(model)


@pytest.mark.parametrize("name", TABLE["Gives a warning"])
def test_what_would_mislead_is_warned_of(model, name):
    value = {
        "output_scores": True,
        "watermarking_config": transformers.WatermarkingConfig(bias=9.0),
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*tauloop")
        plain = write(model)
    with pytest.warns(UserWarning, match=name):
        assert write(model, return_dict_in_generate=True, **{name: value[name]}) == plain


@pytest.mark.parametrize("name", in_this_version("Raises an error"))
def test_other_decoding_methods_are_refused_by_name(model, name):
    value = {"assistant_model": model, "assistant_early_exit": 1, "use_mtp": True}.get(name, 2)
    # transformers itself refuses use_mtp for a model that has no such layers.
    with pytest.raises(ValueError, match="mtp" if name == "use_mtp" else name):
        write(model, **{name: value})


@pytest.mark.parametrize(
    "options",
    [
        {"cache_implementation": "static", "disable_compile": True},
        {"use_cache": False},
        {"max_new_tokens": None, "max_length": len(PROMPT) + LENGTH},
        {"max_time": 1000.0},
        {"do_sample": True, "num_return_sequences": 2},
        {"prefill_chunk_size": 2},
        dict.fromkeys(["return_dict_in_generate", "output_logits", "output_attentions"], True),
    ],
    ids=lambda options: " ".join(options),
)
def test_the_rest_works_as_usual(model, options):
    assert write(model, **options) == write(model)


def test_stopping_and_streaming_work(model, folder):
    tokenizer, plain = transformers.AutoTokenizer.from_pretrained(folder), write(model)
    streamer = transformers.TextIteratorStreamer(tokenizer, skip_prompt=True)
    stop = transformers.StoppingCriteriaList([transformers.MaxLengthCriteria(len(PROMPT) + 5)])
    assert write(model, stopping_criteria=stop, streamer=streamer, max_length=None) == plain[:5]
    assert "".join(streamer) == tokenizer.decode(plain[:5])


def test_new_streams_make_the_batch_size_of_a_pipeline_no_matter(model, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")
    tokenizer.pad_token = tokenizer.unk_token
    pipeline = transformers.pipeline("text-generation", model=model, tokenizer=tokenizer)

    def texts(batch_size, **options):
        processors = [LogitsProcessor(CONFIG, **options)]
        return pipeline(
            ["Hi", "Hi"], batch_size=batch_size, logits_processor=processors, max_new_tokens=20
        )

    first, second = texts(2)
    assert first != second and texts(1) == [first, first]
    assert texts(1, new_streams=True) == [first, second]
