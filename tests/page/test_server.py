"""Whom `serve` answers, and what both verbs make of bad arguments. No browser is needed."""

import http.client
import json
import socket
import stat
import sys
import time
import zlib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from recordings import Script
from serving import serve

from harness import Machine
from harness.paths import REPORT, built


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path, gpu=None)
    Script().train().run_out().record(machine.recordings, status=1)
    return machine


def ask(server, path, *, query=None, host=None, method="GET"):
    query = urlsplit(server["url"]).query if query is None else query
    connection = http.client.HTTPConnection("127.0.0.1", server["port"], timeout=120)
    target = f"{path}{'&' if '?' in path else '?'}{query}"
    connection.request(method, target, headers={} if host is None else {"Host": host})
    response = connection.getresponse()
    return response.status, response.read()


def head_of(parcel):
    plain = zlib.decompress(parcel)
    start = next(i for i, byte in enumerate(plain) if byte < 128) + 1
    return json.JSONDecoder().raw_decode(plain[start:].decode(errors="replace"))[0]


def refusal(machine, *words):
    return machine.run([built(REPORT), *words], shim=False, status=1).stderr


def test_every_request_needs_the_token_and_a_loopback_name(machine):
    with serve(machine) as server, serve(machine) as other:
        good = urlsplit(server["url"]).query
        for path in ("/", "/data/job", "/favicon.ico"):
            for query in ("", "token=", good[:-1], good + "0", urlsplit(other["url"]).query):
                assert ask(server, path, query=query)[0] == 403, (path, query)
            for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org:80", ""):
                assert ask(server, path, host=host)[0] == 403, (path, host)
        # The near end of a tunnel may have any port.
        for host in ("localhost:9000", "127.0.0.1", "[::1]:7842"):
            assert ask(server, "/", host=host)[0] == 200


def test_it_serves_the_recording_and_nothing_else(machine):
    (machine.folder / "notes.txt").write_text("private")
    with serve(machine) as server:
        for path in ("/notes.txt", "/data/../notes.txt", "/data/", "/recordings/"):
            assert ask(server, path)[0] == 404, path
        assert ask(server, "/", method="DELETE")[0] == 405
        job = head_of(ask(server, "/data/job")[1])
        assert job["explanation"] == machine.report_json()
        assert head_of(ask(server, f"/data/job?after={job['revision']}")[1]) == {"revision": 1}

        detail = f"/data/detail?process={job['processes'][0]['key']}"
        assert "no such process" in head_of(ask(server, "/data/steps?process=x")[1])["unavailable"]
        assert "that GPU" in head_of(ask(server, f"{detail}&device=9")[1])["unavailable"]
        for window in ("from=9&to=3", f"from={2**64 - 1}", "from=-1&to=x"):
            head = head_of(ask(server, f"{detail}&device=0&{window}")[1])
            assert 0 <= head["from_ns"] <= head["to_ns"] <= head["last_ns"]


def test_it_listens_on_loopback_alone_and_shares_no_port(machine):
    with serve(machine) as server:
        port = server["port"]
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        listening = [s[1] for s in sockets if s[3] == "0A" and s[1].endswith(f":{port:04X}")]
        assert listening == [f"0100007F:{port:04X}"]
        assert f"-L {port}:127.0.0.1:{port} " in server["ssh"]
        assert socket.gethostname() in server["ssh"]
        assert "already in use" in refusal(machine, "serve", "--port", str(port))


def test_the_browser_gets_the_token_through_a_private_file(machine):
    seen = machine.folder / "seen"
    browser = machine.folder / "browser"
    script = "import os, sys\nopen('s', 'w').write(sys.argv[1])\nos.rename('s', 'seen')\n"
    browser.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{script}" "$@"\n')
    browser.chmod(0o700)
    with serve(machine, env={"BROWSER": "./browser"}) as server:
        deadline = time.monotonic() + 120
        while not seen.exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        file = Path(seen.read_text())
        assert server["url"].split("=")[1] not in str(file)
        assert server["url"] in file.read_text()
        assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700
    assert not file.parent.exists()


def test_bad_arguments_name_the_remedy_and_leave_no_file(machine):
    assert "65535" in refusal(machine, "serve", "--port", "65536")
    assert "html -o" in refusal(machine, "serve", "-o", "page.html")
    assert "explain --json" in refusal(machine, "html", "--json")
    for verb in (["html", "-o", "page.html"], ["serve", "--port", "0"]):
        assert "missing" in refusal(machine, *verb, "missing")
        assert "missing" in refusal(machine, *verb, "--baseline", "missing")
    assert not (machine.folder / "page.html").exists()


def test_a_baseline_is_read_with_every_rank_that_was_asked_for(machine):
    for name, scenario in (("old", "fragmentation"), ("new", "healthy")):
        machine.report("sample", name, "--scenario", scenario, "--steps", "2", "--ranks", "2")
    fullest = machine.report_json("diff", "old", "new")["a"]["rank"]
    ranks = ["--rank", str(fullest), "--rank", str(1 - fullest)]
    with serve(machine, "new", "--baseline", "old", *ranks) as server:
        assert head_of(ask(server, "/data/comparison")[1])["a"]["rank"] == fullest
