"""Fragments a 4 GiB GPU. Fits with expandable segments."""

import torch


def mb(n):
    return torch.empty(n << 20, dtype=torch.uint8, device="cuda")


big = [mb(600) for _ in range(5)]
del big
pins = []
for _ in range(5):
    pins += [mb(580), mb(15)]
pins = pins[1::2]
print(
    "expandable in force:",
    torch.cuda.memory._snapshot()["allocator_settings"]["expandable_segments"],
)
x = mb(1500)
print("fits")
