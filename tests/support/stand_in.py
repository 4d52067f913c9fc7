"""An OpenAI-compatible server with no model, which can misbehave in ways that real ones rarely do.

A request's `model` is a list of the ways that it asks for, such as "loops ignores-prefill".
"""

import contextlib
import http.server
import json
import math
import ssl
import threading
import time

from chain_model import words
from upstream_checks import ENDING, INTRO, LOOP, SOUND

NONSENSE = {
    "bad-event": b"data: {oops\n\n",
    "deep-event": b'data: {"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}\n\n",
    "wide-event": b"data: {" + b",".join(b'"%d":0' % n for n in range(200_000)) + b"}\n\n",
    "other-choice": b'data: {"choices": [{"index": 4000000000, "delta": {"content": "a"}}]}\n\n',
    "long-event": b"data: " + b"a" * (33 << 20),
}


def text_for(request, ways):
    """A penalty ends the loop. So does nothing at all, if the model is `stubborn`."""
    last = request["messages"][-1]
    resumes = last["role"] == "assistant" and not ways & {"ignores-prefill"}
    if "must-be-asked" in ways and last["role"] == "assistant":
        resumes = request.get("continue_final_message") and not request["add_generation_prompt"]
        if not resumes:
            return "Certainly, here comes another turn."
    if "parrots" in ways and last["role"] == "assistant":  # As a small model does, in a new turn.
        return last["content"] + text_for(request, ways - {"parrots"})
    prefill = last["content"] if resumes else ""
    intro, loop = (
        ("夜が来た。", "老人は今日もまた長い階段を登った。")
        if "japanese" in ways
        else (INTRO, LOOP)
    )
    if "lines" in ways:
        intro, loop = intro + "\n\n", loop.strip() + "\n"
    if "loops" not in ways or "lighthouse" in request["messages"][0]["content"]:
        whole = SOUND
    elif prefill.endswith(tuple(ENDING[:end] for end in range(2, len(ENDING)))):
        whole = prefill[: prefill.rindex(" T")] + ENDING
    elif request.get("presence_penalty") and "stubborn" not in ways:
        copies = max(1, -((len(intro) - len(prefill)) // len(loop)))
        whole = intro + copies * loop + ENDING
    else:
        whole = intro + 200 * loop
    return whole[len(prefill) :]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *unused):
        pass

    def answer(self, body, status=200, kind="application/json"):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def send_part(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.seen is not None:
            self.server.seen.append((self.path, self.headers, body))
        if self.path.endswith("/v1/chat/completions"):
            return self.complete(json.loads(body))
        self.answer({"path": self.path, "method": self.command, "body": body.decode()})

    do_POST = do_DELETE = do_GET

    def complete(self, request):
        ways = set(request["model"].split())
        if "refuses-retries" in ways and request.get("presence_penalty"):
            return self.answer({"error": {"message": "no penalties"}}, 400)
        if "html" in ways:
            return self.answer(b"<html>Log in first</html>", kind="text/html")
        if "not-http" in ways:
            self.close_connection = True
            return self.wfile.write(b"\0\1 hello\r\n\r\n")
        text = text_for(request, ways)
        pieces = list(text) if ways & {"japanese", "spells"} else words(text)
        sent = pieces[: request.get("max_tokens")]
        reason = "stop" if len(sent) == len(pieces) else "length"
        prefills = [each["content"] for each in request["messages"] if each["role"] == "assistant"]
        prompt = 7 + (len("".join(prefills)) if "spells" in ways else 0)
        usage = {"prompt_tokens": prompt, "completion_tokens": len(sent)}
        usage["total_tokens"] = prompt + len(sent)
        head = {"id": str(time.monotonic_ns()), "model": request["model"], "vendor": [1.5, None]}
        if "python" in ways:
            head["vendor"] = [-math.inf, math.nan, "\ud83d", "\udc00\U0001f600 NaN \\ud83d"]
        if request.get("stream") or ways & {"dies", "stalls", "trails-off", *NONSENSE}:
            return self.stream(request, ways, head, sent, reason, usage)
        message = {"role": "assistant", "content": "".join(sent), "refusal": None}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        self.answer(head | {"choices": [choice], "usage": usage, "only_if_whole": True})

    def stream(self, request, ways, head, pieces, reason, usage):
        def send(choices, **more):
            event = json.dumps(head | {"choices": choices} | more).encode()
            self.send_part(b"data: %s\r\n\r\n" % event)

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        send([{"index": 0, "delta": {"role": "assistant"}}])
        self.send_part(b"data: null\n\n: a comment\n\nevent: ping\ndata: hello\n\n")
        if "waits" in ways and request.keys() == {"model", "messages", "stream"}:  # In no retry.
            self.server.barrier.wait(60)
        if "spells" in ways:  # Each letter is a token, and each word an event.
            pieces = words("".join(pieces))
        for piece in ["".join(pieces)] if "at-once" in ways else pieces:
            send([{"index": 0, "delta": {"content": piece}, "finish_reason": None}])
            if ways & {"dies", "stalls", "trails-off", *NONSENSE}:
                return self.go_wrong(ways)
        send([{"index": 0, "delta": {}, "finish_reason": reason}])
        if request.get("stream_options"):
            send([], usage=usage)
        self.send_part(b"data: [DONE]\n\n")
        self.send_part(b"")

    def go_wrong(self, ways):
        self.close_connection = True
        for way in ways & NONSENSE.keys():
            self.send_part(NONSENSE[way])
        if "trails-off" in ways:
            self.send_part(b"")
        if "dies" not in ways:
            self.rfile.read(1)


class StandIn(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, *unused):
        """Its clients hang up on it."""


@contextlib.contextmanager
def running(certificate=None, port=0, keeps_requests=True):
    """`certificate` is a file with a key too, for HTTPS. `seen` lists the requests."""
    with StandIn(("127.0.0.1", port), Handler) as server:
        server.seen = [] if keeps_requests else None
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
