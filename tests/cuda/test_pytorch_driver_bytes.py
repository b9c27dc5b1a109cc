"""Beneath real PyTorch, the driver layer equals the simulator's ledger."""

import pytest
from cuda_jobs import assert_matches_ledger, driver_bytes, events, gaps

from harness.gpu import GIB

pytestmark = pytest.mark.simulator

JOB = """
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.Linear(4096, 8)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for rows in (64, 2048, 256):
        model(torch.empty(rows, 1024, device="cuda")).sum().backward()
        optimizer.step()
        torch.cuda.empty_cache()

    # The second request fits only once PyTorch has given back what the first left in its cache.
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    kept = torch.empty(1200 << 20, dtype=torch.uint8, device="cuda")
    print(torch.cuda.memory_reserved())
"""


@pytest.mark.parametrize("expandable", [False, True])
def test_driver_bytes_equal_the_ledger_and_a_retry_is_no_oom(torch_machine, expandable):
    result = torch_machine.configure(capacity=2 * GIB).python(
        JOB, env={"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    )
    assert_matches_ledger(torch_machine)
    assert driver_bytes(torch_machine) == {0: result.json()}
    assert bool(events(torch_machine, "driver_map")) == expandable
    assert gaps(torch_machine) == []

    # Some versions also try a kind of handle that the device does not support.
    refused = [each for each in events(torch_machine, "driver_failure") if each["error"] == 2]
    assert len(refused) == len(torch_machine.ledger().refusals) > 0
    assert torch_machine.report_json("explain")["processes"][0]["ooms"] == []
    assert result.stderr.count("vramshim:") == 1


def test_with_the_stream_ordered_backend_each_tensor_is_a_request_to_a_pool(torch_machine):
    env = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    result = torch_machine.configure(capacity=4 * GIB).python(JOB, env=env)
    assert driver_bytes(torch_machine) == {0: torch_machine.ledger().device_bytes}
    assert driver_bytes(torch_machine) == {0: result.json()}
    last = events(torch_machine, "driver_alloc")[-1]
    assert (last["family"], last["size_bytes"]) == ("pooled", 1200 << 20)
    assert last["site"]["file"].endswith("job1.py")
