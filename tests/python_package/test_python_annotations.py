"""phase, step, mark and profile with no framework, on the oldest Python that is supported."""

from pathlib import Path

import pytest

from harness import MIB, Machine, SimulatedGpu, environment

JOB = Path(__file__).parent / "jobs" / "without_torch.py"


def run(folder, env, **options):
    machine = Machine(folder, SimulatedGpu(), environment("python-3.9"))
    return machine, machine.python(JOB, env=env, **options).json()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, package_env):
    # The reader is to be found beside the shim.
    return run(tmp_path_factory.mktemp("annotated"), {"PYTHONPATH": package_env["PYTHONPATH"]})


def assert_behaves_as_undecorated(facts):
    assert facts["kinds"] == [True, True, True]
    assert (facts["sent"], facts["returned"], facts["awaited"]) == ("hello", "returned", "awaited")
    assert facts["streamed"] == 2
    assert not facts["generator_keeps"] and not facts["stream_keeps"]
    assert facts["wrapped"][0] == "Its own words."
    assert facts["imported"] == []


def test_a_phase_covers_only_the_time_in_which_its_code_runs(recorded):
    machine, facts = recorded
    events = machine.report_json("history", "--kind", "driver_alloc")["events"]
    phases = {e["size_bytes"]: e.get("scopes", []) for e in events if e["size_bytes"] < MIB}
    assert phases == {
        1: ["outer", "function"],
        2: ["outer"],
        3: [],
        4: [],
        11: ["generator"],
        12: ["generator"],
        13: [],
        21: ["coroutine"],
        22: [],
        31: ["stream"],
        32: [],
        33: ["stream"],
    }
    assert_behaves_as_undecorated(facts)


def test_steps_values_and_marks_are_recorded(recorded):
    machine, facts = recorded
    assert facts["own_steps"][:2] == [{"loss": 0.25, "epoch": 1}, {}]
    assert machine.report_json()["processes"][0]["steps"] == 2
    assert machine.report_json("steps")["marks"][0]["text"] == r"saved \0 \udcff é"
    assert sum("left out text" in warning for warning in facts["warnings"]) == 1


def test_without_a_framework_a_profile_counts_the_drivers_memory(recorded):
    _, facts = recorded
    peak, start, growth = facts["profile"]
    assert start > 0
    assert (peak - start, growth) == (10 * MIB, 2 * MIB)
    assert "10.00 MiB above the start" in facts["printed"]
    assert "without_torch.py" in facts["printed"]
    assert "no GPU had been used" in facts["too_early"]


@pytest.mark.parametrize(
    ("shim", "env", "reason"),
    [(False, {}, "is not loaded"), (True, {"VRAMSHIM_DISABLE": "1"}, "VRAMSHIM_DISABLE")],
)
def test_without_the_shim_nothing_happens_and_a_profile_says_why(
    tmp_path, package_env, shim, env, reason
):
    machine, facts = run(tmp_path, package_env | env, shim=shim)
    assert_behaves_as_undecorated(facts)
    assert not facts["active"] and not machine.recordings.exists()
    assert not facts["wrapped"][1], "the function itself should come back"
    assert facts["profile"] == [None, None, None]
    assert reason in facts["printed"]
    assert len(facts["warnings"]) == 3 and all(reason in each for each in facts["warnings"])


def test_a_window_of_top_lies_between_steps_marks_events_or_times(recorded):
    machine, _ = recorded

    def top(*options):
        (device,) = machine.report_json("top", *options)["devices"]
        return device["held_bytes"]

    marks = ["--from", "mark:profile begins", "--to", "mark:profile ends"]
    assert top(*marks) == top("--from", "step:2") == 10 * MIB
    assert top(*marks, "--at", "end") == 2 * MIB
    assert top("--from", "step:1", "--to", "step:2") == 0
    assert top("--from", "0", "--to", "100000") == top() == top("--to", "step:1") + 10 * MIB
    events = machine.report_json("history", "--kind", "driver_alloc")["events"]
    before, last = (f"event:{event['sequence']}" for event in events[-2:])
    assert top("--from", before, "--to", last) == 2 * MIB
    assert top("--at", "mark:profile ends") == top("--to", "mark:profile ends", "--at", "end")
    assert top("--at", last) == top("--at", before) + 2 * MIB
    assert top("--to", "peak", "--at", "end") == top()
    assert "Only what was allocated after step:2" in machine.report("top", "--from", "step:2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "mark:absent"], "has no mark:absent"),
        (["--from", "mark:profile ends", "--to", "mark:profile begins"], "after mark:profile ends"),
        (["--from", "mark:profile ends", "--to", "mark:profile ends"], "after mark:profile ends"),
        (["--to", "event:99999999"], "has no event:99999999"),
        (["--from", "step:2", "--to", "step:1"], "--from is later than --to"),
        (["--from", "noon"], "--from takes end, peak"),
        (["--from", "end", "--to", "peak"], "has no peak after end"),
        (["--from", "step:2", "--to", "event:1"], "has no event:1 after step:2"),
        (["--from", "step:2", "--to", "0"], "has no 0 s after step:2"),
        (["--to", "step:99"], "has only"),
        (["--at", "mark:absent"], "has no mark:absent"),
        (["--from", "1", "--at", "oom"], "--at takes peak or end"),
        (["--from", "1", "--by", "library"], "drop --from"),
        (["--to", "1", "--device", "999"], "GPU"),
    ],
)
def test_a_window_that_is_not_there_is_refused(recorded, vramshim, options, message):
    flags = {flag[2:]: value for flag, value in zip(options[::2], options[1::2], strict=True)}
    with pytest.raises(vramshim.Error, match=message):
        vramshim.load(recorded[0].recordings).text("top", **flags)


def test_mistakes_show_without_the_shim_too(vramshim):
    with pytest.raises(TypeError, match="needs a name"):
        vramshim.phase(print)
    with pytest.raises(TypeError, match=r"torch\.nn\.Module, not dict"):
        vramshim.watch({})
    with pytest.raises(TypeError, match="device=N"):
        vramshim.profile("name")
    with pytest.raises(TypeError, match="GPU's index"):
        vramshim.profile(device="cuda:0")


@pytest.mark.long
def test_a_window_must_lie_where_a_trimmed_recording_has_full_detail(vramshim, machine):
    options = ["--scenario", "healthy", "--steps", "6000", "--max-size", "16M"]
    machine.report("sample", machine.recordings, *options)
    report = vramshim.load(machine.recordings)
    for window in ({"from_": "step:2"}, {"to": "step:6000"}):
        with pytest.raises(vramshim.Error, match="was trimmed"):
            report.json("top", **window)
    (device,) = report.json("top", from_="step:5999", to="step:6000")["devices"]
    assert device["allocated_bytes"] == report.json("steps", step=6000)["steps"][0]["peak_bytes"]
