"""whatif's predictions, against really running PyTorch again."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from whatif_workloads import make_case

from harness import DEFAULT_TORCH, Machine

pytestmark = pytest.mark.simulator

JOB = Path(__file__).parent / "jobs" / "rerun.py"
FEW, MANY = 30, 150


@dataclass
class Comparison:
    seed: int
    case: dict
    first: dict  # What PyTorch said of the recorded run,
    second: dict  # and of the rerun.
    answer: dict

    @property
    def predicted(self):
        return self.answer["scenarios"][0]

    @property
    def peak_error(self):
        return abs(self.predicted["peak_reserved_bytes"] / self.second["peak_reserved"] - 1)

    @property
    def was_sampled(self):
        """A run of a few milliseconds can end before the GPU's free memory is first read."""
        return not any("free memory" in text for text in self.answer["estimated_because"])

    @property
    def hides_something(self):
        """Whether the run did one of the things that docs/whatif.md lists as leaving no trace."""
        names = [name for name, *_ in self.case["operations"][: self.first["done"]]]
        return (
            names.count("empty_cache") > self.answer["recording"]["empty_cache_calls"]
            or "drop_graph" in names
            or (not self.first["fits"] and "roundup" in self.case["first"]["conf"])
        )


@pytest.fixture(scope="module")
def comparisons(request, tmp_path_factory, torch_gpu, torch_env):
    count = MANY if request.config.getoption("--all") and torch_env.name == DEFAULT_TORCH else FEW
    machine = Machine(tmp_path_factory.mktemp("reruns"), torch_gpu, torch_env)
    cases = [make_case(seed) for seed in range(count)]
    (machine.folder / "cases.json").write_text(json.dumps(cases))
    results = machine.python(JOB, "cases.json", env={"VRAMSHIM_QUIET": "1"}).json()
    found = []
    for seed, (case, result) in enumerate(zip(cases, results, strict=True)):
        (recording,) = machine.recordings.glob(f"*/*-{result['first']['pid']}-*")
        answer = machine.report_json(
            *("whatif", recording, "--conf", case["second"]["conf"]),
            *("--device-size", str(case["second"]["capacity"])),
            *(("--memory-fraction", str(case["fraction"])) if case["fraction"] else ()),
        )
        found.append(Comparison(seed, case, result["first"], result["second"], answer))
    return found


def test_unchanged_settings_reproduce_the_run(comparisons):
    for one in comparisons:
        recording, unchanged = one.answer["recording"], one.answer["unchanged"]
        assert recording["same_reserved"] == recording["requests"], one.seed
        assert recording["same_blocks"] == recording["requests"], one.seed
        assert unchanged["peak_reserved_bytes"] == one.first["peak_reserved"], one.seed
        assert unchanged["fits"] == one.first["fits"], one.seed


def test_changed_settings_agree_with_a_rerun(comparisons):
    sampled = [one for one in comparisons if one.was_sampled]
    plain = [one for one in sampled if not one.hides_something]
    changed = [one.seed for one in comparisons if one.first["fits"] != one.second["fits"]]
    wrong = [one.seed for one in sampled if one.predicted["fits"] != one.second["fits"]]
    print(f"\n{len(changed)} of {len(comparisons)} workloads change outcome.")
    print(f"The outcome is wrong in {len(wrong)} of {len(sampled)}: {wrong}")
    for name, group in (("all", sampled), ("those that hide nothing", plain)):
        errors = {one.seed: round(one.peak_error, 3) for one in group if one.peak_error > 0.01}
        exact = sum(one.peak_error == 0 for one in group)
        print(f"Of {name} ({len(group)}), {exact} peaks are exact. Off by over 1%: {errors}")

    assert len(changed) >= len(comparisons) / 3
    assert len(plain) >= len(comparisons) / 2
    assert len(wrong) <= 0.02 * len(comparisons)
    assert [one.seed for one in plain if one.peak_error > 0.01] == []
