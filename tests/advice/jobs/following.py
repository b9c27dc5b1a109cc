"""Follows advice to the letter on the CPU, and prints whether the results stayed the same.

Its argument is a JSON file: for each run, the text of each kind of advice. What the text does not
say is left as PyTorch has it, or as it was.
"""

import json
import re
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.utils.checkpoint
from torch import nn

WIDTH = 16
BATCH = 12


class Network(nn.Module):
    def __init__(self, has_batch_norm, call):
        super().__init__()
        norm = nn.BatchNorm1d if has_batch_norm else nn.LayerNorm
        self.layers = nn.Sequential(
            *(
                nn.Sequential(nn.Linear(WIDTH, WIDTH, bias=False), norm(WIDTH), nn.Tanh())
                for _ in range(9)
            )
        )
        self.call = call

    def forward(self, x):
        if "layers" in self.call:
            return eval(self.call, {"torch": torch, "layers": self.layers, "x": x})
        for layer in self.layers:
            x = eval(self.call, {"torch": torch, "layer": layer, "x": x})
        return x


def number(pattern, text):
    return int(found[1]) if (found := re.search(pattern, text)) else 1


def checkpoint_call(text):
    if not (found := re.search(r"torch\.utils\.checkpoint\.\w+(\(.*?\))?", text)):
        return "layer(x)"
    if found[1]:
        return found[0]
    segments = number(r"in (\d+) segments", text)
    return found[0] + ("(layer, x)" if segments == 1 else f"(layers, {segments}, x)")


def train(text, has_batch_norm):
    """Returns the gradients of each step, and then the weights and the buffers."""
    torch.manual_seed(0)
    model = network = Network(has_batch_norm, checkpoint_call(text))
    if "gradient_as_bucket_view=True" in text:
        model = nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
    optimizer = torch.optim.AdamW(model.parameters(), fused="fused=True" in text or None)
    data = torch.randn(2, 100 * BATCH, WIDTH)
    size = BATCH * number(r"(\d+) times the batch", text)
    results = []
    for step in range(3):
        batch = data[:, step * size : (step + 1) * size]
        for inputs, targets in batch.chunk(number(r"over (\d+) pieces", text), dim=1):
            with torch.autocast("cpu", torch.bfloat16, enabled="torch.autocast" in text):
                loss = nn.functional.mse_loss(model(inputs), targets)
            if "multiply it by the piece's share" in text:
                loss = loss * len(inputs) / size
            if loss.requires_grad:
                loss.backward()
        results += [None if each.grad is None else each.grad.clone() for each in model.parameters()]
        optimizer.step()
        optimizer.zero_grad()
    return results + list(network.state_dict().values())


def keeps_results(text, has_batch_norm):
    pairs = zip(train("", has_batch_norm), train(text, has_batch_norm), strict=True)
    return all(b is not None and torch.allclose(a, b, rtol=1e-3, atol=1e-4) for a, b in pairs)


torch.set_num_threads(1)
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
runs = json.loads(Path(sys.argv[1]).read_text())
kept = {
    name: {kind: keeps_results(text, name == "normed") for kind, text in advice.items()}
    for name, advice in runs.items()
}
print(json.dumps(kept))
dist.destroy_process_group()
