"""An imported config gives the distribution of the real llama-server, on a tiny model."""

import contextlib
import json
import random
import shlex
import socket
import subprocess
import time
import urllib.request

import numpy as np
import pytest
import tiny_llama
from harness import run
from serving import LLAMA_SERVER

from tauloop import Config, Sampler

pytestmark = pytest.mark.skipif(not LLAMA_SERVER.exists(), reason="no llama-server")

TOKENS = tiny_llama.SERVED_TOKENS
SIZE = len(TOKENS)
CAT, SAT, COLON = map(tiny_llama.TOKENS.index, ["▁cat", "▁sat", ":"])
# Its repeats give the penalties and DRY something to do, and a colon is a breaker by default.
PROMPT = [tiny_llama.BOS, *[CAT, SAT, COLON, 270, 280, 290] * 2, CAT, SAT, COLON, 270, 280]
STAGES = ["top_n_sigma", "top_k", "typ_p", "top_p", "min_p", "xtc", "temperature"]


@contextlib.contextmanager
def server(*flags, model=None):
    """Gives a function from a request to the distribution of its first token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def distribution(request):
        request = request | {
            "prompt": PROMPT,
            "n_predict": 1,
            "cache_prompt": False,
            "model": model,
        }
        request |= {"n_probs": SIZE, "post_sampling_probs": True}
        url, headers = f"http://127.0.0.1:{port}/completion", {"Content-Type": "application/json"}
        post = urllib.request.Request(url, json.dumps(request).encode(), headers)
        probabilities = np.zeros(SIZE)
        with opener.open(post, timeout=60) as reply:
            for each in json.load(reply)["completion_probabilities"][0]["top_probs"]:
                probabilities[each["id"]] = each["prob"]
        return probabilities

    command = [
        LLAMA_SERVER,
        *map(str, flags),
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-t",
        "1",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), opener.open(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.05)
            yield distribution
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_llama.write_for_llama_server(tmp_path_factory.mktemp("gguf") / "m.gguf")


@pytest.fixture(scope="module")
def stock(model):
    with server("-m", model) as distribution:
        yield distribution


@pytest.fixture(scope="module")
def logits(stock):
    """The server's own, so that no other engine's rounding comes into it."""
    logs = np.log(stock({"samplers": []}))
    # A repetition penalty depends on their level too. It halves a positive one, which reveals that.
    halved = np.log(
        stock({"samplers": ["penalties"], "repeat_penalty": 2, "logit_bias": [[CAT, 10]]})
    )
    other = 300
    lift = halved[CAT] - halved[other]  # (logs[CAT] + level + 10) / 2 - (logs[other] + level)
    return (logs + logs[CAT] + 10 - 2 * logs[other] - 2 * lift).astype("f4")


def ours(source, logits, *flags):
    texts = [
        bytes.fromhex(text[3:5]) if text.startswith("<0x") else text.replace("▁", " ")
        for text in TOKENS
    ]
    config = Config.parse(run("import", source, "--strict", *flags).stdout)
    sampler = Sampler(config, SIZE, vocabulary=texts)
    sampler.add_prompt(PROMPT)
    sampler.prepare(logits)
    return sampler.probabilities()


def random_request(rng):
    def number(low, high):
        return round(rng.uniform(low, high), 3)

    choices = {
        "temperature": rng.choice([0, 1, number(0.2, 2), number(0.2, 2)]),
        "top_k": rng.choice([-1, 0, rng.randint(2, 200)]),
        "top_p": rng.choice([1, number(0.3, 1)]),
        "min_p": rng.choice([0, number(0, 0.2)]),
        "typical_p": number(0.3, 1),
        "top_n_sigma": rng.choice([-1, 0, number(0.5, 3)]),
        "min_keep": rng.randint(0, 6),
        "xtc_probability": rng.choice([0, 1]),
        "xtc_threshold": rng.choice([0.6, number(0.01, 0.1)]),
        "dynatemp_range": number(0, 0.5),
        "dynatemp_exponent": number(0.5, 2),
        "repeat_penalty": number(0.7, 1.5),
        "repeat_last_n": rng.choice([-1, 0, 3, 64]),
        "frequency_penalty": number(-0.5, 1),
        "presence_penalty": number(-1, 1),
        "dry_multiplier": rng.choice([0, number(0.2, 1)]),
        "dry_base": rng.choice([0, number(1, 2)]),
        "dry_allowed_length": rng.randint(1, 4),
        "dry_penalty_last_n": rng.choice([-1, 0, 10]),
        "dry_sequence_breakers": rng.choice([["\n"], ["cat"], [":", "*"]]),
        "mirostat": rng.choice([0, 0, 1, 2]),
        "mirostat_tau": number(2, 5),
        "adaptive_target": number(0.05, 0.6),
        "samplers": ["penalties", "dry", *rng.sample(STAGES, rng.randint(0, 7))]
        + rng.choice([[], ["min_p", "adaptive_p"]]),
        # Other engines' keys, which this one ignores.
        "repetition_penalty": 1.4,
        "top_a": 0.3,
    }
    request = {key: value for key, value in choices.items() if rng.random() < 0.4}
    if "samplers" in request:
        request["samplers"] = list(dict.fromkeys(request["samplers"]))
    bans = [[200, False]] if rng.random() < 0.2 else []
    # The biases keep a token that DRY or a penalty lowers among the likely ones, where that shows.
    return request | {"prompt": "", "logit_bias": [[290, number(3, 7)], [CAT, number(2, 6)], *bans]}


def test_random_requests(stock, logits, tmp_path):
    rng, wrong, refused = random.Random(1), [], 0
    for _ in range(500):
        request = random_request(rng)
        (path := tmp_path / "request.json").write_text(json.dumps(request))
        if "Not honoured" in run("import", path, "--from", "llama.cpp").stdout:
            refused += 1
            continue
        distance = abs(ours(path, logits, "--from", "llama.cpp") - stock(request)).sum() / 2
        if not distance < 1e-3:
            wrong.append((distance, request))
    assert wrong == [] and refused < 100


@pytest.mark.parametrize(
    "flags",
    [
        "--temp 1.3 --top-k 90 --typical 0.9 --min-p 0.01 --repeat-penalty 1.2",
        "--sampling-seq dt --dry-multiplier 0.9 --dry-allowed-length 1 "
        "--dynatemp-range 0.3 --dynatemp-exp 2",
        "--mirostat 2 --mirostat-ent 3.5 --mirostat-lr 0.5",
    ],
)
def test_command_lines(model, logits, flags):
    with server("-m", model, *shlex.split(flags)) as distribution:
        assert ours(f"llama-server {flags}", logits) == pytest.approx(distribution({}), abs=1e-3)


def test_a_ggufs_own_settings(logits, tmp_path):
    settings = {
        "sequence": "penalties;temperature;top_p",
        "temp": 1.4,
        "top_p": 0.6,
        "penalty_repeat": 1.3,
    }
    with server(
        "-m", tiny_llama.write_for_llama_server(tmp_path / "m.gguf", **settings)
    ) as distribution:
        assert ours(tmp_path / "m.gguf", logits) == pytest.approx(distribution({}), abs=1e-3)


def test_a_preset_file(model, logits, tmp_path):
    presets = tmp_path / "models.ini"
    presets.write_text(
        f"[*]\ntemp = 1.5\ntop-k = 9\n[mine]\nmodel = {model}\ntop-k = 70 ; more\nmin-p = 0\n"
    )
    with server("--models-preset", presets, model="mine") as distribution:
        assert ours(presets, logits) == pytest.approx(distribution({}), abs=1e-3)
