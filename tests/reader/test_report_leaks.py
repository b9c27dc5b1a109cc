"""Shapes of growth, and deaths on the host, in recordings with known contents."""

import random

import pytest
from recordings import BASE, Script

from harness import GIB, MIB, Machine

KEPT = 64 << 10


def loop(held, *, steps=True, layer=""):
    """Line 2 holds `held[i]` blocks after iteration i, and line 3 makes a temporary."""
    script, live, address = Script(), [], BASE + GIB
    for count in held:
        script.at("train.py", 3).do(f"{layer}alloc", BASE, 8 * MIB).at("train.py", 2)
        while len(live) < count:
            address += KEPT
            live.append(address)
            script.do(f"{layer}alloc", address, KEPT)
        while len(live) > count:
            script.do(f"{layer}free", live.pop(0))
        script.do(f"{layer}free", BASE)
        if steps:
            script.do("step")
    for address in live:
        script.do(f"{layer}free", address)
    return script


def noise(seed, count, width):
    chance = random.Random(seed)
    return [chance.randrange(width) for _ in range(count)]


LEAKS = {
    "steady": (list(range(1, 201)), 1),
    "noisy": ([i + extra for i, extra in enumerate(noise(1, 300, 10))], 1),
    "very noisy": ([i // 4 + extra for i, extra in enumerate(noise(2, 400, 11))], 1 / 4),
    "stepwise": ([10 * (i // 40) for i in range(250)], 1 / 4),
    "late": ([1] * 150 + list(range(2, 60)), 1),
    "saw on a slope": ([i % 20 + 8 * (i // 20) for i in range(400)], 8 / 20),
}
HEALTHY = {
    "flat": [5] * 100,
    "warm-up": [min(i, 160) for i in range(200)],
    "saw": [i % 30 for i in range(200)],
    "cache": [len(set(noise(3, i, 60))) for i in range(200)],
    **{f"noise {seed}": noise(seed, 30 * seed, 11) for seed in range(1, 6)},
}
CLOCKS = pytest.mark.parametrize(
    ("steps", "layer"),
    [(True, ""), (False, ""), (False, "driver_")],
    ids=["steps", "loop", "driver"],
)


@CLOCKS
@pytest.mark.parametrize("shape", LEAKS)
def test_leak_is_found_with_its_rate(machine, shape, steps, layer):
    held, blocks = LEAKS[shape]
    loop(held, steps=steps, layer=layer).record(machine.recordings)
    report = machine.report_json("leaks")
    assert report["status"] == "leak"
    (leak,) = report["devices"][0]["leaks"]
    assert leak["site"]["line"] == 2
    rate = leak["bytes_per_step" if steps else "bytes_per_iteration"]
    assert rate == pytest.approx(blocks * KEPT, rel=0.15)


@CLOCKS
@pytest.mark.parametrize("shape", HEALTHY)
def test_what_levels_off_is_no_leak(machine, shape, steps, layer):
    loop(HEALTHY[shape], steps=steps, layer=layer).record(machine.recordings)
    assert machine.report_json("leaks")["status"] == "none"


def test_forecast_counts_from_the_latest_peak(machine):
    loop(range(1, 201)).record(machine.recordings)
    forecast = machine.report_json("leaks")["devices"][0]["forecast"]
    assert forecast["full_at_step"] == (GIB - 8 * MIB) // KEPT + 1


@pytest.mark.parametrize(("frees", "status"), [(False, "leak"), (True, "none")])
def test_native_program_that_exits_without_freeing(machine, frees, status):
    script = Script().at("solver.cu", 9)
    addresses = [BASE + i * MIB for i in range(100)]
    for address in addresses:
        script.do("driver_alloc", address, MIB)
    for address in addresses if frees else []:
        script.do("driver_free", address)
    script.record(machine.recordings, start_ns=10**18)
    assert machine.report_json("leaks")["status"] == status


def test_failure_with_room_to_spare_is_unknown(machine):
    Script().train().at("train.py", 4).do("oom", 60 * MIB, 500 * MIB).record(
        machine.recordings, status=1
    )
    verdict = machine.report_json("explain")["verdict"]
    assert verdict["cause"] == "unknown"
    assert "should have been enough" in verdict["detail"]


def test_failure_with_most_of_the_gpu_unaccounted_for_is_unknown(machine):
    script = Script().at("train.py", 1).segment(BASE, 100 * MIB).do("alloc", BASE, 100 * MIB)
    script.run_out().record(machine.recordings, status=1)
    verdict = machine.report_json("explain")["verdict"]
    assert verdict["cause"] == "unknown"
    assert "unaccounted for" in verdict["detail"]
    assert "NVML" in verdict["advice"]


def test_short_run_is_not_called_free_of_leaks(machine):
    loop([1, 2]).record(machine.recordings)
    assert machine.report_json("leaks")["status"] == "not_measured"


@pytest.mark.parametrize(
    ("used", "kills", "status", "cause"),
    [
        (4 * GIB - MIB, 0, None, "host_memory"),
        (3 * GIB, 1, 1, "host_memory"),
        (GIB, 0, None, "unknown"),
        (4 * GIB - MIB, 0, 0, "none"),
    ],
)
def test_death_at_the_cgroups_limit(machine, used, kills, status, cause):
    script = loop([1] * 10).do("cgroup", GIB, 4 * GIB, 0).do("cgroup", used, 4 * GIB, kills)
    script.record(machine.recordings, status=status)
    assert machine.report_json("explain")["verdict"]["cause"] == cause


@pytest.mark.long
@pytest.mark.parametrize("scenario", ["leak", "healthy"])
def test_trimming_changes_no_verdict(tmp_path, scenario):
    reports = []
    for budget in ("16M", "1G"):
        (tmp_path / budget).mkdir()
        machine = Machine(tmp_path / budget, gpu=None)
        machine.report("sample", "--scenario", scenario, "--steps", "6000", "--max-size", budget)
        reports.append(
            (
                machine.report_json("leaks"),
                machine.report_json("explain")["verdict"],
                machine.report_json("top", "--by", "category", "--at", "peak")["devices"][0][
                    "groups"
                ],
            )
        )
    (trimmed, its_verdict, its_categories), (whole, verdict, categories) = reports
    assert trimmed["trimmed"]
    assert its_verdict["cause"] == verdict["cause"] == ("leak" if scenario == "leak" else "none")
    assert its_verdict["site"] == verdict["site"]
    assert [(each["name"], each["bytes"]) for each in its_categories] == [
        (each["name"], each["bytes"]) for each in categories
    ]
    for ours, truth in zip(trimmed["devices"], whole["devices"], strict=True):
        assert ours["bytes_per_step"] == pytest.approx(truth["bytes_per_step"], rel=0.02)


@pytest.mark.parametrize(("growth", "status"), [(20, "leak"), (0, "not_measured")])
def test_polled_totals_show_a_rising_floor(machine, growth, status):
    log = machine.folder / "gpu.csv"
    rows = [
        f"2026/01/05 10:{i:02}:00.000, 0, {4000 + growth * i + 900 * extra} MiB, 16000 MiB\n"
        for i, extra in enumerate([0, 2, 1] * 20)
    ]
    log.write_text("timestamp, index, memory.used [MiB], memory.total [MiB]\n" + "".join(rows))
    report = machine.report_json("leaks", log)
    assert report["status"] == status
    for device in report["devices"]:
        assert device["bytes_per_hour"] == pytest.approx(60 * growth * MIB, rel=0.05)
