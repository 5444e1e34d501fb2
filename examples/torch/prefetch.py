"""A side stream copies each batch to the GPU, and may overwrite the last one too early."""

import torch

copier = torch.cuda.Stream()
batch = torch.empty(1024, device="cuda")
total = torch.zeros(1024, device="cuda")
for step in range(4):
    loaded = torch.full((1024,), float(step)).pin_memory()
    with torch.cuda.stream(copier):
        batch.copy_(loaded, non_blocking=True)
    torch.cuda.current_stream().wait_stream(copier)
    total += batch
print(total.mean().item())
