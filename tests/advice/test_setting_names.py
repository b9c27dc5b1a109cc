"""The settings that advice names exist in the packages, wherever those are installed."""

import functools
import json
import re
from pathlib import Path

import pytest

from harness import Machine, SimulatedGpu, environment
from harness.paths import ROOT

pytestmark = pytest.mark.framework

TABLE = ROOT / "reader" / "analysis" / "verdict" / "remedies" / "settings.def"
ROWS = re.findall(r'^SETTING\(\w+, \w+, "(.*)", "(.*)"\)$', TABLE.read_text(), re.MULTILINE)
NAMES = sorted({name for _, names in ROWS for name in names.split()})


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """By environment, what each name came to there."""

    @functools.cache
    def look_up(chosen):
        machine = Machine(tmp_path_factory.mktemp("names"), SimulatedGpu(), environment(chosen))
        script = Path(__file__).parent / "jobs" / "look_up.py"
        return machine.python(
            script, json.dumps([*NAMES, "torch.optim.SGD:warp"]), shim=False
        ).json()

    return look_up


def test_every_row_is_read():
    assert len(ROWS) == TABLE.read_text().count("\nSETTING(")


def test_a_name_that_does_not_exist_is_noticed(found):
    assert found("transformers")["torch.optim.SGD:warp"] is False


@pytest.mark.parametrize(
    "package",
    [
        pytest.param(package, marks=[pytest.mark.long] * (package == "lightning"))
        for package in sorted({name.split(".")[0] for name in NAMES})
    ],
)
def test_the_names_exist(found, package):
    there = found("lightning" if package == "lightning" else "transformers")
    answers = {name: there[name] for name in NAMES if name.startswith(f"{package}.")}
    if set(answers.values()) == {None}:
        pytest.skip(f"{package} is not installed")
    assert [name for name, exists in answers.items() if not exists] == []


def test_a_row_lists_the_arguments_that_it_spells():
    for text, names in ROWS:
        for argument in re.findall(r":(\w+)", names):
            assert argument in text.replace("-", "_"), text
