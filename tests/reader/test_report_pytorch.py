"""PyTorch's own tools read what `export` writes."""

from harness.paths import REPORT, built

JOB = """
    import subprocess, sys, pickle, os, torch
    from torch.cuda import _memory_viz as viz

    kept = [torch.empty(size << 18, device="cuda") for size in (1, 3, 30)]
    del kept[1]
    try:
        torch.empty(1 << 40, device="cuda")
    except torch.cuda.OutOfMemoryError:
        pass
    subprocess.run([sys.argv[1], "export", "-f", "torch-snapshot", "-o", "s.pickle"], check=True)
    with open("s.pickle", "rb") as file:
        ours = pickle.load(file)

    assert viz.segsum(ours) == viz.segsum(torch.cuda.memory._snapshot())
    assert "raise OutOfMemoryError" in viz.trace(ours)
    assert os.path.basename(__file__) + ":4" in viz.memory(ours, format_flamegraph=str)
    assert "<script" in viz.trace_plot(ours) and "<script" in viz.segment_plot(ours)

    # A window that opens in mid-step frees blocks whose allocation it does not show.
    subprocess.run([sys.argv[1], "sample", "made-up", "--steps", "3"], check=True)
    window = ["--from", "14.8", "--to", "16.2", "-o", "w.pickle"]
    subprocess.run([sys.argv[1], "export", "made-up", "-f", "torch-snapshot", *window], check=True)
    with open("w.pickle", "rb") as file:
        ours = pickle.load(file)
    assert "total_allocated" in viz.segsum(ours) and "del " in viz.trace(ours)
    assert "train.py:88" in viz.memory(ours, format_flamegraph=str)
    assert "<script" in viz.trace_plot(ours) and "<script" in viz.segment_plot(ours)
"""


def test_memory_viz_accepts_a_snapshot_of_a_running_job(torch_machine):
    torch_machine.python(JOB, built(REPORT))
    assert "torch.empty(1 << 40" in torch_machine.report()
