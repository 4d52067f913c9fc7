"""Runs a real vLLM offline. Usage: offline.py JOB.json, which it replaces with the replies."""

import json
import sys
from pathlib import Path

from vllm import LLM, SamplingParams
from vllm.sampling_params import StructuredOutputsParams


def params_of(request):
    grammar = request.pop("regex", None)
    return SamplingParams(
        logprobs=-1,
        structured_outputs=grammar and StructuredOutputsParams(regex=grammar),
        **request,
    )


def choice_of(output):
    rows = [[row[token].logprob for token in range(len(row))] for row in output.logprobs]
    return {"tokens": list(output.token_ids), "rows": rows, "text": output.text}


if __name__ == "__main__":
    path = Path(sys.argv[1])
    job = json.loads(path.read_text())
    engine = LLM(
        logits_processors=["tauloop.vllm:LogitsProcessor"],
        logprobs_mode="raw_logits",
        max_logprobs=-1,
        disable_log_stats=False,
        enforce_eager=True,
        dtype="float32",
        compilation_config={"custom_ops": ["none"]},
        **job["engine"],
    )
    prompts = [request.pop("prompt") for request in job["requests"]]
    replies = [
        {"prompt": reply.prompt_token_ids, "choices": list(map(choice_of, reply.outputs))}
        for reply in engine.generate(prompts, list(map(params_of, job["requests"])))
    ]
    counts = {each.name: each.value for each in engine.get_metrics() if hasattr(each, "value")}
    path.write_text(json.dumps({"replies": replies, "counts": counts}))
