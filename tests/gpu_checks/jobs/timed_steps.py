"""Times the training steps of two language models: timed_steps.py SECONDS FREE_BYTES."""

import resource
import statistics
import sys
import time

import torch
from telling import pytorchs_peaks, tell
from torch import nn

SECONDS, FREE = float(sys.argv[1]), int(sys.argv[2])
# Layers, width, vocabulary, batch and length. The second is GPT-2's smallest.
MODELS = {
    "host_bound": (6, 128, 1024, 4, 64),
    "gpu_bound": (12, 768, 50_304, max(1, min(16, FREE // (5 << 29))), 512),
}
WARM_UP, BURST = 3, 4


def time_steps(layers, width, vocabulary, batch, length):
    with torch.device("cuda"):
        layer = nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True)
        model = nn.Sequential(
            nn.Embedding(vocabulary, width),
            nn.TransformerEncoder(layer, layers, enable_nested_tensor=False),
            nn.Linear(width, vocabulary),
        )
    tokens = torch.randint(vocabulary, (batch, length)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    half = torch.bfloat16 if torch.cuda.get_device_capability() >= (8, 0) else torch.float16

    def burst(steps):
        began = time.perf_counter()
        for _ in range(steps):
            with torch.autocast("cuda", half):
                loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        return (time.perf_counter() - began) / steps

    burst(WARM_UP)
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    times = [burst(BURST)]
    while sum(times) * BURST < SECONDS:
        times.append(burst(BURST))
    allocations = torch.cuda.memory_stats()["allocation.all.allocated"] - before
    steps = len(times) * BURST
    return {
        "seconds": statistics.median(times),
        "steps": steps,
        "allocations": allocations // steps,
    }


timed = {name: time_steps(*shape) for name, shape in MODELS.items()}
resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
tell(**timed, peak_resident_bytes=resident, **pytorchs_peaks())
