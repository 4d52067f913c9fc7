"""Downloading, from a mock hub on this machine."""

import hashlib
import http.server
import os
import resource
import signal
import subprocess
import sys
import threading
import time

import pytest
from harness import TAULOOP, run

COMMIT = "c0ffee" + "0" * 34
GENERATE = ["generate", "-p", "a", "-n", "5", "--set", "seed=1", "-m"]


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def do_HEAD(self):
        hub = self.server
        file = hub.folder / self.path.split("/")[-1]
        hub.requests.append((self.command, self.path, self.headers))
        if hub.statuses or not file.exists():
            return self.answer(hub.statuses.pop(0) if hub.statuses else 404, hub.refusal_headers)
        if hub.moved_to:
            return self.answer(307, {"Location": hub.moved_to + self.path})
        if self.path.startswith("/old/"):
            return self.answer(307, {"Location": self.path.replace("/old/", "/own/")})
        data = file.read_bytes()
        weights = file.name == "model.safetensors"
        digest = hashlib.sha256(data) if weights else hashlib.sha1(b"blob %d\0" % len(data) + data)
        etag = f'"{digest.hexdigest()}"'
        if weights and hub.storage:
            linked = {"X-Linked-Etag": etag, "X-Linked-Size": len(data), "X-Repo-Commit": COMMIT}
            return self.answer(302, {"Location": hub.storage + self.path, **linked})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.ranges else 0
        headers = {"ETag": etag, "X-Repo-Commit": COMMIT, "Content-Length": len(data) - start}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        self.answer(206 if start else 200, headers)
        if self.command == "GET":
            if file.name in hub.damaged:
                hub.damaged.remove(file.name)
                data = data[:-1] + bytes([data[-1] ^ 1])
            mishap = hub.mishaps.pop(0) if weights and hub.mishaps else None
            self.wfile.write(data[start : start + 20_000 if mishap else None])
            if mishap == "stall":
                hub.stalled.set()
                time.sleep(4)

    do_GET = do_HEAD


@pytest.fixture
def serve(tiny, tmp_path):
    servers = []

    def start():
        hub = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        hub.folder, hub.requests, hub.statuses, hub.mishaps = tiny, [], [], []
        hub.storage, hub.ranges, hub.stalled = None, True, threading.Event()
        hub.refusal_headers, hub.moved_to, hub.damaged = {}, None, []
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        hub.env = {"HF_ENDPOINT": hub.url + "/", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": ""}
        hub.env |= {"HF_TOKEN": "test-token", "HF_HUB_OFFLINE": "", "no_proxy": "127.0.0.1"}
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        servers.append(hub)
        return hub

    yield start
    for hub in servers:
        hub.shutdown()


@pytest.fixture
def hub(serve):
    return serve()


@pytest.fixture
def weights(tmp_path):
    return tmp_path / f"hub/models--own--tiny/snapshots/{COMMIT}/model.safetensors"


def test_a_download_is_cached_for_us_and_for_the_python_client(hub, tiny, tmp_path, weights):
    assert (
        "HF_HUB_OFFLINE"
        in run(*GENERATE, "own/tiny", env=hub.env | {"HF_HUB_OFFLINE": "1"}, status=1).stderr
    )
    assert hub.requests == []
    expected = run(*GENERATE, tiny).stdout
    assert run(*GENERATE, "own/tiny", env=hub.env).stdout == expected
    hub.requests.clear()
    assert run(*GENERATE, "own/tiny", env=hub.env).stdout == expected
    assert hub.requests == []
    code = (
        "from huggingface_hub import try_to_load_from_cache as find;"
        f"print(find('own/tiny', 'model.safetensors', {str(tmp_path / 'hub')!r}))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(weights)


def test_the_token_goes_to_the_hub_and_not_to_its_storage(hub, serve):
    storage = serve()
    hub.storage = storage.url.replace("127.0.0.1", "localhost")
    run(*GENERATE, "old/tiny", env=hub.env | {"no_proxy": "127.0.0.1,localhost"})
    assert {headers["Authorization"] for _, _, headers in hub.requests} == {"Bearer test-token"}
    assert [headers["Authorization"] for _, _, headers in storage.requests] == [None]


@pytest.mark.parametrize(
    ("host", "sent"), [("127.0.0.1", "Bearer test-token"), ("localhost", None)]
)
def test_a_redirect_to_another_server_is_followed_with_the_token_on_one_host(
    hub, serve, host, sent
):
    other = serve()
    hub.moved_to = other.url.replace("127.0.0.1", host)
    run(*GENERATE, "own/tiny", env=hub.env | {"no_proxy": "127.0.0.1,localhost"})
    assert {headers["Authorization"] for _, _, headers in other.requests} == {sent}


def test_the_token_can_be_withheld(hub):
    run(*GENERATE, "own/tiny", env=hub.env | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "true"})
    assert {headers["Authorization"] for _, _, headers in hub.requests} == {None}


def test_a_rate_limit_is_waited_out(hub):
    hub.statuses, hub.refusal_headers = [429], {"RateLimit": '"limit=9";r=0;t=2'}
    start = time.monotonic()
    run(*GENERATE, "own/tiny", env=hub.env)
    assert time.monotonic() - start > 2


def test_a_pull_request_is_a_revision(hub, tmp_path):
    run(*GENERATE, "own/tiny", "--revision", "refs/pr/1", env=hub.env)
    assert hub.requests[0][1].startswith("/own/tiny/resolve/refs%2Fpr%2F1/")
    assert (tmp_path / "hub/models--own--tiny/refs/refs/pr/1").read_text() == COMMIT
    for bad in ("refs/../../x", "/refs", "refs//1", "refs/"):
        error = run(*GENERATE, "own/tiny", "--revision", bad, env=hub.env, status=2).stderr
        assert "not a branch" in error


def test_a_file_with_the_wrong_checksum_is_fetched_again_and_never_kept(hub, tiny, weights):
    hub.damaged = ["config.json", *["model.safetensors"] * 6]
    assert "checksum" in run(*GENERATE, "own/tiny", env=hub.env, status=1).stderr
    assert not weights.exists()
    run(*GENERATE, "own/tiny", env=hub.env)
    for name in ("config.json", "model.safetensors"):
        assert weights.with_name(name).read_bytes() == (tiny / name).read_bytes()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_or_stalled_download_goes_on(hub, tiny, weights, ranges):
    hub.statuses, hub.mishaps, hub.ranges = [429, 408, 503], ["cut", "stall"], ranges
    run(*GENERATE, "own/tiny", env=hub.env | {"HF_HUB_DOWNLOAD_TIMEOUT": "1"})
    assert weights.read_bytes() == (tiny / "model.safetensors").read_bytes()
    assert hub.requests[-1][2]["Range"] == ("bytes=40000-" if ranges else "bytes=20000-")


def test_an_interruption_leaves_no_half_file_and_a_second_process_takes_over(hub, tiny, weights):
    hub.mishaps = ["stall"]
    with subprocess.Popen([TAULOOP, *GENERATE, "own/tiny"], env=os.environ | hub.env) as first:
        assert hub.stalled.wait(30)
        with subprocess.Popen([TAULOOP, *GENERATE, "own/tiny"], env=os.environ | hub.env) as second:
            assert not weights.exists()
            first.send_signal(signal.SIGINT)
            assert (first.wait(), second.wait()) == (130, 0)
    assert weights.read_bytes() == (tiny / "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("code", "status", "advice"),
    [(401, 2, "HF_TOKEN"), (404, 2, "check the name"), (429, 1, "again"), (503, 1, "again")],
)
def test_refusals_are_explained(hub, code, status, advice):
    hub.statuses = [code] * 10
    error = run(*GENERATE, "own/tiny", env=hub.env, status=status).stderr
    assert str(code) in error and advice in error and "test-token" not in error


def test_a_name_cannot_lead_out_of_the_cache(hub, tmp_path):
    for name in ["../absent", "a/../../absent", "/absent/model", "a/b/c", "a/b?c", ""]:
        assert "neither a folder" in run(*GENERATE, name, env=hub.env, status=2).stderr
    assert hub.requests == [] and list(tmp_path.iterdir()) == []


def test_a_full_disk_leaves_no_half_file_and_the_download_goes_on_later(hub, tiny, weights):
    done = subprocess.run(
        [TAULOOP, *GENERATE, "own/tiny"],
        env=os.environ | hub.env,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert done.returncode == 1 and b"File too large" in done.stderr and not weights.exists()
    run(*GENERATE, "own/tiny", env=hub.env)
    assert weights.read_bytes() == (tiny / "model.safetensors").read_bytes()
    assert hub.requests[-1][2]["Range"] == "bytes=30000-"


def test_processes_that_fetch_at_once_download_each_file_once(hub):
    options = {"env": os.environ | hub.env, "stdout": subprocess.PIPE}
    all_four = [subprocess.Popen([TAULOOP, *GENERATE, "own/tiny"], **options) for _ in range(4)]
    assert len({each.communicate()[0] for each in all_four}) == 1
    assert [each.returncode for each in all_four] == [0] * 4
    assert [method for method, _, _ in hub.requests].count("GET") == 3


def test_import_takes_a_models_name(hub, tmp_path):
    hub.folder = tmp_path / "served"
    hub.folder.mkdir()
    assert "no generation_config.json" in run("import", "own/m", env=hub.env, status=2).stderr
    (hub.folder / "generation_config.json").write_text('{"do_sample": true, "top_p": 0.7}')
    assert "top_k: 50\ntop_p: 0.7\n" in run("import", "own/m", env=hub.env).stdout
