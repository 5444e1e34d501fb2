"""Faulty programs in which a stream or a tensor has other names at other lines."""

import torch


class Loader:
    def __init__(self):
        self.stream = torch.cuda.Stream()

    def load(self):
        with torch.cuda.stream(self.stream):
            return torch.ones(4).pin_memory().cuda(non_blocking=True)


def doubled(tensor, stream):
    with torch.cuda.stream(stream):
        return torch.mul(
            tensor,
            2,
        )


def stream_of_an_object():
    loader = Loader()
    batch = loader.load()
    return batch.sum()


def stream_out_of_scope():
    batch = Loader().load()
    return batch.sum()


def streams_named_alike():
    first, second, x = torch.cuda.Stream(), torch.cuda.Stream(), torch.ones(4, device="cuda")
    torch.cuda.synchronize()
    a, b = doubled(x, first), doubled(x, second)
    torch.cuda.current_stream().wait_stream(second)
    return a + b


def streams_in_turn():
    streams, kept = [torch.cuda.Stream(), torch.cuda.Stream()], []
    for k in range(4):
        kept.append(torch.ones(4, device="cuda"))
        with torch.cuda.stream(streams[k % 2]):
            kept[k].add_(1)


def use_in_a_long_return():
    side = torch.cuda.Stream()
    for _ in range(3):
        a = torch.ones(4, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        doubled(a, side)


def use_that_rebinds():
    side = torch.cuda.Stream()
    for _ in range(3):
        a = torch.ones(4, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            a = a * 2
