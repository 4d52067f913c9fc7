"""Who may use `tauloop serve`, what bad requests do to it, and how it starts and ends."""

import base64
import json
import re
import shutil
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import stand_in
from harness import BUILD, TAULOOP, run
from serving import LLAMA_SERVER, events_in, in_front_of, script, serve, wait_until

ONE_SLOT = ["--ctx-size", 65536, "--parallel", 1]
SHORT = {"prompt": "The cat", "max_tokens": 4}
ENDLESS = {"prompt": "The cat", "max_tokens": 60000, "ignore_eos": True}
KEY = "sesame-123"


@pytest.fixture(scope="module")
def server(tiny_gguf):
    with serve(tiny_gguf, "--allow-origin", "http://localhost:3000", passed_on=ONE_SLOT) as running:
        yield running


def error_of(server, status, body=SHORT, route="/completion", **options):
    message = server.ask(route, body, status, **options)["error"]["message"]
    assert server.ask("/health") == {"status": "ok"}
    return message


def refusal(model, *flags, status=2, program=LLAMA_SERVER, **options):
    flags = ["--llama-server", program, *flags] if program else flags
    return run("serve", model, *flags, status=status, **options).stderr


def private_folder(server):
    return Path(server.inner().environ()["TAULOOP_SERVE_FOLDER"])


def is_busy(server):
    return server.ask("/slots")[0]["is_processing"]


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


def test_only_the_proxy_can_reach_the_inner_server(server):
    listening = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    assert server.inner().net_connections("inet") == []
    assert stat.S_IMODE(private_folder(server).stat().st_mode) == 0o700


def test_another_address_needs_a_key(tiny_gguf):
    assert "--api-key" in refusal(tiny_gguf, "--host", "0.0.0.0", "--port", 0)
    assert "empty" in refusal(tiny_gguf, "--api-key", "")
    assert "--api-key" in refusal(tiny_gguf, "--port", 0, "--", "--host", "0.0.0.0")
    assert "--api-key" in refusal(tiny_gguf, "--port", 0, env={"LLAMA_ARG_HOST": "0.0.0.0"})
    assert "tools" in refusal(tiny_gguf, "--no-api-key", "--tools", "all")
    assert "keep one" in refusal(tiny_gguf, "--no-api-key", "--api_key", KEY)


@pytest.mark.parametrize("flags, env", [(["--api-key", KEY], {}), ([], {"TAULOOP_API_KEY": KEY})])
def test_the_key_guards_the_routes_and_the_inspector(tiny_gguf, flags, env):
    password = base64.b64encode(f"anyone:{KEY}".encode()).decode()
    right = [{"Authorization": f"Bearer {KEY}"}, {"Authorization": f"Basic {password}"}]
    with serve(tiny_gguf, "--inspect", *flags, env=env, passed_on=ONE_SLOT) as server:
        for route, body in [
            ("/completion", SHORT),
            ("/v1/models", None),
            ("/inspect/replies", None),
        ]:
            for wrong in [{}, {"Authorization": f"Bearer {KEY}4"}, {"Authorization": "Bearer "}]:
                assert "API key" in error_of(server, 401, body, route, headers=wrong)
            for headers in [*right, {"X-Api-Key": KEY}]:
                assert server.ask(route, body, headers=headers)
        assert "API key" in error_of(server, 401, None, "/inspect")
        assert KEY not in server.printed() + str(server.inner().cmdline())


@pytest.mark.parametrize(
    "flags, env",
    [
        (["--api-key", "first, second"], {}),
        (["--api-key-file", "FILE"], {}),
        ([], {"LLAMA_API_KEY": "first,second,"}),
        ([], {"LLAMA_ARG_API_KEY_FILE": "FILE"}),
    ],
)
def test_keys_are_taken_as_llama_server_takes_them(tiny_gguf, tmp_path, flags, env):
    (path := tmp_path / "keys").write_bytes("#third\r\nfirst\r\n\r\nsecond".encode("utf-8-sig"))
    flags = [flag.replace("FILE", str(path)) for flag in flags]
    env = {name: value.replace("FILE", str(path)) for name, value in env.items()}
    with serve(tiny_gguf, *flags, env=env, passed_on=ONE_SLOT) as server:
        for key in ["first", "second"]:
            assert server.ask("/completion", SHORT, headers={"X-Api-Key": key})["tauloop"]["used"]
        for key in ["", "#third", "first,second"]:
            assert "API key" in error_of(server, 401, headers={"X-Api-Key": key})


def test_a_protection_that_cannot_be_honoured_stops_the_start(tiny_gguf, tmp_path):
    (empty := tmp_path / "keys").write_text("# none yet\n")
    (ini := tmp_path / "llama.cpp/config.ini").parent.mkdir()
    ini.write_text(f"[*]\napi-key = {KEY}\n")
    for name, value, said in [
        ("LLAMA_ARG_API_KEY_FILE", empty, "no API key"),
        ("LLAMA_ARG_API_KEY_FILE", tmp_path / "missing", "missing"),
        ("LLAMA_API_KEY", ",", "empty"),
        ("LLAMA_API_KEY", '"a,b"', "quotes"),
        ("LLAMA_ARG_SSL_KEY_FILE", "key.pem", "reverse proxy"),
        ("LLAMA_ARG_CONNECT", "1", "tunnel"),
        ("XDG_CONFIG_HOME", tmp_path, "config.ini"),
    ]:
        assert said in refusal(tiny_gguf, "--port", 0, env={name: str(value)})
    for key in ["api-prefix", "LLAMA_ARG_API_PREFIX", "ssl-key-file", "host"]:
        ini.write_text(f"[*]\r\n{key} = /x\r\n")
        said = refusal(tiny_gguf, "--port", 0, env={"XDG_CONFIG_HOME": str(tmp_path)})
        assert key.removeprefix("LLAMA_ARG_").lower().replace("_", "-") in said


def test_no_spelling_of_a_route_makes_it_public(tiny_gguf):
    with serve(tiny_gguf, "--api-key", KEY, passed_on=ONE_SLOT) as server:
        for ending in ["#a.b", "?a.js", "#/a.js", "%23a.js", ";a.js", "/.", "/../models", "/a.js"]:
            for route in ["/v1/models", "/models"]:
                with server.open(route + ending) as response:
                    assert response.status == 401, route + ending
        with server.open("/bundle.js") as response:
            assert response.status == 200
        reply = server.ask("/completion#a", SHORT, headers={"X-Api-Key": KEY})
        assert reply["tauloop"]["used"]


def test_pages_of_other_origins_are_refused_unless_allowed(server):
    for origin in ["http://localhost:3001", "https://elsewhere.example", "null"]:
        assert "--allow-origin" in error_of(server, 403, headers={"Origin": origin})
    # A site that has pointed its own name at this machine.
    rebound = {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"}
    assert "elsewhere.example" in error_of(server, 403, headers=rebound)
    assert server.ask("/completion", SHORT, headers={"Origin": server.url})
    allowed = {"Origin": "http://localhost:3000"}
    for body, method in [(None, "OPTIONS"), (SHORT, "POST")]:
        with server.open("/completion", body, allowed, method) as response:
            assert response.status < 300
            assert response.headers.get_all("Access-Control-Allow-Origin") == [allowed["Origin"]]


def test_a_request_never_names_a_file(server, tmp_path):
    (path := tmp_path / "mine.yaml").write_text("top_k: 1")
    assert "preset" in error_of(server, 400, SHORT | {"tauloop": str(path)})
    assert "preset" in error_of(server, 404, SHORT | {"model": f"tiny.gguf:{path}"})


@pytest.mark.parametrize(
    "body, status, said",
    [
        (b'{"prompt": "a"', 400, "not valid JSON"),
        (b'{"prompt": "\xff"}', 400, "not valid JSON"),
        (b"", 400, "not valid JSON"),
        (b"[1]", 400, "one JSON object"),
        (b'{"prompt": "a"}\0}', 400, "one JSON object"),
        (b'{"prompt": ' + b"[" * 100_000, 400, "levels"),
        (b" " * (32 * 2**20 + 1), 413, "32 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_body_ends_that_request_alone(server, body, status, said):
    assert said in error_of(server, status, body)


def test_a_body_as_a_windows_editor_saves_it(server):
    body = json.dumps(SHORT | {"seed": 1}, indent=1).replace("\n", "\r\n") + "\r\n"
    clean = server.ask("/completion", SHORT | {"seed": 1})["content"]
    assert server.ask("/completion", body.encode("utf-8-sig"))["content"] == clean


def test_what_is_not_http_gets_an_error(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"hello there\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_one_connection_serves_many_requests(server):
    connection = server.connect()
    for body, status in [(SHORT, 200), (SHORT | {"stream": True}, 200), ([], 400), (SHORT, 200)]:
        connection.request("POST", "/completion", json.dumps(body))
        response = connection.getresponse()
        assert response.status == status and response.read() and not response.will_close
    connection.close()


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_frees_its_slot(server, stream):
    connection = server.connect()
    connection.request("POST", "/completion", json.dumps(ENDLESS | {"stream": stream}))
    wait_until(lambda: is_busy(server))
    connection.close()
    wait_until(lambda: not is_busy(server))
    assert server.ask("/slots")[0]["next_token"][0]["n_decoded"] < ENDLESS["max_tokens"]
    assert [file.name for file in private_folder(server).iterdir()] == ["llama.sock"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_only_stops_sending_gets_its_reply(server, stream):
    connection = server.connect()
    with server.open("/completion", ENDLESS | {"stream": True}):  # So the request has to wait.
        connection.request("POST", "/completion", json.dumps(SHORT | {"stream": stream}))
        connection.sock.shutdown(socket.SHUT_WR)
        connection.sock.recv(1, socket.MSG_PEEK)
    with connection.getresponse() as response:
        assert response.status == 200 and b'"used":true' in response.read()
    connection.close()


def test_without_inspect_no_text_is_kept_or_logged(server):
    request = ENDLESS | {"prompt": "my secret", "stream": True}
    with server.open("/completion", request) as response:
        next(events_in(response))
        written = "".join(file.read_text() for file in private_folder(server).glob("*.json*"))
    assert "surprise" in written and not any(word in written for word in ["secret", "bytes"])
    assert '"piece":[]' in written and not re.search(r'"(piece|prompt)":\[\d', written)
    assert "--inspect" in error_of(server, 404, None, "/inspect")
    assert server.printed().endswith("Ctrl-C stops it.\n")


@pytest.mark.parametrize(
    "number, status", [(signal.SIGINT, 130), (signal.SIGTERM, 0), (signal.SIGKILL, -9)]
)
def test_however_it_ends_nothing_is_left(tiny_gguf, tmp_path, number, status):
    wrapper = script(tmp_path / "wrapper", f'"{LLAMA_SERVER}" "$@"')
    with serve(tiny_gguf, program=wrapper, passed_on=ONE_SLOT) as server:
        processes, folder = server.descendants(), private_folder(server)
        with server.open("/completion", ENDLESS | {"stream": True}):
            server.process.send_signal(number)
            assert server.process.wait(30) == status
        wait_until(lambda: have_ended(processes) and not folder.exists(), 10)


def test_when_the_inner_server_dies_requests_fail_and_so_does_the_command(tiny_gguf):
    with serve(tiny_gguf, passed_on=ONE_SLOT) as server:
        waiting = server.connect()
        with server.open("/completion", ENDLESS | {"stream": True}) as response:
            waiting.request("POST", "/completion", json.dumps(SHORT))
            server.ask("/health")  # By now the request before it has been taken up.
            server.inner().kill()
            assert list(events_in(response))[-1]["error"]["code"] == 502
        assert waiting.getresponse().status == 502
        waiting.close()
        assert server.process.wait(30) == 1 and "signal 9" in server.printed()


def test_a_private_folder_that_is_deleted_ends_the_command(tiny_gguf):
    with serve(tiny_gguf, passed_on=ONE_SLOT) as server:
        shutil.rmtree(private_folder(server))
        assert server.process.wait(30) == 1 and "was removed" in server.printed()


@pytest.mark.parametrize("stream", [False, True])
def test_reports_that_cannot_be_written_give_an_error_and_no_wrong_figures(
    tiny_gguf, tmp_path, stream
):
    wrapper = script(tmp_path / "full", f'trap "" XFSZ; ulimit -f 8; exec "{LLAMA_SERVER}" "$@"')
    with serve(tiny_gguf, program=wrapper, passed_on=ONE_SLOT) as server:
        request = ENDLESS | {"max_tokens": 100, "stream": stream}
        reply = server.ask("/completion", request, 200 if stream else 507)
        assert "TMPDIR" in (reply[-1] if stream else reply)["error"]["message"]
        assert server.ask("/completion", SHORT | {"ignore_eos": True})["tauloop"]["tokens"] == 4


@pytest.mark.skipif(
    BUILD.name != "release", reason="does not apply: a sanitizer needs terabytes of addresses"
)
def test_under_a_limit_on_memory_too_much_work_gets_503(tmp_path):
    limited = script(tmp_path / "limited", f'ulimit -v 1048576; exec "{TAULOOP}" "$@"')
    with stand_in.running() as upstream, in_front_of(upstream.url, command=[limited]) as server:
        for filler in ["a" * 6_000_000, [[]] * 1_900_000, [{}] * 1_000_000]:
            body = json.dumps(
                {"model": "m", "messages": [{"role": "user", "content": "?"}], "x": filler}
            ).encode()

            def status_of(_, body=body):
                with server.open("/v1/chat/completions", body) as response:
                    return response.status

            with ThreadPoolExecutor(16) as pool:
                assert set(pool.map(status_of, range(16))) <= {200, 503}
        connections = [server.connect() for _ in range(200)]
        for connection in connections:
            connection.request("GET", "/health")
        assert {connection.getresponse().status for connection in connections} == {200, 503}
        for connection in connections:
            connection.close()
        wait_until(lambda: psutil.Process(server.process.pid).num_threads() < 3)
        server.ask("/v1/chat/completions", body)


def test_the_cure_that_a_refusal_of_an_origin_names_works(tiny_gguf):
    origins = ["https://chat.example", "app://.", "tauri://localhost", "file://", "null"]
    flags = [word for origin in origins for word in ("--allow-origin", origin)]
    with serve(tiny_gguf, *flags, "--api-key", KEY, passed_on=ONE_SLOT) as server:
        for origin in origins:
            assert server.ask("/completion", SHORT, headers={"Origin": origin, "X-Api-Key": KEY})
    assert "--api-key" in refusal(tiny_gguf, *flags)


def test_failures_to_start_name_their_cause(tiny_gguf, tmp_path, server):
    assert "--llama-server PATH" in refusal(
        tiny_gguf, "--port", 0, program=None, env={"PATH": "/none"}
    )
    assert "missing.gguf" in refusal(tmp_path / "missing.gguf")
    assert "not a GGUF" in refusal(__file__)
    assert "in use" in refusal(tiny_gguf, "--port", server.port, status=1)
    assert "--no-such" in refusal(tiny_gguf, "--port", 0, "--", "--no-such", status=1)
    (cut := tmp_path / "cut.gguf").write_bytes(tiny_gguf.read_bytes()[:20000])
    assert "failed to load" in refusal(cut, "--port", 0, status=1)
