"""Programs whose verdicts follow from PyTorch's rules, recorded and then checked."""

import io
import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from tests.data.torch import programs

FAULTS = {
    "missing_wait": {"a = full(v) + 1", "b = a * 2"},
    "wait_before_record": {"a.add_(v)", "b = a * 2"},
    "prefetch_overwrites": {"total += buffers[k % 2]"},
    "freed_while_in_use": {"b = a * 2"},
    "overlapping_slices": {"b = a[: N // 2] * 2"},
    "pinned_reused": {"staging.fill_(v + k)"},
    "read_before_copy_ends": {"host.copy_(full(v), non_blocking=True)", "seen = host.clone()"},
    "graph_missing_edge": {"torch.add(x, 1, out=a)", "y = a * 2"},
    "graph_stale_input": {"y = x * 2"},
    "graphs_share_a_pool": {"z = x * 3"},
}
SOUND = ["separate_columns", "ordered_by_polling", "prefetched_training", "graphed_encoder"]


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_program_is_caught_at_its_lines_and_its_cure_is_proved(record, name):
    verdict, lines = record(getattr(programs, name), 5, False).check()
    assert verdict == "faulty"
    assert FAULTS[name] <= lines
    cured = record(getattr(programs, name), 5, True)
    assert (cured.verdict, cured.result) == ("proved", True)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_program_is_proved_and_computes_its_result(record, name):
    capture = record(getattr(programs, name), 5)
    assert (capture.verdict, capture.result) == ("proved", True)


def branches(waits):
    """Autograd must order a shared gradient's sum, and both branches' leaves, by itself."""
    stem, left, right = (nn.Linear(8, 8).cuda() for _ in range(3))
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    for _ in range(2):
        x = stem(torch.randn(4, 8, device="cuda"))
        side.wait_stream(main)
        with torch.cuda.stream(side):
            a = left(x).relu()
        b = right(x)
        main.wait_stream(side)
        loss = (a * b).sum()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            loss.backward()
        if waits:
            main.wait_stream(side)
        sum(layer.weight.grad.sum() for layer in (stem, left, right))
        torch.cuda.synchronize()


def test_a_backward_pass_over_two_streams_joins_its_caller_s_stream_alone(record):
    capture = record(branches, True)
    assert capture.verdict == "proved"
    assert {op["stream"] for op in capture.lines("op") if op["name"] == "threshold_backward"} == {1}
    assert {op["stream"] for op in capture.lines("op") if op["name"] == "mm"} == {0, 1}
    verdict, lines = record(branches, False).check()
    assert verdict == "faulty"
    assert "loss.backward()" in lines


def test_a_tensor_s_hook_runs_on_its_node_s_stream(record):
    def program():
        x, side, seen = torch.ones(2, device="cuda", requires_grad=True), torch.cuda.Stream(), []
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = x * 2
        y.register_hook(lambda grad: seen.append(torch.cuda.current_stream() == side))
        torch.cuda.current_stream().wait_stream(side)
        (grad,) = torch.autograd.grad(y.sum(), x)
        return seen, grad.tolist()

    capture = record(program)
    assert (capture.verdict, capture.result) == ("proved", ([True], [2, 2]))


@pytest.mark.parametrize("is_reentrant", [True, False])
def test_checkpoints_and_offloading_on_a_side_stream_are_proved(record, is_reentrant):
    def program():
        with torch.cuda.stream(torch.cuda.Stream()):
            model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Tanh()).cuda()
            x = torch.ones(2, 4, device="cuda", requires_grad=True)
            checkpoint(model, x, use_reentrant=is_reentrant).sum().backward()
            with torch.autograd.graph.save_on_cpu(pin_memory=True):
                model(x).sum().backward()
        return x.grad.is_cuda

    capture = record(program)
    assert (capture.verdict, capture.result) == ("proved", True)
    assert {op["stream"] for op in capture.lines("op")} <= {1, None}


def test_a_model_on_two_devices_is_proved_with_no_wait_of_the_host(record):
    def program():
        first, second = nn.Linear(4, 4, device="cuda:0"), nn.Linear(4, 4, device="cuda:1")
        for _ in range(2):
            second(first(torch.ones(4, device=0)).to(1)).sum().backward()
        return first.weight.grad.device.index, second.weight.grad.device.index

    capture = record(program)
    assert (capture.verdict, capture.result) == ("proved", (0, 1))
    assert capture.lines("synchronize") == []


@pytest.mark.parametrize("waits", [True, False])
def test_a_query_orders_only_a_program_that_heeds_it(record, waits):
    def program():
        a, done = torch.ones(4, device="cuda"), torch.cuda.Event()
        done.record()
        if not done.query() and waits:
            done.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            return a * 2

    assert record(program).verdict == ("proved" if waits else "faulty")


@pytest.mark.parametrize("waits", [True, False])
@pytest.mark.parametrize("keeps_array", [True, False])
def test_numpy_s_writes_to_pinned_memory_are_seen(record, waits, keeps_array):
    def program():
        staging = torch.zeros(4).pin_memory()
        array = staging.numpy() if keeps_array else None
        for k in range(1, 3):
            (array if keeps_array else staging.numpy())[:] = k
            staging.cuda(non_blocking=True)
            if waits:
                torch.cuda.synchronize()

    assert record(program).verdict == ("proved" if waits else "faulty")


@pytest.mark.parametrize("waits", [True, False])
@pytest.mark.parametrize(
    "read", [lambda t: torch.save(t, io.BytesIO()), np.from_dlpack, lambda t: torch.tensor([t[0]])]
)
def test_reads_that_make_no_operator_are_seen(record, read, waits):
    def program():
        fetched = torch.ones(4, device="cuda").to("cpu", non_blocking=True)
        if waits:
            torch.cuda.synchronize()
        read(fetched)

    assert record(program).verdict == ("proved" if waits else "faulty")


def test_a_custom_operator_that_changes_streams_stands_in_the_way_of_a_proof(record):
    @torch.library.custom_op("verdicts::double", mutates_args=())
    def double(x: torch.Tensor, aside: bool) -> torch.Tensor:
        with torch.cuda.stream(torch.cuda.Stream() if aside else None):
            return x * 2

    def program(aside):
        return double(torch.ones(4, device="cuda"), aside)

    assert [record(program, aside).verdict for aside in (False, True)] == ["proved", "inconclusive"]


def test_a_profiled_lstm_runs_under_autocast(record, capfd):
    def program():
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            with torch.autocast("cuda", dtype=torch.float16):
                y, _ = nn.LSTM(4, 4).cuda()(torch.ones(3, 2, 4, device="cuda"))
            y.sum().backward()
        return y.is_cuda

    capture = record(program)
    assert (capture.verdict, capture.result) == ("proved", True)
    assert "Failed to record" not in capfd.readouterr().err


def test_numpy_s_reads_of_a_copy_s_target_stand_in_the_way_of_a_proof(record):
    def program():
        staging = torch.zeros(4).pin_memory()
        array = staging.numpy()
        staging.copy_(torch.ones(4, device="cuda"), non_blocking=True)
        return array.sum()

    assert record(program).verdict == "inconclusive"


@pytest.mark.parametrize("waits", [True, False])
def test_another_thread_s_work_is_recorded(record, waits):
    def program():
        a, side = torch.zeros(4, device="cuda"), torch.cuda.Stream()
        torch.cuda.synchronize()

        def fill():
            with torch.cuda.stream(side):
                a.fill_(1)

        thread = threading.Thread(target=fill)
        thread.start()
        thread.join()
        if waits:
            torch.cuda.current_stream().wait_stream(side)
        return a.sum().item()

    capture = record(program)
    assert capture.verdict == ("proved" if waits else "faulty")
    assert "Several threads" in capture.lines("notice")[0]["text"]
