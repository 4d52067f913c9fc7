"""Starts `tauloop serve`, or the stock llama-server, on a free loopback port, and talks to it."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from gguf_model import converted
from harness import ROOT, SMOL, TAULOOP

LLAMA_SERVER = (
    Path(os.environ.get("LLAMA_CPP_DIR") or ROOT / "build/llama.cpp") / "bin/llama-server"
)


def smol_in_8_bits():
    """SmolLM2 as people serve it. conda-forge's build also runs it four times as fast as fp16."""
    source = converted(SMOL)
    path = source.with_name(f"{source.stem}-Q8_0.gguf")
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        command = [LLAMA_SERVER.with_name("llama-quantize"), source, partial, "Q8_0"]
        subprocess.run(command, check=True, capture_output=True)
        partial.rename(path)
    return path


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def events_in(lines):
    """The JSON objects of a stream of server-sent events."""
    return (json.loads(line[6:]) for line in lines if line.startswith(b"data: {"))


def found(value, *keys):
    """Every value under one of these keys, at any depth and in order."""
    if isinstance(value, dict):
        return [
            each
            for key, inner in value.items()
            for each in (
                [inner]
                if key in keys and not isinstance(inner, dict | list)
                else found(inner, *keys)
            )
            if key not in ("tauloop", "generation_settings")
        ]
    return (
        [each for inner in value for each in found(inner, *keys)] if isinstance(value, list) else []
    )


def text_in(reply):
    if isinstance(reply, list):  # A response's last events have its text again.
        reply = [each for each in reply if not re.search("done|complete", each.get("type", ""))]
    return "".join(filter(None, found(reply, "content", "text", "delta", "response")))


def figures_in(reply):
    return (reply[-1] if isinstance(reply, list) else reply)["tauloop"]


class Server:
    """A server's process, with all that it prints kept in a file."""

    def __init__(self, command, env=None):
        self.output = tempfile.NamedTemporaryFile()  # noqa: SIM115 (closed in __exit__)
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdout=self.output,
            stderr=self.output,
            env=os.environ | (env or {}),
        )
        self.port = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(30)
            assert "Sanitizer" not in self.printed(), self.printed()
        finally:
            self.process.kill()
            self.output.close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def printed(self):
        return Path(self.output.name).read_text(errors="replace")

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def inner(self):
        """The llama-server behind a proxy."""
        return next(each for each in self.descendants() if each.name() == "llama-server")

    def connect(self, timeout=600):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)

    @contextlib.contextmanager
    def open(self, path, body=None, headers=None, method=None, timeout=600):
        """Gives the response before its body is read. A `body` of bytes is sent as it is."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} | (headers or {})
        with contextlib.closing(self.connect(timeout)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, data, headers)
            with connection.getresponse() as response:
                yield response

    def ask(self, path, body=None, status=200, **options):
        """Checks the status, and returns the reply, or the list of a stream's events."""
        with self.open(path, body, **options) as response:
            data = response.read()
        assert response.status == status, data[:500]
        if response.headers.get_content_type() == "text/event-stream":
            return list(events_in(data.split(b"\n")))
        if response.headers.get_content_type() == "application/x-ndjson":
            return [json.loads(line) for line in data.splitlines()]
        return json.loads(data)

    def wait_until_ready(self, is_ready, seconds=60):
        try:
            wait_until(lambda: self.process.poll() is not None or is_ready(), seconds)
            assert self.process.poll() is None, self.printed()
        except BaseException:
            self.__exit__()
            raise
        return self


def started(*words, command=(TAULOOP,), env=None):
    """`tauloop serve` with just these words."""
    server = Server([*command, "serve", *words], env)
    server.wait_until_ready(lambda: "Ctrl-C" in server.printed())
    server.port = int(re.search(r"API: +\S+:(\d+)", server.printed())[1])
    return server


def serve(model, *flags, passed_on=(), program=LLAMA_SERVER, **options):
    own = [model, "--port", 0, "--llama-server", program, *flags]
    return started(*own, "--", "--threads", 1, *passed_on, **options)


def in_front_of(url, *flags, **options):
    return started("--upstream", url, "--port", 0, *flags, **options)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def stock(model, *flags):
    port = free_port()
    address = ["--host", "127.0.0.1", "--port", port]
    return answering([LLAMA_SERVER, "--model", model, *address, "--threads", 1, *flags], port)


def answering(command, port, route="/health", env=None, seconds=60):
    """Starts another program's server, and waits until this route is a success."""
    server = Server(command, env)
    server.port = port

    def is_healthy():
        with contextlib.suppress(OSError), server.open(route) as response:
            return response.status == 200

    return server.wait_until_ready(is_healthy, seconds)
