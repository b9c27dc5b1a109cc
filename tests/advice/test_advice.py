"""Advice is checked by following it, on real PyTorch."""

import json
from pathlib import Path

import pytest

from harness import GIB, MIB, Machine, SimulatedGpu, environment

pytestmark = [pytest.mark.framework, pytest.mark.simulator]

HERE = Path(__file__).parent
TRANSFORMER = {"model": "transformer", "width": 256}
WIDE = {"width": 2048, "batch": 128, "optimizer": "adam"}
TOO_LARGE = {"batch": 32768}
TUNED = {
    "mlp": {},
    "mlp_pieces": {"pieces": 2},
    "mlp_amp": {"amp": True},
    "mlp_segments": {"segments": 4},
    "mlp_small": {"batch": 2048},
    "mlp_large": {"batch": 16384},
    "transformer": TRANSFORMER,
    "transformer_pieces": TRANSFORMER | {"pieces": 2},
    "transformer_amp": TRANSFORMER | {"amp": True},
    "transformer_segments": TRANSFORMER | {"segments": 4},
    "wide": WIDE,
    "wide_fused": WIDE | {"optimizer": "fused"},
    "wide_8bit": WIDE | {"optimizer": "8bit"},
    "ddp": WIDE | {"optimizer": "fused", "ddp": "copies"},
    "ddp_views": WIDE | {"optimizer": "fused", "ddp": "views"},
    "half": {"half": True},
    "normed": {"batch_norm": True},
    "oom_normed": TOO_LARGE | {"batch_norm": True},
    "oom": TOO_LARGE,
    "oom_pieces": TOO_LARGE | {"pieces": 2},
    "oom_optimizer": WIDE | {"width": 2432},
    "oom_fused": WIDE | {"width": 2432, "optimizer": "fused"},
    "oom_trainer": TOO_LARGE | {"trainer": "transformers/trainer.py"},
    "oom_deepspeed": TOO_LARGE | {"trainer": "deepspeed/runtime/engine.py"},
    "leak": {"leak": True, "steps": 60},
    "slow_loader": {"load_seconds": 0.4},
    "quick_loader": {"load_seconds": 0, "work_seconds": 0.3},
}
GRAPHS = {"compiled": "torch/_inductor/cudagraph_trees.py", "vllm": "vllm/compilation/graph.py"}


class Run:
    def __init__(self, machine, name):
        self.machine, self.folder = machine, machine.folder / name
        self.report = machine.report_json(self.folder / "recording")
        self.verdict = self.report["verdict"]
        self.advice = {each["kind"]: each for each in self.report["advice"]}
        self.recommended = [kind for kind, each in self.advice.items() if each["recommended"]]
        self.peak = self.report["processes"][0]["devices"][0]["peak_allocated_bytes"]

    def text(self):
        return " ".join(self.machine.report(self.folder / "recording").split())


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    gpu = SimulatedGpu(context_bytes=16 * MIB)
    machine = Machine(tmp_path_factory.mktemp("advice"), gpu, environment())
    commands = {name: ("tunable.py", json.dumps(each)) for name, each in TUNED.items()}
    commands |= {name: ("graph_pool.py", file) for name, file in GRAPHS.items()}
    jobs = []
    for name, (script, argument) in commands.items():
        folder = machine.folder / name
        folder.mkdir()
        variables = {
            "VRAMSHIM_DIR": str(folder / "recording"),
            "GPUSIM_DIR": str(folder),
            "GPUSIM_CAPACITY": str(GIB),
        }
        jobs.append(
            {
                "script": str(HERE / "jobs" / script),
                "arguments": [argument],
                "log": str(folder / "stderr"),
                "variables": variables,
            }
        )
    listing = machine.folder / "jobs.json"
    listing.write_text(json.dumps(jobs))
    machine.python(HERE.parent / "incidents" / "fork_scripts.py", listing)
    return {name: Run(machine, name) for name in commands}


@pytest.mark.parametrize(
    ("kind", "before", "after", "factor", "tolerance"),
    [
        ("gradient_accumulation", "mlp", "mlp_pieces", 2, 0.1),
        ("gradient_accumulation", "transformer", "transformer_pieces", 2, 0.1),
        ("larger_batch", "mlp_small", "mlp_large", 8, 0.1),
        ("activation_checkpointing", "mlp", "mlp_segments", 4, 0.25),
        ("activation_checkpointing", "transformer", "transformer_segments", 4, 0.25),
        ("mixed_precision", "mlp", "mlp_amp", None, 0.15),
        ("mixed_precision", "transformer", "transformer_amp", None, 0.15),
        ("fused_optimizer", "wide", "wide_fused", None, 0.05),
        ("8bit_optimizer", "wide", "wide_8bit", None, 0.05),
        ("ddp_buckets", "ddp", "ddp_views", None, 0.25),
    ],
)
def test_the_estimate_is_what_following_the_advice_gives(
    runs, kind, before, after, factor, tolerance
):
    advice = runs[before].advice[kind]
    change = abs(runs[before].peak - runs[after].peak)
    print(f"{kind}, {before}: {advice['bytes'] / MIB:.1f} MiB estimated, {change / MIB:.1f} MiB")
    assert runs[after].report["processes"][0]["exit_code"] == 0
    assert advice["factor"] == factor
    assert advice["bytes"] == pytest.approx(change, rel=tolerance)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("mlp_amp", "mixed_precision"),
        ("transformer_amp", "mixed_precision"),
        ("half", "mixed_precision"),
        ("mlp_segments", "activation_checkpointing"),
        ("transformer_segments", "activation_checkpointing"),
        ("wide_fused", "fused_optimizer"),
        ("wide_8bit", "8bit_optimizer"),
        ("ddp_views", "ddp_buckets"),
        ("wide", "ddp_buckets"),
        ("mlp", "8bit_optimizer"),
        ("mlp_large", "larger_batch"),
    ],
)
def test_what_is_in_use_or_does_not_apply_is_not_advised(runs, name, kind):
    assert runs[name].verdict["cause"] == "none"
    assert kind not in runs[name].advice


@pytest.mark.parametrize(
    ("name", "kind", "words", "followed"),
    [
        ("oom", "gradient_accumulation", "over 2 pieces", "oom_pieces"),
        ("oom_optimizer", "fused_optimizer", "fused=True", "oom_fused"),
        ("oom_trainer", "gradient_accumulation", "per_device_train_batch_size by 2", "oom_pieces"),
        ("oom_deepspeed", "gradient_accumulation", "train_micro_batch_size_per_gpu", "oom_pieces"),
    ],
)
def test_what_to_try_after_an_oom_is_the_cheapest_and_works(runs, name, kind, words, followed):
    run = runs[name]
    assert run.verdict["cause"] == "capacity"
    assert run.recommended == [kind]
    assert run.advice[kind]["bytes"] >= run.verdict["shortfall_bytes"]
    assert words in run.verdict["advice"]
    assert run.verdict["advice"] in run.text()
    assert runs[followed].verdict["cause"] == "none"


@pytest.fixture(scope="module")
def followed(runs):
    """By run and kind, whether following the advice left a model's results as they were."""
    machine = runs["mlp"].machine
    names = ("mlp", "transformer", "normed", "wide", "ddp", "mlp_small")
    listing = machine.folder / "advice.json"
    texts = {name: {k: each["summary"] for k, each in runs[name].advice.items()} for name in names}
    listing.write_text(json.dumps(texts))
    return machine.python(HERE / "jobs" / "following.py", listing, shim=False).json()


@pytest.mark.parametrize(
    ("name", "kind", "keeps_results"),
    [
        ("mlp", "activation_checkpointing", True),
        ("transformer", "activation_checkpointing", True),
        ("mlp", "gradient_accumulation", True),
        ("wide", "fused_optimizer", True),
        ("ddp", "ddp_buckets", True),
        ("normed", "activation_checkpointing", False),
        ("normed", "gradient_accumulation", False),
        ("mlp", "mixed_precision", False),
        ("mlp_small", "larger_batch", False),
    ],
)
def test_advice_keeps_real_gradients_or_says_that_it_does_not(
    runs, followed, name, kind, keeps_results
):
    assert followed[name][kind] == keeps_results
    advice = runs[name].advice[kind]
    assert keeps_results or "changes the results" in advice["summary"]
    assert advice["changes_results"] != keeps_results


def test_what_changes_the_results_comes_last_and_says_so(runs):
    for name, run in runs.items():
        changes = [each["changes_results"] for each in run.advice.values()]
        assert changes == sorted(changes), name
    assert "changes the results" in runs["wide"].advice["8bit_optimizer"]["summary"]
    assert "batch norm" in runs["oom_normed"].verdict["advice"]
    assert "changes the results" in runs["oom_normed"].verdict["advice"]


@pytest.mark.parametrize(
    ("name", "words"),
    [("oom_trainer", '{"use_reentrant": False}'), ("oom_deepspeed", "non_reentrant_checkpoint")],
)
def test_no_framework_is_told_to_checkpoint_reentrantly(runs, name, words):
    assert words in runs[name].advice["activation_checkpointing"]["summary"]


@pytest.mark.parametrize(("name", "words"), [("compiled", "mode="), ("vllm", "--enforce-eager")])
def test_graph_pools_are_advised_on_in_the_frameworks_words(runs, name, words):
    assert runs[name].verdict["cause"] == "private_pool"
    assert words in runs[name].verdict["advice"]
    assert runs[name].advice["graph_pools"]["bytes"] == pytest.approx(600 * MIB, abs=4 * MIB)


def test_a_leak_gets_no_advice_to_shrink(runs):
    assert runs["leak"].verdict["cause"] == "leak"
    assert runs["leak"].advice == {}


def test_a_slow_loader_is_the_one_tip(runs):
    run = runs["slow_loader"]
    assert run.recommended == ["data_loader"]
    assert "num_workers=4 and pin_memory=True" in run.text()
    assert run.advice["data_loader"]["bytes"] > 0


@pytest.mark.parametrize("name", ["slow_loader", "quick_loader"])
def test_the_loader_is_advised_on_just_if_it_takes_over_30_per_cent(runs, name):
    (wait,) = (p for p in runs[name].report["score"]["parts"] if p["name"] == "data_wait")
    assert ("data_loader" in runs[name].advice) == (wait["measured"] > 0.3)


def test_a_healthy_run_has_at_most_one_tip_and_it_is_info(runs):
    healthy = [run for run in runs.values() if run.verdict["cause"] == "none"]
    assert len(healthy) > 10
    for run in healthy:
        assert len(run.recommended) <= 1
        assert {each["severity"] for each in run.advice.values()} <= {"info"}
    assert runs["mlp_small"].text().count(" Tip ") == 1


def test_the_score_follows_its_formula(runs):
    for name, run in runs.items():
        score = run.report["score"]
        parts = [part for part in score["parts"] if part["measured"] is not None]
        mean = sum(p["weight"] * p["points"] for p in parts) / sum(p["weight"] for p in parts)
        assert score["points"] == pytest.approx(mean * score["ceiling"], abs=0.51), name
    points = {name: run.report["score"]["points"] for name, run in runs.items()}
    assert points["mlp_large"] > points["mlp_small"]
    assert max(points["oom"], points["leak"]) <= 20
    assert "Not measured: data wait" in runs["mlp"].text()
