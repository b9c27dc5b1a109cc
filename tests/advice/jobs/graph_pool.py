"""Captures a CUDA graph beneath a frame of the file that its argument names."""

import sys

import torch


def capture():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.empty(600 << 20, dtype=torch.uint8, device="cuda")
    return graph


graph = eval(compile("capture()", f"/env/site-packages/{sys.argv[1]}", "eval"))
torch.empty(600 << 20, dtype=torch.uint8, device="cuda")
