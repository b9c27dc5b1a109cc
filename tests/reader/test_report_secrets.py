"""Secrets stay out of all that the reader shows and bundles, and other words stay in."""

import base64
import json
import re
import tarfile
import zlib

import pytest
from bundles import members, repack, unzstd
from recordings import BASE, Script

from harness import MIB

TOKEN = "hf_AbCdEfGhIjKlMnOpQrStUvWxYz01234567"
DRAWN = "q8Zr2LmX9vKd4TbW7nYc1HsP"
HEX = "3f9a1c07be52d48e60a7f1b39c5d2e84a6b0c7d1"

# In these, each secret has "hush" in it or is one of the above.
COMMANDS = {
    "--api-keys hush1 hush2 --lr 3": "--api-keys '***' '***' --lr 3",
    "--hf_token_read hush": "--hf_token_read '***'",
    "--auth-user me:hush": "--auth-user '***'",
    "--wandb-login hush": "--wandb-login '***'",
    "--user me:hush -u you:hush": "--user 'me:***' -u 'you:***'",
    "--slack-webhook-url https://h/hush": "--slack-webhook-url '***'",
    "https://hooks.slack.com/services/T0/B0/hush": "'https://hooks.slack.com/***'",
    "--to=https://discord.com/api/webhooks/1/hush": "'--to=https://discord.com/***'",
    "https://api.telegram.org/bot1:hush/send": "'https://api.telegram.org/***'",
    f"https://example.org:8/ping/{DRAWN}": "'https://example.org:8/***'",
    "+db.clientSecrets=[hush,hush]": "'+db.clientSecrets=***'",
    "PGPASSWORD=hush --secret-access-key-2 hush": "'PGPASSWORD=***' --secret-access-key-2 '***'",
    f"run-{TOKEN} {DRAWN}": "'run-***' '***'",
    """'{"api_keys": ["hush", "hush"], "n": 1}'""": """'{"api_keys": [***], "n": 1}'""",
    "-c 'a --api-keys hush hush -v'": "-c 'a --api-keys *** -v'",
    f"-c 'wandb login {HEX} && curl -u me:hush h'": "-c 'wandb login *** && curl -u me:*** h'",
    "-H 'Authorization: token hush'": "-H 'Authorization: ***'",
    r"-c 'f(api_keys='\''hush'\'')'": r"-c 'f(api_keys='\''***'\'')'",
    r"-c $'x\x0aauth_user=hush y'": r"-c $'x\x0aauth_user=*** y'",
    "--api-keys 'hush and cut ...": "--api-keys '***' ...",
}
HARMLESS_COMMANDS = [
    "--max-tokens 512 --max_new_tokens=9 --tokens 4 --tokenizer t5 tokenizer=tok",
    "--token-budget 9 --token_dropout 0.1 --eos-token '</s>' --image_token_index 3",
    "--key-file k --api-key-file k --label-key y --keys a b --key_dim 64 --monkey see",
    "--auth-type none --author me --login-node n1 --no-auth data --num-passes 2 --bypass x",
    f"--revision {HEX} --user 1000:1000 hf_Llama-3.1-8B-Instruct-AWQ hf_BertForMaskedLanguage",
    f"https://huggingface.co/a/b/resolve/{HEX}/x.bin Qwen2VLForConditionalGeneration",
    "-u train.py --token '***' train.py 'it'\\''s' ''",
]

LINES = {
    f'm = load("llama", token="{TOKEN}").cuda()': 'm = load("llama", token="***").cuda()',
    "f(password='hush', device='cuda')": "f(password='***', device='cuda')",
    'api_key: str = "hush"; x = "kept"': 'api_key: str = "***"; x = "kept"',
    'os.environ["HF_TOKEN"] = "hush"': 'os.environ["HF_TOKEN"] = "***"',
    'f(os.getenv("HF_TOKEN", "hush"), "a")': 'f(os.getenv("HF_TOKEN", "***"), "a")',
    'f(token=os.environ.get("T", "hush"))': 'f(token=os.environ.get("T", "***"))',
    'f({"secret": b"hush", "n": "1"})': 'f({"secret": b"***", "n": "1"})',
    'f(auth=("me", "hush"), api_keys=["hush", "hush"])': (
        'f(auth=("***", "***"), api_keys=["***", "***"])'
    ),
    'wandb.login(key="hush")': 'wandb.login(key="***")',
    'run(["a", "--api-keys", "hush", "hush"])': 'run(["a", "--api-keys", "***", "***"])',
    'f("pg://me:hush@db/x", "Bearer hush")': 'f("pg://***@db/x", "Bearer ***")',
    'post("https://hooks.slack.com/services/hush")': 'post("https://hooks.slack.com/***")',
    f'f("{DRAWN}", key="{HEX}")': 'f("***", key="***")',
    f"x = f()  # password: hush {TOKEN}": "x = f()  # password: *** ***",
    'f(token="hush" + """hush': 'f(token="***" + """***',
}
HARMLESS_LINES = [
    "out = model.generate(ids, max_tokens=512, tokenizer=tok, token=token)",
    'token = logits.argmax(-1).to("cuda"); key = self.key(x).to(dtype="bfloat16")',
    'rows = sorted(rows, key=lambda r: r["key"]) + load(key="text", pad_token="[PAD]")',
    'f(token=os.environ["HF_TOKEN"], headers={"x": f"Bearer {token}"})',
    f'f("Qwen2VLForConditionalGeneration", revision="{HEX}")  # first pass: forward',
    'x = batch["token"].to("cuda") if mode == "train" else batch["key"]',
]
HARMLESS_NAMES = [
    "decode token=17",
    "pass: forward",
    "decode token: done",
    "attn.key:output",
    "token:output[0]",
]
HARMLESS_NAMES += ["at::Token::get", "key=layer1", "_ZN2at6native4cuda3fooILi4ELi2EEEvT0_"]


def commands_shown(machine, commands):
    """The recorder stores each as it is, as did a shim that knew fewer rules."""
    for rank, command in enumerate(commands):
        Script(rank=rank, command=f"python {command}").train().record(machine.recordings)
    (job,) = machine.report_json("info")["jobs"]
    return [process["command"].removeprefix("python ") for process in job["processes"]]


def test_a_recorded_command_is_masked_when_it_is_read(machine):
    assert commands_shown(machine, COMMANDS) == list(COMMANDS.values())
    assert "hush" not in machine.report("info", "--json") + machine.report("info", "--rank=0")


def test_ordinary_arguments_are_kept(machine):
    assert commands_shown(machine, HARMLESS_COMMANDS) == HARMLESS_COMMANDS


def page_data(page):
    """All that a page has packed into it."""
    parcels = [base64.b64decode(text) for text in re.findall(r">\s*([\w+/=]{40,})\s*<", page)]
    assert parcels
    return b"".join(zlib.decompress(parcel, zlib.MAX_WBITS | 32) for parcel in parcels)


def lines_quoted(machine, lines):
    source = machine.folder / "train.py"
    source.write_text("".join(f"    {line}\n" for line in lines))
    script = Script().segment(BASE, 100 * MIB)
    for index in range(len(lines)):
        script.at(source, index + 1).do("alloc", BASE + index * MIB, MIB)
    script.record(machine.recordings)
    return page_data(machine.report("html"))


def test_a_quoted_line_is_masked(machine):
    data = lines_quoted(machine, LINES)
    assert [line for line in LINES.values() if json.dumps(line).encode() not in data] == []
    assert b"hush" not in data


def test_ordinary_lines_are_quoted_as_they_are(machine):
    data = lines_quoted(machine, HARMLESS_LINES)
    assert [line for line in HARMLESS_LINES if json.dumps(line).encode() not in data] == []


def test_ordinary_names_are_kept(machine):
    script = Script().train()
    for name in HARMLESS_NAMES:
        script.do("mark", name)
    script.record(machine.recordings)
    assert [mark["text"] for mark in machine.report_json("steps")["marks"]] == HARMLESS_NAMES


@pytest.mark.parametrize("status", [1, None], ids=["sealed", "live"])
def test_no_view_and_no_bundle_has_a_secret(machine, status):
    source = machine.folder / "train.py"
    source.write_text('x = load(password="hush")\n' * 4)
    script = Script(job="job", command="python t.py --api-keys hush hush")
    script.do("phase", "fetch s3://me:hush@bucket").train(source).do("mark", "api_key=hush")
    script.do("label", BASE, f"w {TOKEN}", "[1]", "float32").run_out(source)
    script.record(machine.recordings, status=status)

    views = ["explain", "top", "top --by tensor", "top --by phase", "history", "steps", "info"]
    views += ["explain --full"]
    shown = {words: machine.report(*words.split()).encode() for words in views}
    shown |= {
        f"{words} --json": json.dumps(machine.report_json(*words.split())).encode()
        for words in views
    }
    shown["html"] = page_data(machine.report("html"))
    for name in ("torch-snapshot", "perfetto", "svg", "csv", "jsonl", "stormlog"):
        machine.report("export", "-f", name, "-o", "exported")
        shown[name] = (machine.folder / "exported").read_bytes()
    for option in ("--quiet", "--redact"):
        machine.report("diagnose", option, "-o", "b", status=2)
        shown[option] = b"".join(map(unzstd, members(machine.folder / "b").values()))
        machine.report("verify", "b")
        assert machine.report("history", "b").endswith(machine.report("history").split("\n", 1)[1])
    assert [view for view, text in shown.items() if b"hush" in text or TOKEN.encode() in text] == []
    assert b'load(password="***")' in shown["explain"]
    assert b"api_key=***" in shown["history"]


def test_another_tools_command_is_masked_when_read_and_when_bundled(machine):
    folder = machine.folder / "stormlog"
    folder.mkdir()
    command = 'gpumemprof diagnose --api-keys hush hush --set {"token": "hush"} key=hush'
    session = {"pid": 9, "ended_at_ns": 1_750_000_005 * 10**9, "source": "gpumemprof diagnose"}
    files = {
        "manifest": {"command_line": command, "risk_detected": 0, "files": [], "session": session},
        "environment": {"variables": {"HF_TOKEN": "hush", "HOME": "/h"}},
        "telemetry_timeline": {"timestamps": [1.75e9], "allocated": [1e9], "reserved": [1e9]},
        "diagnostic_summary": {"backend": "cuda", "allocated_bytes": 5, "peak_bytes": 10**9},
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    machine.report("diagnose", folder, "-o", "b")
    bundled = members(machine.folder / "b")
    assert b"hush" not in b"".join(bundled.values())
    environment = json.loads(bundled["recording/input-0/environment.json"])
    assert environment == {"variables": {"HF_TOKEN": "***", "HOME": "/h"}}
    for path in (folder, "b"):
        (process,) = machine.report_json("info", path)["jobs"][0]["processes"]
        assert process["command"] == command.replace("hush hush", "***").replace("hush", "***")


def test_nothing_made_from_a_redacted_bundle_reads_the_disk(machine):
    packages = machine.folder / "site-packages"
    (packages / "saruman-1.0.dist-info").mkdir(parents=True)
    source = packages / "train.py"
    source.write_text("load('/data/saruman')\n" * 4)
    Script().train(source).run_out(source).record(machine.recordings, status=1)
    # --redact could change the paths. This one only says in its manifest that it is redacted.
    machine.report("diagnose", "-o", "plain", status=2)
    files = members(machine.folder / "plain")
    manifest = json.loads(files["manifest.json"]) | {"redacted": True}
    files["manifest.json"] = json.dumps(manifest).encode()
    repack(machine.folder / "redacted", files)
    with tarfile.open(machine.folder / "redacted") as archive:
        archive.extractall(machine.folder, filter="data")
    machine.report("diagnose", "redacted", "-o", "again", status=2)
    with tarfile.open(machine.folder / "again") as archive:
        archive.extractall(machine.folder / "moved", filter="data")
    (moved,) = (machine.folder / "moved").rglob("process-0")
    moved.rename(machine.folder / "alone")

    def reads_disk(path):
        machine.report("diagnose", path, "-o", "made", status=2)
        made = members(machine.folder / "made")
        shown = [machine.report(path).encode(), page_data(machine.report("html", path))]
        return [b"saruman" in text for text in (*shown, made["summary.txt"], made["manifest.json"])]

    assert all(reads_disk("plain"))
    for path in ("redacted", "vramshim-x", "again", "alone"):
        assert not any(reads_disk(path)), path
