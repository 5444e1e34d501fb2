"""Makes the dumps beside it, from real four-rank gloo jobs: `python record.py [JOB...]`."""

import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.distributed as dist

RANKS, DUMP_AFTER_S = 4, 4


def every_call(rank):
    """Sound. Roots, uneven splits and sends make the ranks' entries differ."""
    x, parts = torch.ones(4), [torch.ones(4) for _ in range(RANKS)]
    dist.gather(x, parts if rank == 1 else None, dst=1)
    dist.scatter(x, parts if rank == 2 else None, src=2)
    dist.reduce(x, dst=3)
    dist.all_gather(parts, x)
    dist.all_gather_into_tensor(torch.ones(16), x)
    dist.reduce_scatter_tensor(x, torch.ones(16))
    dist.all_to_all_single(torch.ones(10), torch.ones(4 * rank + 4), [1, 2, 3, 4], [rank + 1] * 4)
    dist.all_reduce(torch.ones(2, 3) if rank else torch.ones(6))
    dist.all_reduce(torch.eye(4)[: rank + 1].sum(0).to_sparse())
    if rank < 2:
        (dist.recv if rank else dist.send)(x, 1 - rank)
    dist.barrier()


def slow_loader(rank):
    """Rank 1 never gets its third batch. Its dumps are kept as examples/jobs/hung."""
    rows = [dist.new_group(ranks) for ranks in ([0, 1], [2, 3])]
    for step in range(4):
        if rank == 1 and step == 2:
            time.sleep(60)
        dist.all_reduce(torch.ones(8), group=rows[rank // 2])
        dist.all_reduce(torch.ones(64))


def timed_out(rank):
    """Rank 2 sleeps, and the others' call times out before the dump."""
    group = dist.new_group(timeout=timedelta(seconds=2))
    for step in range(3):
        if rank == 2 and step == 2:
            time.sleep(60)
        dist.all_reduce(torch.ones(8), group=group)


def died(rank):
    """Rank 3 dies and leaves no dump."""
    for step in range(3):
        if rank == 3 and step == 2:
            time.sleep(1)
            os._exit(1)
        dist.all_reduce(torch.ones(8))


def wrapped(rank):
    """Rank 0 ends a step early, long after the buffer has wrapped."""
    for _ in range(30 - (rank == 0)):
        dist.broadcast(torch.ones(2), src=1)
        dist.all_reduce(torch.ones(8))


def ring(rank):
    """Ranks 0, 1 and 2 each call the next first, on a group that is not used before."""
    pairs = [dist.new_group([first, (first + 1) % 3]) for first in range(3)]
    dist.barrier()
    if rank < 3:
        dist.all_reduce(torch.ones(8), group=pairs[rank])
        dist.all_reduce(torch.ones(8), group=pairs[rank - 1])
    dist.barrier()


def other_dtype(rank):
    """Rank 2 reduces integers of the same size, and the job finishes."""
    dist.all_reduce(torch.ones(8, dtype=torch.int32 if rank == 2 else torch.float32))
    dist.barrier()


def in_recv(rank):
    """Rank 3 sleeps before its second send to rank 0."""
    if rank in (0, 3):
        (dist.send if rank else dist.recv)(torch.ones(8), 3 - rank)
    dist.all_reduce(torch.ones(8))
    if rank == 3:
        time.sleep(60)
    if rank == 0:
        dist.recv(torch.ones(8), 3)
    dist.all_reduce(torch.ones(8))


JOBS = [every_call, slow_loader, timed_out, died, wrapped, ring, other_dtype, in_recv]


def run_rank(job, rank, store):
    os.environ |= {"TORCH_FR_BUFFER_SIZE": "8" if job is wrapped else "2000"}
    os.environ |= {"GLOO_SOCKET_IFNAME": "lo"}
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=RANKS)

    def work():
        with suppress(RuntimeError):
            job(rank)

    threading.Thread(target=work, daemon=True).start()
    time.sleep(DUMP_AFTER_S)
    dump = pickle.loads(torch._C._distributed_c10d._dump_fr_trace())  # noqa: S301
    for frame in (frame for entry in dump["entries"] for frame in entry["frames"]):
        # Without the folders of the machine that made it.
        path = frame["filename"]
        frame["filename"] = (
            path[path.find("site-packages/") :] if "site-" in path else Path(path).name
        )
    (Path(__file__).parent / job.__name__ / f"trace_{rank}").write_bytes(pickle.dumps(dump, 2))
    # A rank that left at once would fail its peers' calls before their dumps.
    time.sleep(1.5)
    os._exit(0)


if __name__ == "__main__":
    for job in [job for job in JOBS if job.__name__ in sys.argv] or JOBS:
        (Path(__file__).parent / job.__name__).mkdir(exist_ok=True)
        with TemporaryDirectory() as folder:
            start = get_context("fork").Process
            ranks = [start(target=run_rank, args=(job, r, f"{folder}/store")) for r in range(RANKS)]
            for process in ranks:
                process.start()
            for process in ranks:
                process.join()
