"""What the lines of a capture say of operands, waits, frames and names."""

import ast
import sys
import types
import weakref
from importlib.machinery import ModuleSpec

import pytest
import torch
from torch.nn import functional

from runtime.record.sources import _statements


def ones(*shape):
    return torch.ones(shape or 4, device="cuda")


def after_setup(record, action):
    """The lines of an action on two device tensors and a pinned one: blocks 0, 1 and 2."""

    def program():
        tensors = ones(), ones(), torch.ones(4, pin_memory=True)
        torch.cuda.Event().record()
        action(*tensors)

    lines = record(program).lines("op", "synchronize", "record")
    return lines[[line["type"] for line in lines].index("record") + 1 :]


ACCESSES = {
    "new": (lambda a, b, p: a + b, [(0, [0, 1], [3])]),
    "in place": (lambda a, b, p: a.add_(b), [(0, [0, 1], [0])]),
    "out": (lambda a, b, p: torch.neg(a, out=b), [(0, [0], [1])]),
    "copy": (lambda a, b, p: a.copy_(b), [(0, [1], [0])]),
    "random": (lambda a, b, p: a.normal_(), [(0, [], [0])]),
    "like": (lambda a, b, p: torch.zeros_like(a), [(0, [], [3])]),
    "empty": (lambda a, b, p: (a.new_empty(2), torch.empty_like(a)), []),
    "views": (lambda a, b, p: (a[1:].view(-1, 1).t_(), a.detach(), a.split(2)), []),
    "lists": (lambda a, b, p: torch._foreach_mul_([a, b], 2), [(0, [0, 1], [0, 1])]),
    "pageable": (lambda a, b, p: torch.ones(4) + 1, []),
    "pinned": (lambda a, b, p: p.zero_(), [(None, [], [2])]),
    "pinned list": (lambda a, b, p: p.tolist(), [(None, [2], [])]),
    "pinned item": (lambda a, b, p: p[0].item(), [(None, [2], [])]),
    "pinned scalar": (lambda a, b, p: a * p[0], [(None, [2], []), (0, [0], [3])]),
    "fetch": (lambda a, b, p: a.to("cpu", non_blocking=True), [(0, [0], [3])]),
}


@pytest.mark.parametrize("name", ACCESSES)
def test_an_operator_reads_and_writes_what_it_should(record, name):
    action, expected = ACCESSES[name]
    assert [
        (op["stream"], [read[0] for read in op["reads"]], [write[0] for write in op["writes"]])
        for op in after_setup(record, action)
    ] == expected


@pytest.mark.parametrize("is_training", [True, False])
def test_batch_norm_writes_its_statistics_in_training(record, is_training):
    def normalise(a, b, _):
        functional.batch_norm(ones(2, 4), a, b, training=is_training)

    written = {write[0] for write in after_setup(record, normalise)[-1]["writes"]}
    assert ({0, 1} <= written) == is_training


def test_an_operand_has_its_strides(record):
    capture = record(lambda: ones(4, 6).half()[1:, ::2].zero_())
    assert capture.lines("op")[-1]["writes"] == [[1, 12, "float16", 2, [3, 3], [6, 2]]]


def in_inference_mode(a, b, p):
    with torch.inference_mode():
        a.sum().item()


# The order of the last operator and any wait of the host.
WAITS = {
    "item": (lambda a, b, p: a[0].item(), "op wait"),
    "inference": (in_inference_mode, "op wait"),
    "bool": (lambda a, b, p: bool(a[0]), "op wait"),
    "equal": (lambda a, b, p: torch.equal(a, b), "op wait"),
    "tolist": (lambda a, b, p: a.tolist(), "op wait"),
    "print": (lambda a, b, p: repr(a), "op wait"),
    "fetch": (lambda a, b, p: a.cpu(), "op wait"),
    "send": (lambda a, b, p: p.cuda(), "op wait"),
    "from data": (lambda a, b, p: torch.tensor([1], device="cuda"), "op wait"),
    "to pageable": (lambda a, b, p: torch.ones(4).copy_(a, non_blocking=True), "op wait"),
    "nonzero": (lambda a, b, p: a.nonzero(), "wait op"),
    "mask": (lambda a, b, p: a[b > 0], "wait op"),
    "list index": (lambda a, b, p: a[[0, 1]], "wait op"),
    "unique": (lambda a, b, p: a.unique(), "wait op"),
    "to pinned": (lambda a, b, p: p.copy_(a, non_blocking=True), "op"),
    "from pageable": (lambda a, b, p: torch.ones(4).cuda(non_blocking=True), "op"),
    "cast": (lambda a, b, p: a.to(a.device, torch.half), "op"),
    "device index": (lambda a, b, p: a[b.long()], "op"),
    "masked number": (lambda a, b, p: a.__setitem__(b > 0, 1), "op"),
    "one hot": (lambda a, b, p: functional.one_hot(a.long(), 3), "op"),
    "clip": (lambda a, b, p: torch.nn.utils.get_total_norm([a, b]), "op"),
}


@pytest.mark.parametrize("name", WAITS)
def test_the_host_waits_where_it_would_on_cuda(record, name):
    action, expected = WAITS[name]
    kinds = ["op" if line["type"] == "op" else "wait" for line in after_setup(record, action)]
    assert " ".join(kinds[-len(expected.split()) :]) == expected
    assert kinds.count("wait") == expected.count("wait")


def test_streams_and_tensors_get_the_user_s_names_and_are_not_kept_alive(record):
    class Loader:
        def __init__(self):
            self.streams = [torch.cuda.Stream(), torch.cuda.Stream()]

        def load(self):
            batch = {"images": ones()}
            storage = weakref.ref(batch["images"].untyped_storage())
            with torch.cuda.stream(self.streams[1]):
                batch["images"].zero_()
            del batch
            return storage() is None

    capture = record(lambda: Loader().load())
    assert capture.result
    assert capture.lines("stream")[-1]["name"] == "self.streams[1]"
    assert [line["name"] for line in capture.lines("name")] == ["batch['images']"]
    frames = {frame["id"]: frame for frame in capture.lines("frame")}
    enter, leave = capture.lines("set_stream")
    assert (enter["is_exit"], leave["is_exit"]) == (False, True)
    assert frames[enter["frame"]]["text"] == "with torch.cuda.stream(self.streams[1]):"
    caller = frames[frames[enter["frame"]]["frame"]]
    assert (caller["text"], caller["statement"]) == ("capture = record(lambda: Loader().load())", 0)


def test_a_statement_is_where_a_new_line_can_go():
    marked = [
        ("x = f(", 1),
        ("    1)", 1),
        ("for k in g():", 0),
        ("    with a(), \\", 4),
        ("         b():", 4),
        ("        h()", 6),
        ("if p():", 7),
        ("    h(); h()", 0),
        ("elif q():", 0),
        ("    h()", 10),
        ("else: h()", 0),
        ("while p(): h()", 0),
    ]
    source = "\n".join(line for line, _ in marked)
    ast.parse(source)
    found = _statements(source)
    assert [found.get(k + 1, 0) for k in range(len(marked))] == [start for _, start in marked]


def test_a_bound_ends_the_capture_and_lets_the_block_go_on(record):
    capture = record(lambda: sum(ones() for _ in range(5)).tolist(), max_operators=3)
    assert (len(capture.lines("op")), capture.result) == (3, [5] * 4)
    assert capture.lines()[-1]["status"] == "stopped"
    assert capture.verdict == "inconclusive"


def test_what_cannot_be_seen_is_said(record):
    def early():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            ones()
        return graph

    graph = record(early).result

    def program():
        graph.replay()
        torch.cuda.Event(external=True)
        return torch.compile(lambda x: x + 1, fullgraph=True)(ones()).tolist()

    capture = record(program)
    assert (capture.verdict, capture.result) == ("inconclusive", [2] * 4)
    texts = [line["text"] for line in capture.lines("unseen")]
    for text, word in zip(texts, ("graph", "external", "torch.compile"), strict=True):
        assert word in text


def test_a_triton_launch_is_named(record, monkeypatch, tmp_path):
    class JITFunction:
        __name__ = "add_kernel"

        def run(self):
            raise AssertionError

    for name in ("triton", "triton.runtime", "triton.runtime.jit"):
        module = types.ModuleType(name)
        module.__spec__, module.JITFunction = ModuleSpec(name, None), JITFunction
        monkeypatch.setitem(sys.modules, name, module)
    with pytest.raises(NotImplementedError, match=r"test_lines.py:\d+: .* kernel add_kernel"):
        record(lambda: JITFunction().run())
    assert '"text":"the Triton kernel add_kernel"' in (tmp_path / "capture.jsonl").read_text()
