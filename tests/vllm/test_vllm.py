"""The processor, through vLLM's own loader and classes. scripts/test vllm runs it."""

import importlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import mistral_common
import numpy as np
import pytest
import torch
import transformers
import vllm
from harness import CONFIGS, SMOL, blocks_of, options_of, random_logits
from vllm import SamplingParams
from vllm.config import ModelConfig
from vllm.exceptions import VLLMValidationError
from vllm.platforms import current_platform
from vllm.v1.engine.input_processor import InputProcessor
from vllm.v1.worker.cpu import states as cpu_states
from vllm.v1.worker.gpu import buffer_utils, states
from vllm.v1.worker.gpu.sample.logits_processor import LogitsContext, loader

import tauloop.vllm
from tauloop import Config, Sampler, _vocabulary
from tauloop._vllm_settings import Server

NAME = ["tauloop.vllm:LogitsProcessor"]
SIZE = 1000


def model(tokens):
    return torch.from_numpy(random_logits(1, SIZE, seed=tokens[-1] % 5)[0])


def alone(settings, prompt, length, **options):
    sampler, tokens = Sampler(Config(settings), SIZE, **options), list(prompt)
    sampler.add_prompt(prompt)
    while len(tokens) < length:
        tokens.append(sampler.sample(model(tokens)).token)
    return tokens


class Engine:
    """Does with a worker's request table what the model runner does."""

    def __init__(self, table, vllm_config=None):
        self.table, self.tokens = table, {}
        (self.processor,) = loader.build_custom_logits_processors(vllm_config, table, False, NAME)
        self.random = np.random.default_rng(0)

    def add(self, name, settings, prompt, tokens=None, **params):
        self.tokens[name] = list(tokens or prompt)
        self.table.add_request(name, len(prompt), self.tokens[name], 0, 100)
        params = SamplingParams(
            extra_args={} if settings is None else {"tauloop": settings}, **params
        )
        return self.processor.add_request(self.table.req_id_to_index[name], params)

    def remove(self, name):
        self.table.remove_request(name)
        return self.tokens.pop(name)

    def step(self, drafts=None, prefilling=()):
        """One step, with the requests in a new order each time."""
        names, rows = list(self.random.permutation(list(self.tokens))), []
        for name in names:
            slot, tokens = self.table.req_id_to_index[name], self.tokens[name]
            ids = self.table.all_token_ids
            getattr(ids, "gpu", ids)[slot, : len(tokens)] = torch.tensor(tokens)
            draft = (drafts or {}).get(name, [])
            seen = tokens[:1] if name in prefilling else tokens
            rows += [(name, slot, place, seen + draft[:place]) for place in range(len(draft) + 1)]
        slots = np.array([self.table.req_id_to_index[name] for name in names])
        context = LogitsContext(
            expanded_idx_mapping=torch.tensor([row[1] for row in rows], dtype=torch.int32),
            idx_mapping=torch.from_numpy(slots),
            idx_mapping_np=slots,
            expanded_local_pos=torch.tensor([row[2] for row in rows], dtype=torch.int32),
            input_ids=torch.tensor([row[3][-1] for row in rows], dtype=torch.int32),
            pos=torch.tensor([len(row[3]) - 1 for row in rows]),
            seq_lens_upper_bound_np=np.array([len(self.tokens[name]) for name in names]),
        )
        logits = self.processor.apply(torch.stack([model(row[3]) for row in rows]), context)
        for (name, _, _, seen), row in zip(rows, logits, strict=True):
            if name not in prefilling and seen == self.tokens[name]:
                self.tokens[name] = [*seen, int(row.argmax())]
        return dict(zip([row[0] for row in rows], logits, strict=True))


@pytest.fixture(params=["gpu", "cpu"])
def table(request, monkeypatch):
    if request.param == "cpu":
        return cpu_states.CPURequestState(5, 256, 256, SIZE, torch.device("cpu"))
    # Memory that is mapped to a device needs a driver, so this takes vLLM's own fallback.
    monkeypatch.setattr(buffer_utils, "is_uva_available", lambda: False)
    monkeypatch.setattr(buffer_utils, "is_pin_memory_available", lambda: False)
    monkeypatch.setattr(current_platform, "device_type", "cpu")
    return states.RequestState(5, 256, 256, 0, SIZE, torch.device("cpu"))


def test_admission_checks_the_config_and_reads_no_file(tmp_path, monkeypatch):
    validate = loader.build_custom_logits_processors_params_validator(NAME)
    for good in (None, {}, {"top_k": 4}, "chat", "top_p: 0.9"):
        validate(SamplingParams(extra_args={"tauloop": good}))
    monkeypatch.chdir(tmp_path)
    for name in ("mine", "mine.yaml"):
        (tmp_path / name).write_text("top_k: 4")
    for bad, words in [
        ({"top_p": 90}, "0.9"),
        ("mine", "no preset"),
        ("mine.yaml", "map"),
        (4, "dict"),
        ({"loop_guard": {"action": "halt"}}, "action"),
    ]:
        with pytest.raises(VLLMValidationError, match=words):
            validate(SamplingParams(extra_args={"tauloop": bad}))
    with pytest.raises(VLLMValidationError, match="equal texts"):
        validate(SamplingParams(n=2, extra_args={"tauloop": {"seed": 1}}))


def test_requests_get_their_own_tokens_as_rows_move_and_slots_are_recycled(table):
    engine = Engine(table)
    assert not engine.add("plain", None, [1])
    for turn in range(3):
        for number, settings in enumerate(CONFIGS):
            assert engine.add(str(number), settings, [turn, number, 7])
        engine.step(prefilling=["0", "1"])
        for _ in range(20):
            last = engine.tokens["plain"]
            assert engine.step()["plain"].equal(model(last))
        for number, settings in reversed(list(enumerate(CONFIGS))):
            tokens = engine.remove(str(number))
            assert len(tokens) >= 23 and tokens == alone(settings, [turn, number, 7], len(tokens))
    engine.add("after", None, [3])
    assert engine.step()["after"].equal(model([3]))


@pytest.mark.parametrize("slot_reused", [False, True])
@pytest.mark.parametrize("dropped", [0, 1])
def test_a_preempted_request_goes_on_as_if_unbroken(table, slot_reused, dropped):
    engine, settings = Engine(table), CONFIGS[2] | {"seed": None}
    engine.add("a", settings, [1, 2], seed=11)
    engine.add("other", None, [1])
    for _ in range(10):
        engine.step()
    tokens = engine.remove("a")
    if slot_reused:
        engine.add("b", CONFIGS[1], [3])
    else:
        engine.remove("other")
        engine.add("b", None, [3])
        engine.add("c", None, [3])
        engine.remove("b")
    engine.step()
    engine.add("a", settings, [1, 2], tokens[: len(tokens) - dropped], seed=11)
    engine.step(prefilling=["a"])
    for _ in range(20):
        engine.step()
    assert engine.tokens["a"] == alone(settings, [1, 2], 32 - dropped, seed=11)


def test_speculation_gives_the_tokens_of_plain_decoding(table):
    engine, wanted = Engine(table), alone(CONFIGS[2], [1], 60)
    engine.add("a", CONFIGS[2], [1])
    engine.step()
    for right in [0, 3, 1, 2, 3, 0, 3]:
        length = len(engine.tokens["a"])
        draft = wanted[length : length + right] + [999] * (3 - right)
        engine.step({"a": draft})
        assert engine.tokens["a"] == wanted[: length + right + 1]


def test_a_token_that_vllm_forces_becomes_history(table):
    engine, settings = Engine(table), {"temperature": 0, "penalties": {"presence": 99}}
    engine.add("a", settings, [1])
    engine.step()
    engine.tokens["a"][-1] = 5
    for _ in range(10):
        engine.step()
    assert engine.tokens["a"] == alone(settings, [1, 5], 12)


def test_the_loop_guard_ends_a_request_with_its_end_of_text(table):
    engine, stuck = Engine(table), {"temperature": 0, "logit_bias": {7: 100}}
    engine.add("a", stuck | {"loop_guard": {"action": "stop", "patience": 1}}, [1], _eos_token_id=2)
    for _ in range(120):
        engine.step()
    sampler = Sampler(Config(stuck | {"loop_guard": {"action": "stop", "patience": 1}}), SIZE)
    sampler.add_prompt([1])
    stop = [sampler.sample(model([7])).should_stop for _ in range(120)].index(True)
    assert engine.tokens["a"][: stop + 3] == [1, *[7] * (stop + 1), 2]


def test_texts_are_looked_up_and_a_config_that_cannot_run_ends_only_its_request(table):
    class VllmConfig:
        model_config = ModelConfig(SMOL)

    engine = Engine(table, VllmConfig)
    engine.add("text", {"logit_bias": {" the": 100}}, [1])
    engine.add("beyond", {"logit_bias": {5000: 1}}, [1], _eos_token_id=2)
    engine.step()
    assert engine.tokens == {"text": [1, 260], "beyond": [1, 2]}


def test_admission_refuses_a_token_that_the_model_lacks():
    # With ignore_eos no token could end such a request once it ran.
    inputs = InputProcessor.__new__(InputProcessor)
    inputs.model_config, inputs.renderer = ModelConfig(SMOL), SimpleNamespace(tokenizer=None)
    inputs.vllm_config = SimpleNamespace(
        _check_supports_watermarking=lambda _: False, model_config=inputs.model_config
    )
    inputs.speculative_config = inputs.structured_outputs_config = None
    inputs.validate_logits_processors_params = (
        loader.build_custom_logits_processors_params_validator(NAME)
    )

    def admit(biases):
        params = SamplingParams(
            ignore_eos=True, extra_args={"tauloop": json.dumps({"logit_bias": biases})}
        )
        inputs._validate_params(params, ("generate",))

    admit({49_151: 1, " the": 1})
    with pytest.raises(VLLMValidationError, match="logit_bias.*49152"):
        admit({49_152: 1})


def test_replicas_draw_other_seeds_and_the_ranks_of_one_the_same(table):
    def text(replica):
        parallel = SimpleNamespace(data_parallel_index=replica)
        engine = Engine(
            table, SimpleNamespace(model_config=SimpleNamespace(seed=0), parallel_config=parallel)
        )
        engine.add("a", {"temperature": 1}, [1])
        for _ in range(10):
            engine.step()
        return engine.remove("a")

    assert text(0) != text(1) == text(1)


def with_default(config):
    return SimpleNamespace(additional_config={"tauloop": config})


@pytest.mark.parametrize(
    "default, given, draws, guard",
    [
        (True, None, False, {"action": "rewind"}),
        ("balanced", None, True, {"patience": 80}),
        ("balanced", {"loop_guard": {"action": "stop"}}, False, {"action": "stop"}),
        ({"loop_guard": {"patience": 9}}, "nucleus", True, {"patience": 9}),
        (
            {"loop_guard": {"patience": 9}},
            "loop_guard: {action: stop}",
            False,
            {"patience": 9, "action": "stop"},
        ),
        (
            {"loop_guard": {"patience": 9}},
            {"loop_guard": {"patience": 80}},
            False,
            {"patience": 80},
        ),
        (True, {"loop_guard": False, "temperature": 1}, True, None),
        (None, {"top_k": 3}, True, None),
    ],
)
def test_whose_settings_apply(default, given, draws, guard):
    settings = Server(with_default(default)).settings_for(
        SamplingParams(extra_args={"tauloop": given})
    )
    assert (settings.draws, settings.has_guard) == (draws, guard is not None)
    assert guard is None or settings.config.to_dict()["loop_guard"].items() >= guard.items()


def test_a_default_may_be_a_file_and_a_request_may_turn_it_off(table, tmp_path):
    (path := tmp_path / "mine.yaml").write_text("\ufefflogit_bias: {7: 100}\r\n")
    engine = Engine(table, with_default(str(path)))
    assert engine.add("a", None, [1])
    assert not any(engine.add(str(off), off, [1]) for off in (False, "false", 0))
    assert engine.step()["0"].equal(model([1])) and engine.tokens["a"] == [1, 7]


def test_what_cannot_work_is_refused_at_the_start(table):
    sharded = SimpleNamespace(parallel_config=SimpleNamespace(enable_batch_sharded_sampling=True))
    for config, words in [
        (sharded, "batch-sharded"),
        (with_default({"top_p": 90}), "top_p"),
        (with_default({"logit_bias": {SIZE: 1}}), "logit_bias"),
        (with_default({"seed": 1}), "has a seed"),
    ]:
        with pytest.raises(ValueError, match=words):
            Engine(table, config)


def test_another_version_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(vllm, "__version__", "0.30.1")
    monkeypatch.delitem(sys.modules, "tauloop.vllm")
    with pytest.raises(ImportError, match="0.36, and this is 0.30.1"):
        importlib.import_module("tauloop.vllm")


@pytest.mark.parametrize("lags", [False, True])
def test_the_guard_alone_leaves_the_logits_until_its_alarm(table, monkeypatch, lags):
    monkeypatch.setattr(tauloop.vllm._Layout, "is_on_its_way", lambda _: lags)
    engine, guard = Engine(table), {"loop_guard": {"patience": 1}}
    wanted = alone(guard | {"temperature": 0}, [1], 200)
    plain = alone({"temperature": 0}, [1], 200)
    first_change = next(at for at in range(200) if wanted[at] != plain[at])
    engine.add("a", guard, [1])
    untouched = 0
    for length in range(1, 200):
        if length == first_change + 5:
            engine.add("a", guard, [1], engine.remove("a"))  # As when it is pre-empted.
        before = model(engine.tokens["a"])
        untouched += engine.step()["a"].equal(before) and length == untouched + 1
    assert engine.tokens["a"] == wanted and 50 < untouched < first_change


def test_a_mistral_tokenizer_gives_its_texts():
    data = Path(mistral_common.__file__).parent / "data"
    for name in ("tekken_240911.json", "mistral_instruct_tokenizer_240323.model.v3"):
        tokenizer = transformers.MistralCommonBackend(data / name)
        texts = _vocabulary.of_transformers(tokenizer, len(tokenizer))
        text = " Naïve 鬱\n\n  x"
        tokens = tokenizer.encode("So" + text, add_special_tokens=False)
        assert b"".join(texts[token] for token in tokens[1:]).decode() == text
        assert b"[INST]" in texts


def test_the_manual_lists_every_option_once():
    known = [name for name in SamplingParams.__struct_fields__ if not name.startswith("_")]
    assert sorted(known) == sorted(name for row in options_of("vLLM").values() for name in row)


def test_the_manuals_request_is_admitted():
    (code,) = [code for code in blocks_of("python") if "vllm" in code]
    exec(code, names := {})
    loader.build_custom_logits_processors_params_validator(NAME)(names["params"])
    assert "tauloop" in names["params"].extra_args
