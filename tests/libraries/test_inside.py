"""Jobs whose memory is all from one line of the user's, which calls a library."""

import re
import shutil
from pathlib import Path

import pytest

from harness import GIB, MIB, Machine, SimulatedGpu, environment

pytestmark = [pytest.mark.framework, pytest.mark.simulator]

JOBS = Path(__file__).parent / "jobs"
FAILING = ("forward", "backward", "evaluation", "checkpointed", "mixed", "leak")
WIDTH, VOCABULARY, TOKENS, LAYERS = 512, 20_000, 3000, 4


def line_of(file, words):
    lines = (JOBS / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


def about(count):
    """The allocator rounds blocks up."""
    return pytest.approx(count, rel=0.05)


class Jobs:
    def __init__(self, machine, pids):
        self.machine, self.pids = machine, pids

    def path(self, name):
        (folder,) = self.machine.recordings.glob(f"*/*-{self.pids[name]}-*")
        return folder

    def text(self, name, verb="explain", *options, status=0):
        return self.machine.report(verb, self.path(name), *options, status=status)

    def json(self, name, verb="explain", *options, status=0):
        return self.machine.report_json(verb, self.path(name), *options, status=status)

    def top(self, name, *options):
        (device,) = self.json(name, "top", *options)["devices"]
        return device

    def oom(self, name):
        return self.json(name)["processes"][0]["ooms"][-1]


def parts(state):
    return {part["kind"]: part["bytes"] for part in state["parts"]}


def modules(state):
    return {node["path"]: node["bytes"] for node in state["module_tree"]}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("zoo"), SimulatedGpu(capacity=4 * GIB), environment())
    packages = machine.folder / "site-packages"
    packages.mkdir()
    shutil.copy(JOBS / "zoo.py", packages)
    script = Path(shutil.copy(JOBS / "use_zoo.py", machine.folder))
    variables = {"PYTHONPATH": str(packages), "GPUSIM_LARGEST_COPY": "4096"}
    result = machine.python(script, "plain", "larger", "cache", "wide", *FAILING, env=variables)
    error = machine.folder / "error"
    assert not error.exists(), error.read_text()
    return Jobs(machine, result.json())


def test_the_users_line_is_opened_into_the_librarys_and_stays_the_site(jobs):
    device = jobs.top("plain")
    (inside,) = device["inside"]
    assert inside["site"] == device["holders"][0]["site"]
    assert inside["site"]["line"] == line_of("use_zoo.py", "<- site")
    assert sum(line["bytes"] for line in inside["lines"]) == inside["bytes"]
    assert inside["bytes"] == device["holders"][0]["bytes"]
    loss, mlp, *_ = inside["lines"]
    assert (loss["frame"]["line"], loss["summary"]) == (line_of("zoo.py", "loss = "), "logits")
    assert mlp["frame"]["line"] == line_of("zoo.py", "F.gelu")
    assert parts(device) == {"logits": about(3 * TOKENS * VOCABULARY * 4)}


def test_modules_roll_up_as_a_tree(jobs):
    tree = modules(jobs.top("plain")["inside"][0])
    # Backward keeps the input and the output of gelu.
    assert tree["layers.*.mlp"] == about(LAYERS * 2 * TOKENS * 6 * WIDTH * 4)
    assert tree["layers.*"] > tree["layers.*.mlp"] + tree["layers.*.attention"]
    # One line calls the attention and the norm, and their classes tell them apart. Nothing does
    # that for two layers of one class.
    assert tree["layers.*.norm"] == about(LAYERS * TOKENS * WIDTH * 4)
    assert tree["layers.*.mlp.(Linear)"] == about(tree["layers.*.mlp"] / 2)
    assert modules(jobs.top("plain", "--by", "module")).items() >= tree.items()


def test_what_a_checkpoint_computes_again_has_its_whole_path(jobs):
    tree = modules(jobs.top("checkpointed", "--by", "module", "--at", "oom"))
    assert "head" in tree
    assert [path for path in tree if not path.startswith(("layers.*", "head"))] == []


def test_every_report_looks_inside(jobs):
    mlp = f"zoo.py:{line_of('zoo.py', 'F.gelu')}"
    for text in (
        jobs.text("plain"),
        jobs.text("plain", "explain", "--full"),
        jobs.text("plain", "top"),
        jobs.text("plain", "check", "--max-peak", "1M", status=2),
        jobs.text("larger", "check", "--baseline", jobs.path("plain"), status=2),
        jobs.text("plain", "diff", jobs.path("larger")),
    ):
        assert re.search(rf"\s{mlp}\b", text), text
        assert "layers.*.mlp" in text


def test_the_changes_inside_libraries_add_up(jobs):
    diff = jobs.json("plain", "diff", jobs.path("larger"))
    changes = [*diff["library_lines"], diff["other_library_lines"]]
    assert sum(change["change_bytes"] for change in changes) == diff["change_bytes"]
    assert [(part["kind"], part["change_bytes"]) for part in diff["parts"]] == [
        ("logits", about(3 * TOKENS * VOCABULARY * 4))
    ]


def test_a_cache_of_keys_is_named(jobs):
    assert parts(jobs.top("cache"))["kv_cache"] >= LAYERS * 99 * 256 * WIDTH * 4


def test_autocasts_copies_are_told_from_outputs_of_their_size(jobs):
    weights = LAYERS * 13 * WIDTH * WIDTH + WIDTH * VOCABULARY
    # The last layer's call is not known to have ended.
    assert parts(jobs.oom("mixed"))["weight_copies"] in (
        about(2 * weights),
        about(2 * (weights - WIDTH * VOCABULARY)),
    )
    assert "Autocast's copies of weights" in jobs.text("mixed")
    assert parts(jobs.top("wide")) == {}


def test_of_a_line_that_makes_everything_only_what_leaks_is_called_leaked(jobs):
    report = jobs.json("leak")
    (oom,) = report["processes"][0]["ooms"]
    assert report["verdict"]["cause"] == "leak"
    assert parts(oom)["leaked"] == oom["steps_completed"] * 64 * MIB
    assert re.search(r"^  Leaked\b", jobs.text("leak"), re.MULTILINE)


@pytest.mark.parametrize(
    ("phase", "words"),
    [
        ("forward", "in the forward pass"),
        ("backward", "in the backward pass"),
        ("evaluation", "in evaluation"),
    ],
)
def test_the_phase_that_failed(jobs, phase, words):
    assert jobs.oom(phase)["phase"] == phase
    assert words in " ".join(jobs.text(phase).split())


@pytest.mark.parametrize("name", ["plain", *FAILING])
def test_each_fits_one_screen(jobs, name):
    assert len(jobs.text(name).splitlines()) <= 40


@pytest.mark.long
def test_hugging_faces_trainer(tmp_path):
    machine = Machine(tmp_path, SimulatedGpu(capacity=GIB), environment("transformers"))
    script = Path(__file__).parents[1] / "incidents" / "stacks" / "trainer.py"
    machine.python(script, "none", env={"HF_HUB_OFFLINE": "1"})
    (device,) = machine.report_json("top")["devices"]
    (inside,) = device["inside"]
    assert inside["lines"][0]["summary"].endswith("logits")
    assert parts(device)["logits"] >= 2 * 8 * 128 * 8192 * 4
    assert "transformers/loss/loss_utils.py" in machine.report()
