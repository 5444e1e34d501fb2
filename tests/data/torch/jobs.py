"""Programs for several ranks. Usage: jobs.py NAME"""

import copy
import os
import signal
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel


def on_device(*values):
    return torch.tensor(values, dtype=torch.float32, device="cuda")


def collectives(rank):
    x = on_device(rank + 1, 10)
    for op, expected in (("SUM", [3, 20]), ("MAX", [2, 10]), ("AVG", [1.5, 10])):
        dist.all_reduce(y := x.clone(), getattr(dist.ReduceOp, op))
        assert y.tolist() == expected
    dist.broadcast(y := x.clone(), 1)
    assert y.tolist() == [2, 10]
    dist.reduce(y := x.clone(), 1)
    assert y.tolist() == [[1, 10], [3, 20]][rank]
    dist.all_gather(parts := [x * 0, x * 0], x)
    assert torch.cat(parts).tolist() == [1, 10, 2, 10]
    dist.all_gather_single(y := x.new_empty(4), x)
    assert y.tolist() == [1, 10, 2, 10]
    dist.reduce_scatter_single(y := x.new_empty(1), x)
    assert y.tolist() == [[3], [20]][rank]
    dist.reduce_scatter(y, list(x.chunk(2)), dist.ReduceOp.MIN)
    assert y.tolist() == [[1], [10]][rank]
    dist.all_to_all_single(y := x * 0, x)
    assert y.tolist() == [[1, 2], [10, 10]][rank]
    dist.all_to_all_single(y := x.new_empty(4 * rank), x, [2 * rank] * 2, [0, 2])
    assert y.tolist() == [[], [1, 10, 2, 10]][rank]
    dist.scatter(y := x * 0, [x, -x] if rank == 0 else None)
    assert y.tolist() == [[1, 10], [-1, -10]][rank]
    dist.gather(x, parts := [x * 0, x * 0] if rank == 1 else None, dst=1)
    assert rank == 0 or torch.cat(parts).tolist() == [1, 10, 2, 10]
    dist.all_gather_object(names := [None, None], "a" * (rank + 1))
    assert names == ["a", "aa"]
    dist.all_reduce(y := torch.ones(1), group=dist.new_group(backend="gloo"))
    assert y.item() == 2
    dist.barrier()


def transfers(rank):
    x, y = on_device(rank), on_device(-1)
    batch = [dist.P2POp(dist.isend, x, 1 - rank), dist.P2POp(dist.irecv, y, 1 - rank)]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    assert y.item() == 1 - rank
    dist.recv(y, 0) if rank else dist.send(x + 7, 1)
    assert y.item() == [1, 7][rank]


def asynchronous(rank):
    x = on_device(rank + 1)
    dist.all_reduce(x, async_op=True)
    dist.all_reduce(x, async_op=True).wait()
    assert x.item() == 6
    doubled = dist.all_reduce(x, async_op=True).get_future().then(lambda done: done.value()[0] * 2)
    assert doubled.wait().item() == 24
    dist.all_reduce(on_device(1), async_op=True)
    dist.all_reduce(x, async_op=True)
    torch.cuda.synchronize()
    assert x.item() == 24


def graphed(rank):
    x, graph = on_device(rank + 1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(x, async_op=True).wait()
    graph.replay()
    graph.replay()
    assert x.item() == 6


def data_parallel(rank):
    options = [{}, {"gradient_as_bucket_view": True}, {"find_unused_parameters": True}]
    for option in [*options, {"static_graph": True}, None]:
        torch.manual_seed(rank)
        model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 2)).to(rank)
        parallel = DistributedDataParallel(model, [rank], bucket_cap_mb=1e-4, **option or {})
        if option is None:
            parallel.register_comm_hook(None, fp16_compress_hook)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        torch.manual_seed(0)
        for batches in torch.randn(3, 2, 8, 4):
            optimizer.zero_grad()
            whole = copy.deepcopy(model)
            sum(whole(batch.cuda()).pow(2).mean() / 2 for batch in batches).backward()
            parallel(batches[rank]).pow(2).mean().backward()
            optimizer.step()
            assert torch.allclose(model[0].weight.grad, whole[0].weight.grad, atol=1e-2)


def shared_statistics(rank):
    torch.manual_seed(0)
    x, dy = torch.randn(2, 2, 3, 4, 5, device="cuda")
    whole, shared = nn.BatchNorm1d(4).cuda(), nn.SyncBatchNorm(4).cuda()
    expected, y = whole(x.requires_grad_().flatten(0, 1)).view_as(x), shared(x[rank])
    torch.testing.assert_close(y, expected[rank])
    torch.testing.assert_close(shared.state_dict(), whole.state_dict())
    dx, weight = torch.autograd.grad(y, (x, shared.weight), dy[rank])
    dist.all_reduce(dx), dist.all_reduce(weight)
    torch.testing.assert_close((dx, weight), torch.autograd.grad(expected, (x, whole.weight), dy))


def sharded(rank):
    from torch.distributed.fsdp import fully_shard

    torch.manual_seed(0)
    whole, x = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)).cuda(), torch.randn(2, 4).cuda()
    model = copy.deepcopy(whole)
    fully_shard(model[0])
    fully_shard(model)
    for module in (whole, model):
        module(x).pow(2).sum().backward()
    torch.testing.assert_close(model[0].weight.grad.full_tensor(), whole[0].weight.grad)


def sound(rank):
    calls = collectives, transfers, asynchronous, graphed
    for program in (*calls, data_parallel, shared_statistics, sharded):
        program(rank)


def not_waited_for(rank):
    x = on_device(rank)
    dist.all_reduce(x, async_op=True)  # race
    x.mul_(2)  # race


def both_send_first(rank):
    dist.send(on_device(1), 1 - rank)
    dist.recv(on_device(0), 1 - rank)


def loops_for_ever(rank):
    while rank == 0:
        dist.all_reduce(on_device(1))


def sleeps(rank):
    if rank == 1:
        time.sleep(600)
    dist.all_reduce(on_device(1))


def dies(rank):
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(on_device(1))


def idles(rank):
    os.write(1, b"%d\n" % os.getpid())
    time.sleep(600)


if __name__ == "__main__":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    globals()[sys.argv[1]](dist.get_rank())
    dist.destroy_process_group()
