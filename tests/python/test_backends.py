"""The model back ends' own interface, on tiny random models, and Ray's needs, on a mock."""

import json
import random
import sys
from unittest import mock

import gguf
import gguf_model
import numpy as np
import pytest
import tiny_llama
import torch
import transformers
from harness import PACKAGE, lines_of, run

from tauloop import _cluster
from tauloop._backend import Options, open_backend
from tauloop._transformers_batching import Batching
from tauloop._transformers_probe import probe

SIZE = len(tiny_llama.TOKENS)
CAPACITY = 48

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
ATTENTION = SHAPE | {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 48}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}

# Each architecture's config, and which of its sequences can share a pass.
ARCHITECTURES = {
    "llama": (ATTENTION, Batching.ANY),
    # Learned positions, with none to spare for padding.
    "gpt2": (SHAPE | {"n_head": 4, "n_positions": CAPACITY}, Batching.ANY),
    # A sliding window in every layer, and then in every other one.
    "mistral": (ATTENTION | {"sliding_window": 6}, Batching.ANY),
    "gemma2": (ATTENTION | {"sliding_window": 6, "head_dim": 8}, Batching.ANY),
    # It takes no positions, but finds them from the mask.
    "bloom": (SHAPE | {"n_head": 4}, Batching.ANY),
    # It counts padding as positions.
    "bart": (
        {"d_model": 32, "decoder_layers": 2, "encoder_layers": 2, "decoder_ffn_dim": 48}
        | {"decoder_attention_heads": 4, "init_std": 0.3},
        Batching.SAME_LENGTH,
    ),
    "mamba": (SHAPE | {"state_size": 4}, Batching.SAME_START),
    "lfm2": (ATTENTION | {"layer_types": ["conv", "full_attention"]}, Batching.SAME_START),
    # Its state is a list of tensors, not a cache that can be reordered.
    "rwkv": (SHAPE, Batching.NONE),
}


def load(backend, path, chat=False):
    if backend == "llama_cpp":
        pytest.importorskip("llama_cpp.llama")
    return open_backend(backend, Options(str(path), "main", 1, "", "", chat))


def load_random(folder, architecture, **config):
    torch.manual_seed(0)
    ids = {"pad_token_id": 0, "bos_token_id": tiny_llama.BOS, "eos_token_id": tiny_llama.EOS}
    config = transformers.AutoConfig.for_model(architecture, vocab_size=SIZE, **ids, **config)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return load("transformers", tiny_llama.write_tokenizer(folder))


def write_recurrent_gguf(path):
    """A Mamba of one layer."""
    width, inner, state, rank, kernel = 32, 64, 16, 4, 4
    out = gguf.GGUFWriter(path, "mamba")
    tiny_llama.add_tokenizer(out)
    out.add_block_count(1)
    out.add_context_length(tiny_llama.CONTEXT)
    out.add_embedding_length(width)
    out.add_feed_forward_length(0)
    out.add_head_count(0)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_ssm_conv_kernel(kernel)
    out.add_ssm_inner_size(inner)
    out.add_ssm_state_size(state)
    out.add_ssm_time_step_rank(rank)
    shapes = {
        "token_embd.weight": (SIZE, width),
        "output_norm.weight": (width,),
        "blk.0.attn_norm.weight": (width,),
        "blk.0.ssm_in.weight": (2 * inner, width),
        "blk.0.ssm_conv1d.weight": (inner, kernel),
        "blk.0.ssm_conv1d.bias": (inner,),
        "blk.0.ssm_x.weight": (rank + 2 * state, inner),
        "blk.0.ssm_dt.weight": (inner, rank),
        "blk.0.ssm_dt.bias": (inner,),
        "blk.0.ssm_d": (inner,),
        "blk.0.ssm_out.weight": (width, inner),
    }
    numbers = np.random.default_rng(0)
    for name, shape in shapes.items():
        out.add_tensor(name, numbers.normal(len(shape) == 1, 0.3, shape).astype("f4"))
    out.add_tensor("blk.0.ssm_a", np.full((inner, state), -0.1, "f4"))
    gguf_model.finish(out)
    return path


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return {
        "transformers": tiny_llama.write_llama(folder / "model"),
        "llama_cpp": tiny_llama.write_gguf(folder / "model.gguf"),
    }


@pytest.fixture(params=["transformers", "llama_cpp"])
def backend(request):
    return request.param


class Driver:
    """Calls a back end, and keeps each row of logits with the text that it follows."""

    def __init__(self, model, sequences, capacity=CAPACITY, seed=0):
        model.reserve(sequences, capacity)
        self.model, self.room, self.random = model, sequences, random.Random(seed)
        self.texts, self.results, self.opened, self.fed = {}, [], 0, 0

    def open(self, source=-1):
        self.opened += 1
        self.model.open(self.opened, source)
        self.texts[self.opened] = list(self.texts.get(source, []))
        return self.opened

    def close(self, *sequences):
        for sequence in sequences:
            self.model.close(sequence)
            del self.texts[sequence]

    def feed(self, counts, most_outputs=1):
        """Gives each sequence so many random tokens, in one call and in a random order."""
        feeds = [
            (sequence, self.random.choices(range(SIZE), k=count), min(count, most_outputs))
            for sequence, count in self.random.sample(list(counts.items()), len(counts))
        ]
        out = np.full((sum(outputs for _, _, outputs in feeds), SIZE), np.nan, "f4")
        self.model.forward(feeds, out)
        for sequence, tokens, outputs in feeds:
            self.texts[sequence] += tokens
            self.results.append((list(self.texts[sequence]), out[:outputs]))
            self.fed += len(tokens)
            out = out[outputs:]

    def step(self, sequences):
        self.feed(dict.fromkeys(sequences, 1))

    def follow_a_random_schedule(self, steps):
        choose = self.random
        for _ in range(steps):
            self.close(*[each for each in self.texts if choose.random() < 0.08])
            joining = choose.randint(0, min(3, self.room - len(self.texts)))
            if prompts := {self.open(): choose.randint(1, 30) for _ in range(joining)}:
                self.feed(prompts, choose.randint(1, 3))
            while len(self.texts) < self.room and choose.random() < 0.4:
                self.open(choose.choice([-1, *self.texts]))
            # Every fifth sequence is mostly idle, as a spare copy of a prompt is.
            most = choose.choice([1, 1, 1, 5])
            counts = {
                sequence: min(choose.randint(1, most), CAPACITY - len(text))
                for sequence, text in self.texts.items()
                if len(text) < CAPACITY and (sequence % 5 or choose.random() < 0.1)
            }
            if counts:
                self.feed(counts, choose.randint(1, 5))
        self.close(*self.texts)

    def check(self, from_scratch, tolerance):
        # The longest texts go first, since one pass over a text gives the rows of its prefixes.
        known = {}
        for text, rows in sorted(self.results, key=lambda result: -len(result[0])):
            if tuple(text) not in known:
                logits = from_scratch(text)
                known |= {tuple(text[:end]): logits[:end] for end in range(1, len(text) + 1)}
            np.testing.assert_allclose(rows, known[tuple(text)][-len(rows) :], atol=tolerance)


def plain_transformers(model):
    return lambda text: model._model(torch.tensor([text])).logits[0].detach().numpy()


def plain_llama_cpp(path):
    import llama_cpp

    llama = llama_cpp.Llama(
        str(path), n_ctx=128, logits_all=True, n_threads=1, n_threads_batch=1, verbose=False
    )

    def from_scratch(text):
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(llama.ctx), True)
        llama.reset()
        llama.eval(text)
        return llama.scores[: len(text)].copy()

    return from_scratch


def watch_transformers(model):
    """A list that gets, for each forward pass, its tokens, its padding and its cache's width."""
    passes = []

    def record(_, arguments, named):
        if arguments:
            return
        ids, mask = named["input_ids"], named.get("attention_mask")
        padding = 0 if mask is None else int((mask[:, -ids.shape[1] :] == 0).sum())
        passes.append((ids.numel() - padding, padding, 0 if mask is None else mask.shape[1]))

    model._model.register_forward_pre_hook(record, with_kwargs=True)
    return passes


@pytest.fixture
def decodes(monkeypatch):
    """A list that gets the sequence ids of the tokens of each call of llama_decode."""
    llama_cpp = pytest.importorskip("llama_cpp.llama").llama_cpp
    calls = []

    def decode(context, batch):
        calls.append([batch.seq_id[place][0] for place in range(batch.n_tokens)])
        return llama_cpp.llama_decode(context, batch)

    monkeypatch.setattr("llama_cpp.llama_decode", decode)
    return calls


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_transformers_computes_each_token_once_and_as_if_alone(architecture, tmp_path):
    config, batching = ARCHITECTURES[architecture]
    model = load_random(tmp_path, architecture, **config)
    assert model._abilities.batching == batching
    passes = watch_transformers(model)
    driver = Driver(model, 8)
    driver.follow_a_random_schedule(40)
    assert sum(tokens for tokens, _, _ in passes) == driver.fed
    driver.check(plain_transformers(model), 2e-3)


@pytest.mark.parametrize("sequences", [1, 2, 8, "most"])
@pytest.mark.parametrize("write", [tiny_llama.write_gguf, write_recurrent_gguf])
def test_llama_cpp_computes_each_token_once_and_as_if_alone(write, sequences, decodes, tmp_path):
    path = write(tmp_path / "model.gguf")
    model = load("llama_cpp", path)
    driver = Driver(model, model.info.max_sequences if sequences == "most" else sequences)
    driver.step([driver.open() for _ in range(driver.room)])
    driver.follow_a_random_schedule(60)
    assert sum(map(len, decodes)) == driver.fed
    driver.check(plain_llama_cpp(path), 0.05)  # Its KV cache is in float16.


def test_transformers_decodes_in_one_pass_no_wider_than_the_longest_sequence(paths):
    model = load("transformers", paths["transformers"])
    passes = watch_transformers(model)
    driver = Driver(model, 4)
    running = []
    for _ in range(2 * CAPACITY):
        running.append(driver.open())
        driver.feed({running[-1]: driver.random.randint(1, 30)})
        passes.clear()
        driver.step(running)
        [(tokens, _, width)] = passes
        assert tokens == len(running) and width <= max(map(len, driver.texts.values()))
        if len(running) == 4:
            driver.close(running.pop(0))


def test_transformers_does_not_pad_short_prompts_to_a_long_one(paths):
    model = load("transformers", paths["transformers"])
    passes = watch_transformers(model)
    driver = Driver(model, 41, 128)
    driver.feed({driver.open(): length for length in [120, *[4, 5] * 20]})
    assert len(passes) == 2 and sum(padding for _, padding, _ in passes) <= 20


def test_a_long_sequence_does_not_change_the_rotary_frequencies_of_a_short_one(tmp_path):
    limits = {"original_max_position_embeddings": 16, "max_position_embeddings": 64}
    model = load_random(tmp_path, "phi3", **ATTENTION, **limits, rope_parameters=LONGROPE)
    driver = Driver(model, 2)
    driver.feed({driver.open(): 5, driver.open(): 30})
    driver.step(driver.texts)
    driver.check(plain_transformers(model), 2e-3)


def test_a_cache_that_takes_one_token_at_a_time_can_still_score(tmp_path):
    model = load_random(tmp_path, "mamba", **ARCHITECTURES["mamba"][0])
    forward = model._model.forward

    def forgetful(input_ids, cache=None, **named):
        return forward(input_ids, cache=cache if input_ids.shape[1] == 1 else None, **named)

    model._model.forward = forgetful
    model._abilities = probe(model._model, "mamba")
    assert not model._abilities.extends_in_bulk
    driver = Driver(model, 1)
    sequence = driver.open()
    for _ in range(3):
        driver.feed({sequence: 9}, most_outputs=4)
    driver.check(plain_transformers(model), 2e-3)


def test_llama_cpp_closes_the_gaps_that_would_split_a_pass(paths, decodes):
    driver = Driver(load("llama_cpp", paths["llama_cpp"]), 9)
    driver.feed({driver.open(): 5 for _ in range(9)})
    running = [each for each in driver.texts if each != 5]  # One in the middle stays idle.
    while running:
        decodes.clear()
        driver.step(running)
        [slots] = decodes
        assert slots == list(range(slots[0], slots[0] + len(running)))
        driver.close(running.pop(len(running) // 3))
    driver.step([5])
    driver.check(plain_llama_cpp(paths["llama_cpp"]), 0.05)


def test_llama_cpp_keeps_a_context_that_is_big_enough(paths):
    model = load("llama_cpp", paths["llama_cpp"])
    model.reserve(4, 10)
    first = model._context
    for sequences, capacity in [(1, 11), (4, 128), (2, 5)]:
        model.reserve(sequences, capacity)
        assert model._context is first
    model.reserve(5, 10)
    assert model._context is not first


def test_as_many_sequences_run_as_the_back_end_says(backend, paths):
    model = load(backend, paths[backend])
    driver = Driver(model, min(300, model.info.max_sequences), 128)
    assert driver.room >= (300 if backend == "transformers" else 64)
    driver.feed({driver.open(): 40 + each % 3 for each in range(driver.room)})
    driver.step(driver.texts)
    del driver.results[: -driver.room]
    driver.check(plain_transformers(load("transformers", paths["transformers"])), 0.05)


def test_llama_cpp_names_its_limit(paths):
    model = load("llama_cpp", paths["llama_cpp"])
    with pytest.raises(ValueError, match=f"at most {model.info.max_sequences} sequences"):
        model.reserve(300, 10)


def test_a_study_may_ask_llama_cpp_for_a_larger_batch_than_it_holds(paths, study, tmp_path):
    pytest.importorskip("llama_cpp.llama")
    path = study(
        models=[str(paths["llama_cpp"])],
        prompts=["<s>The cat"],
        samplers=[{"name": "plain", "config": {"top_k": 40}}],
        seeds=list(range(300)),
        batch_size=300,
        tokens=4,
    )
    done = run("experiment", path, "--out", tmp_path / "out", "--threads", 1, command=PACKAGE)
    assert len(lines_of(tmp_path / "out/texts.jsonl")) == 300 and "llama_" not in done.stderr


def test_nothing_is_written_to_stderr(backend, paths, capfd):
    model = load(backend, paths[backend])
    # llama.cpp warns of a context that is longer or shorter than the model's own.
    for capacity in (CAPACITY, 1000):
        Driver(model, 3, capacity).follow_a_random_schedule(5)
    del model
    assert capfd.readouterr() == ("", "")


def test_llama_cpp_gives_its_reason_for_refusing_a_file(paths, tmp_path, capfd):
    (tmp_path / "cut.gguf").write_bytes(paths["llama_cpp"].read_bytes()[:-1000])
    with pytest.raises(ValueError, match="cannot open .*cut.gguf: .*corrupted or incomplete"):
        load("llama_cpp", tmp_path / "cut.gguf")
    assert capfd.readouterr() == ("", "")


def test_bos_is_named_but_not_added(backend, paths):
    model = load(backend, paths[backend])
    assert model.info.bos == tiny_llama.BOS
    assert [model.vocabulary[token] for token in model.encode("The cat")] == [b" The", b" cat"]


def test_a_bos_that_the_tokenizer_never_adds_is_not_named(tmp_path):
    path = tiny_llama.write_llama(tmp_path) / "tokenizer.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"post_processor": None}))
    assert load("transformers", tmp_path).info.bos == -1


def test_a_chat_template_renders_every_role_or_says_why_not(backend, paths):
    model = load(backend, paths[backend], chat=True)
    turns = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", "Bye")]
    wanted = "<s>system: Be brief.\nuser: Hi\nassistant: Hello\nuser: Bye\nassistant:"
    assert model.apply_chat_template(turns) == wanted
    with pytest.raises(ValueError, match="chat template rejects.*unknown role critic"):
        model.apply_chat_template([("critic", "No")])


def node(alive=True, **resources):
    return {"Alive": alive, "Resources": {"memory": 8 << 30} | resources}


@pytest.fixture
def ray(monkeypatch):
    """A Ray whose tasks never end."""
    ray = mock.MagicMock()
    ray.exceptions.RayError = ChildProcessError
    ray.wait.return_value = [], []
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setattr(_cluster, "_SECONDS_BETWEEN_CHECKS", -1)
    return ray


def submit(address, device, threads=1):
    part = {"model": {"name": "hub/model", "device": device}, "limits": {"memory_gib": 16}}
    return _cluster.Cluster(address, threads).run([json.dumps(part)])


@pytest.mark.parametrize(
    "resources, device, threads, words",
    [
        ({"CPU": 2}, "cuda", 1, "no GPU"),
        ({"CPU": 2}, "cuda:0", 1, "no GPU"),
        ({"CPU": 2, "GPU": 1}, "cuda", 3, "--threads is 3"),
        ({}, "", 1, "--threads is 1"),
    ],
)
def test_a_local_ray_refuses_what_it_can_never_run(ray, resources, device, threads, words):
    ray.nodes.return_value = [node(**resources)]
    with pytest.raises(ValueError, match=words):
        next(submit("local", device, threads))
    ray.remote().options().remote.assert_not_called()


def test_a_remote_ray_says_once_what_it_waits_for(ray, capsys):
    def said_while(*nodes):
        ray.nodes.return_value = nodes
        assert [next(parts) for _ in range(3)] == [None] * 3
        return capsys.readouterr().err

    parts = submit("auto", "cuda", threads=4)
    warning = "warning: no node of the Ray cluster has 4 cores and a GPU; waiting for one to join\n"
    assert said_while(node(CPU=8), node(CPU=2, GPU=1)) == warning
    assert said_while(node(CPU=8), node(CPU=4, GPU=1)) == ""
    assert said_while(node(CPU=8), node(alive=False, CPU=4, GPU=1)) == warning


def test_a_task_asks_for_memory_that_a_node_with_a_gpu_has(ray):
    ray.nodes.return_value = [node(CPU=8, memory=64 << 30), node(CPU=4, GPU=1)]
    next(submit("auto", "cuda"))
    assert ray.remote().options.call_args.kwargs["memory"] == 4 << 30


def test_the_command_exits_2_for_a_gpu_that_a_local_ray_lacks(paths, study, tmp_path):
    with_mock = (
        "import sys, unittest.mock as mock, tauloop.__main__ as command;"
        f"sys.modules['ray'] = mock.MagicMock(nodes=lambda: [{node(CPU=2)}]);"
        "sys.exit(command.main())"
    )
    model = {"name": str(paths["transformers"]), "backend": "transformers", "device": "cuda"}
    path = study(models=[model], prompts=["<s>The cat"])
    asked = ["experiment", path, "--out", tmp_path / "out", "--ray", "local"]
    assert "no GPU" in run(*asked, command=(sys.executable, "-c", with_mock), status=2).stderr
