"""The graph keeps the address of the first `x`, which is freed when the name is bound again."""

import torch

x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x * 2
x = torch.ones(4, device="cuda")
graph.replay()
