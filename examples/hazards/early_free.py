"""`a` is freed while the side stream may still be reading it."""

import torch

a, side = torch.ones(4, device="cuda"), torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    b = a * 2
del a
