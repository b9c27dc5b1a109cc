"""Captures a graph for each bucket of lengths, the shortest first, and replays them."""

import torch

weight = torch.randn(1024, 1024, device="cuda")
(weight @ weight).sum()
buckets = {}
for length in range(256, 2561, 256):
    tokens = torch.zeros(length, 1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scores = (tokens @ weight).softmax(1)
    buckets[length] = graph, tokens, scores
for graph, _, _ in buckets.values():
    graph.replay()
