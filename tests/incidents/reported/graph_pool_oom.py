"""A captured graph's pool keeps 2.9 GiB idle; then an ordinary request fails. CAP=4"""

import torch


def mb(n):
    return torch.empty(n << 20, dtype=torch.uint8, device="cuda")


g = torch.cuda.CUDAGraph()
with torch.cuda.graph(g):
    t = [mb(600) for _ in range(5)]
    del t
x = mb(1500)
