"""Four-rank programs, as for torchrun. Usage: rank_programs.py NAME

The culprits of each are in tests/record/test_ranks.py.
"""

import os
import sys
from functools import partial

import torch
import torch.distributed as dist

DEVICE = "cuda"
ones = partial(torch.ones, device=DEVICE)


def grid(rank):
    rows, columns = (
        [dist.new_group(r) for r in ([0, 1], [2, 3])],
        [dist.new_group(r) for r in ([0, 2], [1, 3])],
    )
    return rows[rank // 2], columns[rank % 2]


def clean_grid(rank):
    row, column = grid(rank)
    for _ in range(3):
        dist.all_gather([ones(8), ones(8)], ones(8), group=row)
        dist.all_reduce(ones(16), group=column)
    dist.broadcast(ones(2), 0)


def clean_ddp(rank):
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(3)]).to(DEVICE),
        bucket_cap_mb=0.02,
    )
    for _ in range(3):
        model(torch.randn(4, 64, device=DEVICE)).sum().backward()


def skipped_step(rank):
    for step in range(4):
        if not (rank == 2 and step == 3):
            dist.all_reduce(ones(16))


def crossed_groups(rank):
    first, second = dist.new_group([0, 1]), dist.new_group([0, 1])
    dist.all_reduce(ones(4))
    for group in {0: (first, second, first, second), 1: (first, second, second, first)}.get(
        rank, ()
    ):
        dist.all_reduce(ones(8), group=group)
    dist.barrier()


def other_collective(rank):
    dist.all_reduce(ones(16))
    dist.broadcast(ones(16), 0) if rank == 1 else dist.all_reduce(ones(16))


def other_size(rank):
    dist.all_reduce(ones(16))
    dist.all_reduce(ones(4096 if rank == 3 else 2048))


if __name__ == "__main__":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    globals()[sys.argv[1]](dist.get_rank())
    torch.cuda.synchronize()
