"""Exports the jobs below into the current folder, with MindSpore 2.10 and no devices.

One process plays each of four ranks in turn. The jobs are not run: NumPy gives the tests' answers.
"""

import mindspore as ms
import numpy as np
from mindspore import nn, ops
from mindspore.communication import GlobalComm
from mindspore.ops._grad_experimental import grad_comm_ops
from mindspore.ops.operations import comm_ops

WORLD = "hccl_world_group"
GROUPS = {WORLD: [0, 1, 2, 3], "left": [0, 1], "right": [2, 3], "even": [0, 2], "odd": [1, 3]}


class Collectives(nn.Cell):
    def __init__(self, rank):
        super().__init__()
        self.largest, self.smallest = ops.AllReduce("max"), ops.ReduceScatter("min")
        self.broadcast, self.exchange = ops.Broadcast(2), ops.AlltoAll(4, -1, 0)
        self.product = ops.AllReduce("prod", "left" if rank < 2 else "right")
        self.gather = ops.AllGather("odd" if rank % 2 else "even")

    def construct(self, x):
        once, twice = self.broadcast((x, x * 2))
        in_pairs = self.product(x), self.gather(x)
        return self.largest(x), self.smallest(x), once, twice, self.exchange(x), in_pairs


class Rooted(nn.Cell):
    def __init__(self, rank):
        super().__init__()
        self.reduce, self.barrier = ops.Reduce(1), ops.Barrier()
        self.gather, self.scatter = ops.CollectiveGather(2), ops.CollectiveScatter(3)

    def construct(self, x):
        self.barrier()
        return self.reduce(x), self.gather(x), self.scatter(x)


class Ring(nn.Cell):
    def __init__(self, rank):
        super().__init__()
        source, self.sends_first = (rank - 1) % 4, rank % 2 == 0
        self.send = ops.Send(7 + rank, (rank + 1) % 4)
        self.receive = ops.Receive(7 + source, source, [4, 8], ms.float32)

    def construct(self, x):
        if self.sends_first:
            return self.receive(ops.depend(x, self.send(x)))
        received = self.receive()
        self.send(ops.depend(x, received))
        return received


class Gradients(nn.Cell):
    def __init__(self, rank):
        super().__init__()
        self.gather, self.scatter = ops.AllGather(), ops.ReduceScatter()
        self.exchange = ops.AlltoAll(4, 1, 0)

    def loss(self, x):
        y = self.exchange(self.scatter(self.gather(x) * 2))
        return (y * y).sum()

    def construct(self, x):
        return ms.grad(self.loss)(x)


class Loop(nn.Cell):
    def __init__(self, rank):
        super().__init__()
        self.sum = ops.AllReduce()

    def construct(self, x):
        x = self.sum(x * x)
        while x.sum() < 1e6:
            x = self.sum(x)
        return x


class Batch(nn.Cell):
    def __init__(self, rank):
        super().__init__()
        peers = (rank + 1) % 4, (rank - 1) % 4
        self.batch = comm_ops.BatchISendIRecv(("isend", "irecv"), peers, ((4, 8),), (ms.float32,))

    def construct(self, x):
        return ops.depend(x, self.batch((x,)))


ms.set_context(mode=ms.GRAPH_MODE)
GlobalComm.INITED, GlobalComm.CHECK_ENVS = True, False
for rank in range(4):
    for module in comm_ops, grad_comm_ops:
        module.get_rank = lambda group=WORLD, rank=rank: GROUPS[group].index(rank)
        module.get_group_size = lambda group=WORLD: len(GROUPS[group])
    for cell in Collectives, Rooted, Ring, Gradients, Loop, Batch:
        example, path = (
            ms.Tensor(np.ones((4, 8), np.float32)),
            f"{cell.__name__.lower()}/rank_{rank}",
        )
        ms.export(cell(rank), example, file_name=path, file_format="MINDIR")
