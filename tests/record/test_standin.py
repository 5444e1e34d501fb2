"""The stand-in runs scripts as people write them, and computes what the CPU does."""

import copy
import io
import random
from itertools import pairwise

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from runtime.record.standin.allocator import Allocator

MIB = 1 << 20


def test_tensors_are_where_the_script_put_them(record):
    def program():
        host = torch.ones(3)
        x = host.cuda()
        with torch.device("cuda"):
            by_default = [nn.Linear(2, 2).weight, torch.tensor([1])]
            named = torch.ones(1, device="cpu")
        on_device = [
            *(host.to(0), host.to(device="cuda:0"), host.to(x), host.type_as(x), x.half()),
            *(host.type(torch.cuda.FloatTensor), torch.cuda.LongTensor([1]), x.new([1]), x.new(2)),
            *(torch.zeros(3, device=0), torch.as_tensor(host, device=torch.device(0))),
            *(torch.zeros_like(host, device="cuda"), x.new_tensor([1]), copy.deepcopy(x)),
            torch.randn(3, device="cuda", generator=torch.Generator("cuda")),
            *(torch.where(x > 0, 1.0, 2.0), x.to_sparse(), x[:0].clone(), *by_default),
        ]
        on_host = [x.cpu(), x.to(host), x.new_zeros(1, device="cpu"), torch.Tensor(3), named]
        pinned = [host.pin_memory(), x.to("cpu", non_blocking=True)]
        assert {tensor.device for tensor in on_device} == {torch.device("cuda", 0)}
        assert not any(tensor.is_cuda or tensor.is_pinned() for tensor in on_host)
        assert all(tensor.is_pinned() and tensor.is_cpu for tensor in pinned)
        assert repr(x) == "tensor([1., 1., 1.], device='cuda:0')"
        with pytest.raises(TypeError, match=r"Tensor\.cpu"):
            x.numpy()

    record(program)


def test_it_leaves_pytorch_as_it_was(record):
    owners = torch, torch._C, torch.cuda, torch.Tensor, torch.UntypedStorage
    record(torch.cuda.is_available)
    before = [dict(vars(owner)) for owner in owners]
    record(lambda: torch.ones(1, device="cuda"))
    assert [dict(vars(owner)) for owner in owners] == before
    assert torch._C._len_torch_dispatch_stack() == torch._C._len_torch_function_stack() == 0
    assert torch.cuda.Stream.__module__ == "torch.cuda.streams"


def test_a_checkpoint_loads_where_it_is_told(record):
    def program():
        file, loaded = io.BytesIO(), []
        torch.save(torch.arange(3, device="cuda"), file)
        for location in (None, "cpu", "cuda"):
            file.seek(0)
            tensor = torch.load(file, map_location=location)
            loaded.append((tensor.device.type, tensor.tolist()))
        return loaded

    assert record(program).result == [(kind, [0, 1, 2]) for kind in ("cuda", "cpu", "cuda")]


def train(device, options):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 8), nn.Dropout(), nn.LayerNorm(8)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), **options)
    scaler = torch.amp.GradScaler(device, init_scale=4)
    batches = DataLoader(TensorDataset(torch.randn(8, 8)), 4, pin_memory=device == "cuda")
    for (batch,) in batches:
        assert batch.is_pinned() == (device == "cuda")
        with torch.autocast(device, torch.float16):
            loss = model(batch.to(device, non_blocking=True))[:, 0].sum()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    return model[0].weight.flatten().tolist()


@pytest.mark.parametrize("options", [{}, {"fused": True}])
def test_mixed_precision_training_gives_the_cpu_s_weights(record, options):
    capture = record(train, "cuda", options)
    assert capture.result == pytest.approx(train("cpu", options))
    assert capture.verdict == "proved"


@pytest.mark.filterwarnings("ignore")
def test_a_loader_s_workers_write_nothing(record):
    def program():
        batches = DataLoader(torch.arange(8), 4, pin_memory=True, num_workers=1)
        return [batch.cuda(non_blocking=True).sum().item() for batch in batches]

    capture = record(program)
    assert (capture.verdict, capture.result) == ("proved", [6, 22])
    assert len(capture.lines("start", "end")) == 2


def test_a_graph_of_a_training_step_acts_only_when_replayed(record):
    def program():
        model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).cuda()
        plain, x, graph = copy.deepcopy(model), torch.randn(3, 4).cuda(), torch.cuda.CUDAGraph()

        def step(model):
            model(x)[0].sum().backward()
            torch.optim.SGD(model.parameters(), 0.1).step()
            model.zero_grad()

        with torch.cuda.graph(graph):
            step(model)
        for _ in range(3):
            torch.testing.assert_close(model.state_dict(), plain.state_dict())
            graph.replay()
            step(plain)

    assert record(program).verdict == "proved"


def test_graphed_callables_give_the_gradients_of_plain_ones(record):
    def program():
        model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2)).cuda()
        plain = copy.deepcopy(model)
        torch.cuda.make_graphed_callables(model, (torch.zeros(3, 4, device="cuda"),))
        x = torch.randn(3, 4, device="cuda")
        for module in (model, plain):
            module(x).sum().backward()
        torch.testing.assert_close(model[0].weight.grad, plain[0].weight.grad)

    capture = record(program)
    assert (capture.verdict, len(capture.lines("replay"))) == ("proved", 2)


def test_a_capture_s_inputs_may_hold_anything(record):
    def program():
        table, rows = torch.arange(3.0).cuda(), torch.full((2,), 99).cuda()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            picked = table[rows]
        rows.fill_(2)
        graph.replay()
        return picked.tolist()

    assert record(program).result == [2, 2]


def forks_and_never_joins(x):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.zero_()


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda x: x.item(), "not permitted"),
        (lambda x: x.nonzero(), "not permitted"),
        (lambda x: torch.cuda.synchronize(), "not permitted"),
        (lambda x: torch.cuda.current_stream().wait_stream(torch.cuda.Stream()), "uncaptured"),
        (forks_and_never_joins, "unjoined"),
    ],
)
def test_what_cuda_refuses_in_a_capture_is_an_error(record, action, words):
    def program():
        x = torch.ones(1, device="cuda")
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            action(x)

    with pytest.raises(RuntimeError, match=words):
        record(program)


def test_a_capture_does_not_reuse_a_block_that_record_stream_holds(record):
    def program(holds):
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            x = torch.ones(4, device="cuda")
            if holds:
                x.record_stream(torch.cuda.default_stream())
            del x
            torch.ones(4, device="cuda")

    for holds in (True, False):
        first, second = record(program, holds).lines("block")
        assert (first["address"] != second["address"], first["graph"]) == (holds, 0)


def test_memory_is_counted_as_pytorch_rounds_it(record):
    def program():
        before = torch.cuda.memory_allocated()
        x = torch.empty(1, device="cuda")
        small = torch.cuda.memory_allocated() - before
        x.resize_(1000)
        return small, torch.cuda.memory_allocated() - before

    assert record(program).result == (512, 4096)


def test_what_it_cannot_run_is_named_with_its_line(record, capsys):
    with pytest.raises(NotImplementedError, match=r"test_standin.py:\d+: .*aten::_fused_dropout"):
        record(lambda: torch._fused_dropout(torch.ones(2, 2, device="cuda"), 0.1))
    with pytest.raises(RuntimeError):
        record(lambda: torch.cuda.ExternalStream(1))
    assert "cannot run `record(lambda: torch.cuda.ExternalStream(1))`" in capsys.readouterr().err


def test_the_allocator_takes_the_best_fit_of_the_same_stream():
    allocator = Allocator()
    large, _, small, _ = (allocator.allocate(size, 0) for size in (4096, 1, 1024, 1))
    addresses = large.address, small.address
    allocator.free(large)
    allocator.free(small)
    assert allocator.allocate(600, 1).address not in addresses
    assert allocator.allocate(600, 0, "a graph's").address not in addresses
    assert allocator.allocate(600, 0).address == addresses[1]
    assert allocator.allocate(600, 0).address == addresses[0]
    assert allocator.reserved.current == 6 * MIB


def test_live_blocks_never_overlap_and_freed_ones_merge_again():
    allocator, chance, live = Allocator(), random.Random(0), []
    for _ in range(1000):
        if live and chance.random() < 0.48:
            allocator.free(live.pop(chance.randrange(len(live))))
        else:
            size = chance.randrange(1, chance.choice([4096, MIB, 30 * MIB]))
            live.append(allocator.allocate(size, chance.randrange(2)))
            assert live[-1].size >= size
        spans = sorted((chunk.address, chunk.address + chunk.size) for chunk in live)
        assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    for chunk in live:
        allocator.free(chunk)
    allocator.empty_cache()
    assert allocator.allocated.current == allocator.reserved.current == 0
