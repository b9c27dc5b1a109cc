"""What a dry run makes of the values that a job reads back, and of what it cannot simulate."""

import json
import re
import shutil

import pytest
from marks import doubted_lines, marked_lines
from rehearsing import JOBS, rehearse

from harness import environment

pytestmark = pytest.mark.simulator
READS = JOBS / "reads.py"


@pytest.fixture(scope="module")
def reads(tmp_path_factory, torch_env):
    return rehearse(tmp_path_factory.mktemp("reads"), torch_env.python, READS)


def test_just_the_reads_that_decide_something_are_doubted(reads):
    assert doubted_lines(reads, READS) == marked_lines(READS)
    assert reads.status == 1
    assert reads.result["fits"] is None


def test_a_doubt_names_the_use_as_well_as_the_read(reads):
    lines = READS.read_text().splitlines()
    read = 1 + next(n for n, line in enumerate(lines) if "longest = int(" in line)
    expected = f"is a size (reads.py:{read + 2}) is read from the GPU, at {READS}:{read}"
    assert any(expected in reason for reason in reads.result["estimated_because"])


def test_junk_is_fixed_and_takes_the_ordinary_path(reads):
    assert reads.stdout.splitlines()[-1] == "junk 1.0 1 True"


def test_a_result_in_the_place_of_a_freed_upload_is_not_that_upload(tmp_path, torch_env):
    source = """
import torch
kept, freed = torch.full([64], 7).cuda(), torch.full([64], 9).cuda()
place = freed.data_ptr()
del freed
result = kept + 1
print(result.data_ptr() == place, set(result.tolist()), set(kept.tolist()))
"""
    assert rehearse(tmp_path, torch_env.python, "-c", source).stdout == "True {0} {7}\n"


@pytest.mark.long
@pytest.mark.framework
def test_nor_is_a_result_of_jax(tmp_path):
    source = """
import jax, numpy as np
add = jax.jit(lambda x: x + 1)
kept = jax.device_put(np.full(64, 7))
add(kept).block_until_ready()
freed = jax.device_put(np.full(64, 9)).block_until_ready()
place = freed.unsafe_buffer_pointer()
freed.delete()
results = [add(kept).block_until_ready() for _ in range(8)]
assert place in [each.unsafe_buffer_pointer() for each in results]
print({value for each in results for value in each.tolist()}, set(kept.tolist()))
"""
    assert rehearse(tmp_path, environment("jax-0.12.1").python, "-c", source).stdout == "{0} {7}\n"


def test_adam_has_its_state_under_a_grad_scaler(tmp_path, torch_env):
    ended = rehearse(tmp_path, torch_env.python, JOBS / "scaled.py")
    state = 2 * 64 * 64 * 4
    assert json.loads(ended.stdout.splitlines()[-1]) == dict.fromkeys(
        ("plain", "foreach", "fused"), state
    )
    assert doubted_lines(ended, JOBS / "scaled.py") == set()


@pytest.mark.long
@pytest.mark.framework
@pytest.mark.parametrize(("test", "is_doubted"), [("loss.isnan()", False), ("loss > 3", True)])
def test_a_branch_under_torch_compile(tmp_path, test, is_doubted):
    source = f"""
import torch
@torch.compile(backend="eager")
def step(x):
    loss = x.sum()
    print(loss.item())
    if {test}:
        return None
    return x.exp()
assert step(torch.rand(8, device="cuda")) is not None
"""
    (tmp_path / "job.py").write_text(source)
    ended = rehearse(tmp_path, environment().python, "job.py")
    assert ("decides a branch (job.py:7)" in ended.text, ended.status) == (is_doubted, is_doubted)


@pytest.mark.framework
def test_reads_are_seen_though_python_ignores_its_variables(tmp_path):
    source = "import torch\nx = torch.rand(8, device='cuda')\nprint(x.sum().item())\nx[x > 0]"
    ended = rehearse(tmp_path, environment().python, "-I", "-c", source)
    assert doubted_lines(ended, "<string>") == {4}


@pytest.mark.framework
def test_the_users_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("colour = 'green'")
    source = "import sitecustomize; print(sitecustomize.colour)"
    env = {"PYTHONPATH": str(tmp_path / "site")}
    assert rehearse(tmp_path, environment().python, "-c", source, env=env).stdout == "green\n"


@pytest.mark.framework
def test_nvidias_own_runtime_is_doubted_though_its_error_is_ignored(tmp_path):
    python = environment().python
    runtime = next(python.parents[1].glob("lib/*/site-packages/nvidia/*/lib/libcudart.so.*"))
    shutil.copy(runtime, tmp_path / "libextension.so")
    source = """
import ctypes, torch
torch.empty(1024, device="cuda")
ctypes.CDLL("./libextension.so").cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1 << 30)
"""
    ended = rehearse(tmp_path, python, "-c", source)
    assert ended.status == 1
    assert "libextension.so has NVIDIA's own runtime" in ended.text


@pytest.mark.framework
def test_device_memory_costs_no_host_memory(tmp_path):
    source = """
import resource, torch
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
torch.zeros(1, device="cuda")
before, kept = peak(), []
for size, count in ((32 << 10, 8192), (1 << 20, 512), (8 << 20, 128)):
    piece = torch.ones(size, dtype=torch.uint8)
    for _ in range(count):
        kept += [piece.cuda(), torch.zeros(size, dtype=torch.uint8, device="cuda")]
        kept.append(kept[-2].clone())
print(peak() - before, "MiB")
"""
    ended = rehearse(tmp_path, environment().python, "-c", source)
    assert ended.result["peak_allocated_bytes"] > 5 << 30
    assert int(re.findall(r"(\d+) MiB", ended.stdout)[-1]) < 200
