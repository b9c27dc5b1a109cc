"""A real CuPy wheel: the last that links the CUDA runtime dynamically, as the simulator needs."""

import pytest

from harness import MIB, Machine, environment

pytestmark = [pytest.mark.long, pytest.mark.framework, pytest.mark.simulator]


def test_the_pools_growth_has_python_stacks(tmp_path):
    machine = Machine(tmp_path, environment=environment("cupy-12.3.0"))
    held = machine.python("""
        import cupy
        small = cupy.empty(4 << 20, dtype="uint8")
        large = cupy.empty(32 << 20, dtype="uint8")
        try:
            cupy.empty(1 << 40, dtype="uint8")
        except cupy.cuda.memory.OutOfMemoryError:
            print(cupy.get_default_memory_pool().total_bytes())
    """).json()
    holders = machine.report_json("top", "--at", "oom", "--by", "stack")["devices"][0]["holders"]
    assert [(each["site"]["line"], each["bytes"]) for each in holders] == [
        (3, 32 * MIB),
        (2, 4 * MIB),
    ]
    assert held == 36 * MIB
    assert any("/cupy_backends/" in frame.get("module", "") for frame in holders[0]["stack"])
    oom = machine.report_json("explain")["processes"][0]["ooms"][-1]
    assert (oom["requested_bytes"], oom["stack"][-1]["line"]) == (1 << 40, 5)
