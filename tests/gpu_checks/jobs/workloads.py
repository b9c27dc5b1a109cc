"""Work for the allocator. Each function returns what is to stay alive."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

MIB = 1 << 20


def allocate(size, device=0):
    return torch.empty(size, dtype=torch.uint8, device=f"cuda:{device}")


def churn(seed=0, rounds=300, device=0):
    """Odd sizes from all of the allocator's size classes, freed in random order."""
    chance = random.Random(seed)
    live = []
    for turn in range(rounds):
        largest = chance.choice([600, 100_000, MIB, 8 * MIB, 60 * MIB])
        live.append(allocate(chance.randint(1, largest), device))
        if len(live) > 20:
            del live[chance.randrange(len(live))]
        if turn % 100 == 50:
            torch.cuda.empty_cache()
    return live


def transformer(device=0):
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(500, 64),
        nn.TransformerEncoder(layer, 2, enable_nested_tensor=False),
        nn.Linear(64, 500),
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        tokens = torch.randint(500, (8, 33)).to(device)
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()
    return model, optimizer


def training_and_churn():
    return transformer(), churn()


def oom():
    """Once at the device's limit and once at a cap."""
    live = churn(rounds=60)
    total = torch.cuda.get_device_properties(0).total_memory
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        allocate(total + 1)
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 200 * MIB) / total)
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        while True:
            live.append(allocate(30 * MIB + 1))
    return live[::2]


def graph_capture():
    def work():
        return (source * 2).sin() + torch.ones(3 * MIB, device="cuda")[:1000]

    source = torch.ones(1000, device="cuda")
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()
    graph.replay()
    return graph, source, result, work()


def record_stream():
    """The last block still waits for the other stream when the job ends."""
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        live = [allocate(3 * MIB)]
    for size in (1000, 5 * MIB, 30 * MIB, 1001):
        torch.cuda.synchronize()
        live.append(allocate(size))
        allocate(size).record_stream(side)
    return live


def four_threads():
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(churn, range(4)))


def two_devices():
    return transformer(device=1), churn(1, 100, device=0), churn(2, 100, device=1)
