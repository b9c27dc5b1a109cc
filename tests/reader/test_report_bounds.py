"""Input with very many names, or very long ones, takes bounded memory."""

import gzip
import json
import uuid
from random import Random

import pytest
from recordings import BASE, Script

from harness import MIB
from harness.paths import REPORT, built

KEPT = 100_000


def within(machine, mebibytes, *words, status=0):
    """Runs the reader with that much room for its data."""
    command = ["sh", "-c", f'ulimit -d {mebibytes << 10} && exec "$@"', "sh", built(REPORT), *words]
    return machine.run(command, shim=False, status=status)


def span(name, start, category="user_annotation"):
    return {"ph": "X", "cat": category, "name": name, "pid": 7, "tid": 7, "ts": start, "dur": 2}


def change(at, address, size=512):
    arguments = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": size}
    return {"ph": "i", "name": "[memory]", "pid": 7, "tid": 7, "ts": at, "args": arguments}


def save_trace(machine, events, name="trace.json"):
    (machine.folder / name).write_text(json.dumps({"traceEvents": events}))
    return name


def phases_held(machine, names):
    """Each range is entered once, and the last three allocate."""
    events = [span(name, 3 * index) for index, name in enumerate(names)]
    events += [change(3 * (len(names) - n) + 1, 4096 * n) for n in (1, 2, 3)]
    report = machine.report_json("history", save_trace(machine, events), "--kind=alloc")
    return [event["scopes"][0] for event in report["events"]]


@pytest.mark.parametrize("sort", ["request #", "#-#-#-#-#"])
def test_a_flood_of_names_is_merged_and_leaves_room_for_others(machine, sort):
    random = Random(1)
    flood = [
        f"request {n}" if "request" in sort else str(uuid.UUID(int=random.getrandbits(128)))
        for n in range(KEPT + 2000)
    ]
    held = phases_held(machine, [*flood, flood[5], "validation 1"])
    assert held == [f"{sort} (merged)", flood[5], "validation 1"]


def test_names_with_nothing_in_common_are_bounded_too(machine):
    random = Random(1)
    flood = ["".join(random.choices("ghijklmnop", k=12)) for _ in range(160_000)]
    assert phases_held(machine, flood) == ["other names (merged)"] * 3


def test_a_long_name_is_cut(machine):
    assert phases_held(machine, ["a", "b", "c" * MIB]) == ["a", "b", "c" * 4096]


@pytest.mark.parametrize("filler", [b"x", b'\\"', b"\\\\"])
def test_a_huge_string_in_a_trace_is_refused_before_it_is_held(machine, filler):
    piece = gzip.compress(filler * (MIB // len(filler)))
    start = b'{"traceEvents": [{"name": "'
    path = machine.folder / "trace.json.gz"
    path.write_bytes(gzip.compress(start) + piece * 600 + gzip.compress(b'"}]}'))
    complaint = within(machine, 128, path, status=1).stderr
    assert f"at byte {len(start)}, a string or other value" in complaint
    assert "limit of 16 MiB" in complaint


def test_a_trace_that_memory_cannot_hold_is_not_called_invalid(machine):
    path = save_trace(machine, [change(1, 4096), *[span("x" * MIB, 0)] * 30])
    assert "not enough host memory" in within(machine, 128, path, status=1).stderr


def test_diff_pairs_thousands_of_files_of_one_name(machine):
    count = 8000
    for job, root in (("old", "/a"), ("new", "/b/c")):
        script = Script().segment(BASE, 100 * MIB)
        for n in range(count):
            size = 1024 if (job, n) == ("new", 77) else 512
            script.at(f"{root}/model{n}/layer.py", 1).do("alloc", BASE + n * 1024, size)
        script.record(machine.folder / job)
    sites = json.loads(within(machine, 256, "diff", "old", "new", "--json").stdout)["sites"]
    changed = [site for site in sites if site["change_bytes"] != 0]
    assert [site["change_bytes"] for site in changed] == [512]
    assert "/model77/" in json.dumps(changed)
