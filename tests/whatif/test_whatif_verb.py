"""whatif as users meet it: on real GPUs' traces, and behind explain's advice."""

import json
import shlex

import pytest

from harness import GIB, Machine
from harness.paths import REPORT, ROOT

REAL = ROOT.parent / "shared" / "data" / "torch-snapshots"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason=f"{REAL} is not here")

# The small tensor settles in the first batch's segment, which is then too small for the second.
FRAGMENTING = """
    import torch
    batch = torch.empty(800 << 20, dtype=torch.uint8, device="cuda")
    del batch
    kept = torch.empty(30 << 20, dtype=torch.uint8, device="cuda")
    batch = torch.empty(900 << 20, dtype=torch.uint8, device="cuda")
    print(torch.cuda.max_memory_reserved())
"""


@pytest.fixture
def reader(tmp_path):
    return Machine(tmp_path, gpu=None)


@needs_real
@pytest.mark.parametrize("name", ["complete_trace_tiny.pickle", "complete_trace_annotated.pickle"])
def test_unchanged_settings_reproduce_a_real_gpu(reader, name):
    expected = json.loads((REAL / "expected.json").read_text())[name]["devices"]["0"]
    answer = reader.report_json("whatif", REAL / name, "--conf", "")
    recording = answer["recording"]
    assert recording["same_blocks"] == recording["same_reserved"] == recording["requests"] > 0
    assert answer["scenarios"][0]["peak_reserved_bytes"] == expected["peak_reserved_bytes"]


@needs_real
def test_a_late_start_is_reproduced_but_called_an_estimate(reader):
    path = REAL / "training_late_start.pickle"
    answer = reader.report_json("whatif", path)
    recording = answer["recording"]
    assert recording["same_reserved"] == recording["requests"]
    assert recording["same_blocks"] >= 0.99 * recording["requests"]
    assert answer["unchanged"]["peak_reserved_bytes"] == recording["peak_reserved_bytes"]
    assert any("mid-run" in reason for reason in answer["estimated_because"])
    assert "This is an estimate." in reader.report("whatif", path)


@needs_real
def test_a_snapshot_without_a_trace_has_nothing_to_replay(reader):
    answer = reader.report_json("whatif", REAL / "private_pools_vllm.pickle")
    assert (answer["applies"], answer["scenarios"]) == (False, [])


@needs_real
@pytest.mark.parametrize(
    ("option", "value", "complaint"),
    [
        ("--conf", "expandable_segments:true", "takes True or False"),
        ("--conf", "max_split_size:128", "not a known option"),
        ("--conf", "backend:cudaMallocAsync", "cannot be replayed"),
        ("--device-size", "80", "Give a unit"),
        ("--memory-fraction", "80", "up to 1"),
    ],
)
def test_a_bad_question_is_refused(reader, option, value, complaint):
    command = [REPORT, "whatif", REAL / "complete_trace_tiny.pickle", option, value]
    assert complaint in reader.run(command, shim=False, status=1).stderr


def test_nothing_is_recommended_for_a_leak(reader):
    reader.report("sample", "--scenario", "leak", "--steps", "12")
    larger = ["--conf", "", "--device-size", "200G"]
    answer = reader.report_json("whatif", *larger)
    assert (answer["scenarios"][0]["fits"], answer["recommended"]) == (True, None)
    assert "train.py:88" in answer["notes"][0]
    assert reader.report("whatif", *larger).startswith("The job leaks")


@pytest.mark.simulator
def test_the_line_that_explain_gives_saves_the_job(torch_machine):
    torch_machine.configure(capacity=3 * GIB // 2)
    settings = {"PYTORCH_CUDA_ALLOC_CONF": "pinned_num_register_threads:2"}
    torch_machine.python(FRAGMENTING, env=settings, status=1)

    verdict = torch_machine.report_json("explain")["verdict"]
    assert verdict["cause"] == "fragmentation"
    assert "cannot see past" in verdict["advice"]
    best = torch_machine.report_json("whatif")["scenarios"][0]
    assert best["conf"].startswith("pinned_num_register_threads:2,")
    assert shlex.split(verdict["command"]) == ["export", f"PYTORCH_CUDA_ALLOC_CONF={best['conf']}"]
    assert best["conf"] in torch_machine.report("explain")

    rerun = torch_machine.python(FRAGMENTING, env={"PYTORCH_CUDA_ALLOC_CONF": best["conf"]})
    assert rerun.json() == best["peak_reserved_bytes"]
