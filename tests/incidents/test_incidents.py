"""Ordinary scripts that go wrong, and their fixed twins, on real PyTorch."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from incident_runs import SCRIPTS, Run, blamed_line, record

from harness import MIB, Machine, SimulatedGpu, environment

pytestmark = [pytest.mark.framework, pytest.mark.simulator]


@dataclass(frozen=True)
class Expected:
    cause: str
    also: str | None = None  # The kind of another finding above info.
    site: str | None = "own"  # The script whose marked line is the verdict's site.


INCIDENTS = {
    "leak_outputs": Expected("leak"),
    "leak_hook": Expected("leak"),
    "leak_stepwise": Expected("leak"),
    "leak_serving": Expected("leak"),
    "leak_in_backward": Expected("leak"),
    "graph_total": Expected("leak", "graph_kept"),
    "graph_hidden_state": Expected("leak", "graph_kept"),
    "evaluation_with_gradients": Expected("leak", "gradients_in_evaluation"),
    "evaluation_whole_set": Expected("spike", "gradients_in_evaluation"),
    "concatenation": Expected("leak", "growing_concatenation"),
    "concatenation_bank": Expected("leak", "growing_concatenation"),
    "cycle_records": Expected("none", "reference_cycle", site=None),
    "cycle_closure": Expected("leak", "reference_cycle"),
    "capacity_batch": Expected("capacity"),
    "capacity_weights": Expected("capacity"),
    "capacity_layer_loop": Expected("capacity"),
    "optimizer_first_step": Expected("capacity", "optimizer_state"),
    "optimizer_second_forward": Expected("capacity", "optimizer_state"),
    "resumed": Expected("capacity", "resumed_state", site=None),
    "retry_in_handler": Expected("capacity", "held_by_exception", site=None),
    "retry_keeps_errors": Expected("capacity", "held_by_exception", site=None),
    "spike_long_sample": Expected("spike"),
    "spike_logits": Expected("spike"),
    "spike_beside_small_leak": Expected("spike", "leak"),
    "oversized_broadcast": Expected("oversized_request"),
    "oversized_caught": Expected("oversized_request"),
    "fragmentation_pinned": Expected("fragmentation"),
    "fragmentation_pages": Expected("fragmentation"),
    "fraction_training": Expected("memory_fraction", site=None),
    "fraction_buffers": Expected("memory_fraction", site=None),
    "graph_capture": Expected("private_pool"),
    "graph_pools": Expected("private_pool"),
    "delayed_library": Expected("delayed_free"),
    "starved_library": Expected("cache_starvation", site="library"),
    "starved_after_loading": Expected("cache_starvation", site="library"),
    "outside_steady": Expected("outside_allocator", site="library"),
    "outside_drift": Expected("outside_allocator", "outside_drift", site="library"),
    "neighbour_first": Expected("other_process", site=None),
    "neighbour_arrives": Expected("other_process", site=None),
    "retries": Expected("none", "allocator_retries", site=None),
}
HEALTHY = sorted(path.stem for path in SCRIPTS.glob("healthy_*.py"))
# A retry still follows a first failure in these twins.
STILL_FAIL_ONCE = {"retry_in_handler", "retry_keeps_errors"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("incidents"), SimulatedGpu(), environment())
    chosen = [(name, fixed) for name in INCIDENTS for fixed in (False, True)]
    found = {
        (name, fixed): Run(
            machine,
            SCRIPTS / f"{name}.py",
            fixed,
            {"GPUSIM_EVENT_POLLS": "1000"} if name.startswith("delayed") else {},
        )
        for name, fixed in chosen + [(name, False) for name in HEALTHY]
    }
    record(machine, found.values())
    return lambda name, fixed=False: found[name, fixed]


def alarms(run):
    return {each["kind"] for each in run.explained["findings"] if each["severity"] != "info"}


def test_every_script_is_run():
    assert {path.stem for path in SCRIPTS.glob("*.py")} == {
        *INCIDENTS,
        *HEALTHY,
        "library",
        "workspaces",
    }


@pytest.mark.parametrize("name", INCIDENTS)
def test_incident(runs, name):
    expected, run = INCIDENTS[name], runs(name)
    verdict = run.explained["verdict"]
    assert verdict["cause"] == expected.cause, run.text("explain") + run.stderr
    if expected.also:
        assert expected.also in alarms(run)
    if expected.site:
        file, line = blamed_line(name if expected.site == "own" else expected.site)
        assert (verdict["site"]["file"], verdict["site"]["line"]) == (file, line)
        top = "\n".join(run.text("explain").splitlines()[:10])
        assert f".py:{line}" in top
        assert Path(file).read_text().splitlines()[line - 1].strip()[:50] in top


@pytest.mark.parametrize("name", INCIDENTS)
def test_fixed_twin_is_quiet(runs, name):
    run = runs(name, fixed=True)
    assert "Traceback" not in run.stderr
    if name in STILL_FAIL_ONCE:
        assert [oom["caught"] for oom in run.explained["processes"][0]["ooms"]] == [True]
        assert INCIDENTS[name].also not in alarms(run)
    else:
        assert alarms(run) == set()


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_run_is_quiet(runs, name):
    run = runs(name)
    assert "Traceback" not in run.stderr
    assert (run.explained["verdict"]["cause"], alarms(run)) == ("none", set())
    assert run.json("leaks")["status"] == "none"


@pytest.mark.parametrize(
    ("name", "clock", "rate"),
    [
        ("leak_outputs", "step", 16 * MIB),
        ("leak_stepwise", "step", round(4 * MIB / 12)),
        ("leak_serving", "iteration", MIB),
        ("concatenation_bank", "step", 2 * MIB),
        ("outside_drift", "step", 20 * MIB),
    ],
)
def test_rate_of_leak(runs, name, clock, rate):
    (device,) = runs(name).json("leaks")["devices"]
    assert device["leaks"][0][f"bytes_per_{clock}"] == pytest.approx(rate, rel=0.03)


def test_forecast_is_when_a_longer_run_fails(tmp_path):
    machine = Machine(tmp_path, SimulatedGpu(), environment())
    short = tmp_path / "short.py"
    short.write_text((SCRIPTS / "leak_outputs.py").read_text().replace("range(80)", "range(15)"))
    cut, whole = Run(machine, short), Run(machine, SCRIPTS / "leak_outputs.py")
    record(machine, [cut, whole])
    (device,) = cut.json("leaks")["devices"]
    failed_in = whole.explained["processes"][0]["steps"] + 1
    # It leaves out fragmentation, so it errs late, by a little more or less from run to run.
    assert failed_in - 2 <= device["forecast"]["full_at_step"] <= failed_in + 5


@pytest.mark.long
def test_workspaces_of_a_release_that_keeps_them(tmp_path):
    machine = Machine(tmp_path, SimulatedGpu(), environment("torch-2.8.0"))
    many, one = (Run(machine, SCRIPTS / "workspaces.py", fixed) for fixed in (False, True))
    record(machine, [many, one])
    (found,) = (each for each in many.explained["findings"] if each["kind"] == "cublas_workspaces")
    assert (found["evidence"]["streams"], found["site"]["line"]) == (
        12,
        blamed_line("workspaces")[1],
    )
    assert one.explained["findings"] == []
