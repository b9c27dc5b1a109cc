"""The real clients of Anthropic and Weights & Biases. Only a mock on loopback is in their reach."""

import json
import os
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest

from harness import Machine, SimulatedGpu, finish

JOBS = Path(__file__).parent / "jobs"
ANSWER = "It is a leak.\x1b[2J"

pytestmark = pytest.mark.framework


class Mock(BaseHTTPRequestHandler):
    """Answers as the Messages API does. The model that is asked for can choose a fault."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(body) if self.path == "/v1/messages" else {}
        key = self.headers["x-api-key"] or self.headers.get("Authorization", "").removeprefix(
            "Bearer "
        )
        self.server.requests.append({"path": self.path, "key": key, **request})
        model = request.get("model")
        status = {"unknown": 404, "refused": 401, "bad": 400, None: 400}.get(model, 200)
        if model == "busy" and len(self.server.requests) == 1:
            status = 529
        answer = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [] if model == "silent" else [{"type": "text", "text": ANSWER}],
            "stop_reason": "max_tokens" if model == "wordy" else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        if status != 200:
            answer = {"type": "error", "error": {"type": "api_error", "message": "the mock's no"}}
        text = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_CONNECT = do_PUT = do_POST

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mock():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def user(tmp_path, extras, package_env, mock, monkeypatch):
    """A machine on which every address that the clients know, and the proxy, is the mock."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "WANDB_", "OTEL_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    addresses = ("ANTHROPIC_BASE_URL", "WANDB_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY")
    for name, value in {
        **package_env,
        **dict.fromkeys(addresses, mock.url),
        "NO_PROXY": "127.0.0.1",
        "HOME": str(tmp_path),
        "ANTHROPIC_API_KEY": "made-up-key",
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_X_DISABLE_STATS": "true",
        "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": mock.url,
    }.items():
        monkeypatch.setenv(name, value)
    return User(Machine(tmp_path, SimulatedGpu(real_runtime=True), extras), package_env)


class User:
    def __init__(self, machine, env):
        self.machine, self.env = machine, env

    def python(self, *arguments, typing="", status=0, shim=False, **env):
        command = [self.machine.environment.python, *arguments]
        process = self.machine.start(command, shim=shim, env=self.env | env)
        process.stdin.write(typing)
        return finish(process, status)

    def command(self, *arguments, **options):
        return self.python("-m", "vramshim", *arguments, **options)


def test_what_is_shown_is_redacted_and_is_what_is_sent(user, mock):
    secret = user.machine.folder / "job.py"
    secret.write_text((JOBS / "without_torch.py").read_text())
    user.python(secret, shim=True)
    assert "job.py" in user.machine.report()
    host = user.machine.report_json()["processes"][0]["host"]

    options = ["--redact-word", "job.py", "--question", "Why?"]
    shown = user.command("ask", "--dry-run", *options, ANTHROPIC_API_KEY="").stdout
    assert not mock.requests
    assert "job.py" not in shown and str(user.machine.folder) not in shown
    assert not re.search(rf"\b{re.escape(host)}\b", shown)

    result = user.command("ask", "--confirm", *options, typing="y\n")
    (request,) = mock.requests
    (message,) = request["messages"]
    assert f"{request['system']}\n\n{message['content']}\n" == shown
    assert result.stderr.startswith(shown) and f"{request['model']} at 127.0.0.1?" in result.stderr
    assert (request["key"], message["content"][-4:]) == ("made-up-key", "Why?")
    measured, opinion = result.stdout.split("\n\n", 1)
    assert measured.startswith("Measured: ")
    assert opinion.startswith(f"Second opinion from {request['model']}, a language model.")
    assert "not measured" in opinion and opinion.endswith("It is a leak.\\x1b[2J\n")


def test_a_second_opinion_from_python(user, mock, leaky):
    facts = user.python(JOBS / "asking.py", leaky).json()
    first, *others = mock.requests
    assert first["model"] in facts["listed"] and first["model"].startswith("claude-sonnet-")
    assert facts["summary"] in first["messages"][0]["content"]
    assert "train.py:88" in facts["summary"]
    assert facts["opinion"] == [first["model"], ANSWER, True]
    assert facts["findings_unchanged"]
    assert facts["wordy"].endswith("[The answer was cut off.]")
    assert facts["unknown"] == "the model 'unknown' was not found: name another"
    assert facts["refused"] == "the key in ANTHROPIC_API_KEY was refused"
    assert "the mock's no" in facts["bad"] and "gave no answer" in facts["silent"]
    assert "needs a key in ANTHROPIC_API_KEY" in facts["no_key"]
    assert [each["model"] for each in others] == [
        *("wordy", "unknown", "refused", "bad", "silent", "chosen")
    ]
    assert facts["unconfirmed"] == 1
    assert facts["json"]["second_opinion"]["model"] == "chosen"
    assert facts["json"]["verdict"]["cause"] == "leak"


@pytest.mark.parametrize("dropped", ["connection", "handshake"])
def test_a_firewall_that_drops_packets_is_soon_named(user, leaky, dropped):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as wall, socket.socket() as filler:
        if dropped == "connection":
            filler.connect(wall.getsockname())  # The kernel ignores whoever finds the queue full.
        url = f"https://127.0.0.1:{wall.getsockname()[1]}"
        command = [user.machine.environment.python, "-m", "vramshim", "ask", leaky]
        process = user.machine.start(
            command, shim=False, env=user.env | {"ANTHROPIC_BASE_URL": url}
        )
        try:
            process.wait(timeout=120)
        finally:
            process.kill()
        assert "127.0.0.1 could not be reached" in finish(process, 1).stderr


def test_a_busy_service_is_asked_again(user, mock, leaky):
    assert "It is a leak." in user.command("ask", leaky, "--model", "busy").stdout
    assert len(mock.requests) == 2


def test_the_default_model_is_the_newest_that_the_client_lists(vramshim, monkeypatch):

    names = Literal[
        "claude-opus-11", "claude-sonnet-9-20990101", "claude-sonnet-9-10", "claude-sonnet-9-2"
    ]
    client = SimpleNamespace(types=SimpleNamespace(Model=names | str))
    monkeypatch.setattr(vramshim._second_opinion, "import_extra", lambda name: client)
    assert vramshim._second_opinion.default_model() == "claude-sonnet-9-10"


def media(run, key):
    (file,) = [path for path in (run / "files" / "media").rglob(f"{key}*") if path.is_file()]
    return file.read_text()


def test_a_run_gets_the_summary_timeline_and_page(user, mock, leaky):
    facts = user.python(JOBS / "logging_to_wandb.py", leaky).json()
    assert not mock.requests
    explained = user.machine.report_json(leaky)
    peak = max(p["devices"][0]["peak_allocated_bytes"] for p in explained["processes"])
    assert "wandb.init()" in facts["no_run"]
    assert facts["steps"] == [1, 1], "the job's own steps should not be shifted"
    summary = facts["summary"]
    assert (summary["vramshim/cause"], summary["vramshim/peak_allocated_bytes"]) == ("leak", peak)

    run = Path(facts["folder"]).parent
    assert user.machine.report("html", leaky).strip() in media(run, "report")
    timeline = json.loads(media(run, "timeline"))
    column = timeline["columns"].index("allocated_max_bytes")
    assert max(row[column] or 0 for row in timeline["data"]) == peak
    findings = json.loads(media(run, "findings"))
    assert findings["data"][0][findings["columns"].index("site.line")] == 88
    assert "rank 1, GPU" in media(run, "memory")

    (second,) = set((user.machine.folder / "wandb").glob("offline-run-*")) - {run}
    assert second.name.endswith("-died"), "the command line should add to the run that it names"
    assert "<html" in media(second, "report")
    (log,) = second.glob("*.wandb")
    assert b"vramshim/peak_allocated_bytes" in log.read_bytes()
