"""Times a study of short chat prompts beside each engine's own batched generation.

Usage: study_speed.py OUT.csv, with the package and tests/support on PYTHONPATH.

Both sides answer the same prompts greedily, on the same cores, and count each reply's tokens up to
and including its end-of-text. In batches of 64 all prompts start together. In batches of 16,
tauloop starts a prompt whenever a reply ends, and the engine takes 16 prompts at a time.

Loading counts on neither side. Each engine has one process, in which the imports are already done.
A timed job opens the model and generates; from its time is taken that of the same job with one
prompt and one token. Writing the study's traces and tables counts against tauloop.
"""

import argparse
import csv
import ctypes
import importlib
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH_SIZES = (64, 16)

# Some replies take a few tokens and others reach the limit, so sequences end at many steps.
PROMPTS = [
    "What is the capital of Japan?",
    "Explain why the sky is blue.",
    "Translate 'good morning' into French.",
    "Write a haiku about autumn rain.",
    "How many legs does a spider have?",
    "Give me one tip for sleeping better.",
    "Who wrote Pride and Prejudice?",
    "Describe a lighthouse to someone who has never seen the sea.",
    "What is 12 plus 30?",
    "Suggest a name for a black cat.",
    "Why do leaves change colour?",
    "Say hello.",
    "Which planet is closest to the Sun?",
    "How do I boil an egg?",
    "Correct this sentence: She don't like apples.",
    "Tell me a short joke.",
    "What is the chemical symbol for gold?",
    "Write a Python function that reverses a string.",
    "Is a whale a fish? Answer yes or no.",
    "What should I pack for a weekend in the mountains?",
    "Name three primary colours.",
    "What does a compiler do?",
    "What is the opposite of 'ancient'?",
    "Begin a story about a robot who finds a garden.",
    "In which country are the pyramids of Giza?",
    "How does a bicycle stay upright?",
    "Thank you for your help!",
    "Summarize the plot of Cinderella in one sentence.",
    "How many days are there in a leap year?",
    "What is the difference between weather and climate?",
    "Give a synonym for 'happy'.",
    "Write a polite note that asks a neighbour to turn the music down.",
    "What language is spoken in Brazil?",
    "Why is exercise good for the heart?",
    "Count from one to five.",
    "Recommend a board game for four people.",
    "Who painted the Mona Lisa?",
    "What is a prime number?",
    "Rewrite this more formally: Gotta go, see ya.",
    "How do bees make honey?",
    "What is the largest ocean?",
    "Invent a slogan for a bakery.",
    "At what temperature does water freeze?",
    "Explain inflation to a child of ten.",
    "What is the plural of 'mouse'?",
    "List the steps for planting a tomato.",
    "Which animal is called the king of the jungle?",
    "What causes the tides?",
    "How are you today?",
    "Write two lines of verse about the moon.",
    "What is the square root of 81?",
    "How can I learn to play the guitar?",
    "Name a fruit that is yellow.",
    "What happens in a solar eclipse?",
    "Is this review positive or negative? 'The soup was cold and the waiter was rude.'",
    "Give me an idea for a birthday present.",
    "Which month comes after March?",
    "Why do cats purr?",
    "What does CPU stand for?",
    "Describe the taste of a lemon.",
    "What is the longest river in Africa?",
    "How do I make a paper aeroplane?",
    "Wish me luck in my exam.",
    "Compare trains and planes for a journey of 500 kilometres.",
]


@dataclass(frozen=True)
class Job:
    backend: str
    model: str
    prompts: list[str]
    tokens: int
    batch_size: int
    threads: int

    def batches(self) -> list[list[list[dict[str, str]]]]:
        """The conversations, a batch at a time."""
        chats = [[{"role": "user", "content": prompt}] for prompt in self.prompts]
        size = self.batch_size
        return [chats[first : first + size] for first in range(0, len(chats), size)]


def with_tauloop(job: Job) -> int:
    """Returns the tokens that were generated, as the two functions below do."""
    from tauloop.__main__ import main

    study = {
        "models": [{"name": job.model, "backend": job.backend, "chat": True}],
        "prompts": job.prompts,
        "samplers": [{"name": "greedy", "config": "greedy"}],
        "seeds": [0],
        "tokens": job.tokens,
        "end_of_text": "stop",
        "batch_size": job.batch_size,
        "memory_gib": 8,
    }
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "study.yaml"), Path(folder, "out")
        path.write_text(json.dumps(study))
        sys.argv[1:] = ["experiment", str(path), "--out", str(out), "--threads", str(job.threads)]
        if status := main():
            raise RuntimeError(f"tauloop experiment exited with {status}")
        with (out / "runs.csv").open(newline="") as file:
            return sum(int(run["tokens"]) for run in csv.DictReader(file))


def with_transformers(job: Job) -> int:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    torch.set_num_threads(job.threads)
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.model, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(job.model, dtype="float32")
    count = 0
    for chats in job.batches():
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
        )
        texts = model.generate(**inputs, do_sample=False, max_new_tokens=job.tokens)
        for reply in texts[:, inputs["input_ids"].shape[1] :].tolist():
            end = tokenizer.eos_token_id
            count += reply.index(end) + 1 if end in reply else len(reply)
    return count


def with_llama_cpp(job: Job) -> int:
    """A llama_decode loop with the default context, in which a reply that ends leaves the batch."""
    import llama_cpp
    from llama_cpp.llama_chat_format import Jinja2ChatFormatter

    silence = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(silence, ctypes.c_void_p())
    llama = llama_cpp.Llama(job.model, n_ctx=32, verbose=False)
    vocab = llama_cpp.llama_model_get_vocab(llama.model)
    template = Jinja2ChatFormatter(llama.metadata["tokenizer.chat_template"], "", "")
    wanted = llama_cpp.llama_context_default_params()
    wanted.n_seq_max = min(job.batch_size, len(job.prompts))
    wanted.n_ctx = wanted.n_seq_max * (job.tokens + 128)
    wanted.n_batch = wanted.n_ctx
    wanted.n_threads = wanted.n_threads_batch = job.threads
    context = llama_cpp.llama_init_from_model(llama.model, wanted)
    batch = llama_cpp.llama_batch_init(wanted.n_batch, 0, 1)
    greedy = llama_cpp.llama_sampler_init_greedy()
    count = 0
    for chats in job.batches():
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        pending = {
            sequence: llama.tokenize(template(messages=chat).prompt.encode(), special=True)
            for sequence, chat in enumerate(chats)
        }
        lengths = dict.fromkeys(pending, 0)
        for _ in range(job.tokens):
            batch.n_tokens, last = 0, {}
            for sequence, tokens in pending.items():
                for token in tokens:
                    place = last[sequence] = batch.n_tokens
                    batch.token[place], batch.pos[place] = token, lengths[sequence]
                    batch.n_seq_id[place], batch.seq_id[place][0] = 1, sequence
                    batch.logits[place] = False
                    batch.n_tokens += 1
                    lengths[sequence] += 1
                batch.logits[last[sequence]] = True
            if status := llama_cpp.llama_decode(context, batch):
                raise RuntimeError(f"llama_decode failed with status {status}")
            pending = {}
            for sequence, place in last.items():
                token = llama_cpp.llama_sampler_sample(greedy, context, place)
                count += 1
                if not llama_cpp.llama_vocab_is_eog(vocab, token):
                    pending[sequence] = [token]
            if not pending:
                break
    llama_cpp.llama_sampler_free(greedy)
    llama_cpp.llama_batch_free(batch)
    llama_cpp.llama_free(context)
    llama.close()
    llama_cpp.llama_log_set(llama_cpp.llama_log_callback(), ctypes.c_void_p())
    return count


ENGINES = {"transformers": with_transformers, "llama_cpp": with_llama_cpp}


def measure(generate: Callable[[Job], int], job: Job) -> tuple[int, float]:
    """Returns the job's tokens, and its tokens a second without the time to load the model."""

    def timed(job: Job) -> tuple[int, float]:
        began = time.perf_counter()
        return generate(job), time.perf_counter() - began

    # The faster of two leaves out the imports, and errs towards taking too little off.
    loading = min(timed(replace(job, prompts=job.prompts[:1], tokens=1))[1] for _ in range(2))
    tokens, seconds = timed(job)
    return tokens, (tokens - 1) / (seconds - loading)


def compare(job: Job) -> dict[str, str | int]:
    their_tokens, theirs = measure(ENGINES[job.backend], job)
    our_tokens, ours = measure(with_tauloop, job)
    return {
        "backend": job.backend,
        "batch": job.batch_size,
        "tauloop_tokens": our_tokens,
        "engine_tokens": their_tokens,
        "tauloop_tokens_s": f"{ours:.1f}",
        "engine_tokens_s": f"{theirs:.1f}",
        "ratio": f"{ours / theirs:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--prompts", type=int, default=len(PROMPTS), help="use only this many")
    parser.add_argument("--tokens", type=int, default=48, help="the most tokens in a reply")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--backend", choices=ENGINES, help="time only this engine")
    options = parser.parse_args()
    gguf = importlib.import_module("gguf_model").converted(MODEL)
    prompts, rows = PROMPTS[: options.prompts], []
    for backend, model in (("transformers", MODEL), ("llama_cpp", str(gguf))):
        if options.backend not in (None, backend):
            continue
        # A process for each engine keeps one's idle threads off the other's cores.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for batch_size in BATCH_SIZES:
                job = Job(backend, model, prompts, options.tokens, batch_size, options.threads)
                rows.append(process.submit(compare, job).result())
                line = (
                    "{backend}, batch {batch}: {tauloop_tokens_s} tokens a second, "
                    "the engine alone {engine_tokens_s}: {ratio}x"
                )
                print(line.format_map(rows[-1]), flush=True)
    with options.out.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
