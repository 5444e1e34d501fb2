"""The parts of a real device's path that the stand-in does not take, with mocks of CUDA."""

import _thread
import threading
from types import SimpleNamespace

import torch
from torch.cuda import _gpu_trace

from runtime.record.device import PINNED, Cuda
from runtime.record.standin import StandIn, methods


def test_cuda_s_handle_0_is_the_current_device_s_default_stream(record):
    def program():
        torch.ones(1, device="cuda:0"), torch.ones(1, device="cuda:1")
        for device in (1, 0):
            with torch.cuda.device(device):
                _gpu_trace.StreamSynchronizationCallbacks.fire_callbacks(0)

    assert [line["streams"] for line in record(program).lines("synchronize")] == [[1], [0]]


def test_earlier_blocks_belong_to_the_streams_of_the_allocator_s_snapshot(monkeypatch):
    segments = [
        {"address": 4096, "stream": 0, "device": 1, "blocks": [{"size": 512}, {"size": 512}]},
        {"address": 8192, "stream": 77, "device": 1, "blocks": [{"size": 512}]},
    ]
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "memory_snapshot", lambda: segments)
    assert object.__new__(Cuda).owners() == {4096: ~1, 4608: ~1, 8192: 77}


def test_pinned_memory_keeps_one_address_and_reports_its_free(monkeypatch):
    cuda, freed = object.__new__(Cuda), []
    monkeypatch.setattr(_gpu_trace.MemoryDeallocationCallbacks, "callback_list", [freed.append])
    assert cuda.memory(torch.ones(4)) is None
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda tensor: True, raising=False)
    tensor = torch.ones(4)
    memory = cuda.memory(tensor)
    assert (memory.place, memory.size) == (PINNED, 16)
    assert cuda.memory(tensor[2:]) is memory
    del tensor
    assert freed == [memory.address]


def test_device_memory_is_its_storage_s():
    storage = SimpleNamespace(data_ptr=lambda: 4096, nbytes=lambda: 64)
    tensor = SimpleNamespace(is_cuda=True, get_device=lambda: 2, untyped_storage=lambda: storage)
    assert vars(object.__new__(Cuda).memory(tensor)) == {"place": 2, "address": 4096, "size": 64}


def test_autograd_s_own_thread_gets_the_frame_of_the_backward_call(record):
    def on_a_foreign_thread(_):
        done, stream = threading.Lock(), torch.cuda.current_stream()
        done.acquire()
        # As one of PyTorch's, it has no frame of the user's.
        calls = map(type(stream.synchronize).__call__, [stream.synchronize])
        _thread.start_new_thread(list, (zip(calls, iter(done.release, 1), strict=False),))
        done.acquire()

    def program():
        x = torch.ones(1, device="cuda", requires_grad=True)
        x.register_hook(on_a_foreign_thread)
        (x * 2).backward()

    capture = record(program)
    frames = {frame["id"]: frame["text"] for frame in capture.lines("frame")}
    assert frames[capture.lines("synchronize")[0]["frame"]] == "(x * 2).backward()"


def test_a_gradient_that_changes_streams_is_held_though_no_hook_says_so(record, monkeypatch):
    def program():
        monkeypatch.setattr(torch.Tensor, "record_stream", methods._record_stream)
        x, side = torch.ones(4, device="cuda", requires_grad=True), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = x * 2
        torch.cuda.current_stream().wait_stream(side)
        (y * 3).sum().backward()
        monkeypatch.undo()

    monkeypatch.setattr(StandIn, "reports_gradients", False)
    capture = record(program)
    [held] = capture.lines("record_stream")
    assert (held["stream"], capture.lines("op")[-1]["reads"][0][0]) == (1, held["block"])
