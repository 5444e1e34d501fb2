"""Rare programs, each of which once gave a traceback, a hang or a wrong value."""

import numpy as np
import pytest

from runtime import EagerRun, Graph, InputError, Run, compile_graph
from runtime.graph.model import Node
from runtime.graph.types import ValueType
from tests.support.documents import body, constant, graph_json, node, read, tensor
from tests.support.modes import finished, in_both_modes, sink_run

FLAG = {"flag": tensor([], "bool")}


def for_other_sizes(*nodes, output):
    """A branch that runs `nodes`, in a graph whose `x` gets the size 1 and not the 6 they need."""
    tensors = FLAG | {"x": tensor(["n"]), "grid": constant([2, 3], "int64")}
    tensors |= {"two": constant(2, "int64")}
    arms = {"then_branch": body("", output, *nodes), "else_branch": body("", "x")}
    return read(graph_json(tensors, "x flag", "y", node("If", "flag", "y", **arms)))


MISFIT = node("Reshape", "x grid", "row", name="misfit")


@in_both_modes
@pytest.mark.parametrize(
    "graph",
    [
        for_other_sizes(MISFIT, output="row"),
        for_other_sizes(
            node("Loop", "two", "rows", body=body("i go", "go row", MISFIT)), output="rows"
        ),
    ],
    ids=["plain", "scanned"],
)
def test_a_branch_for_other_sizes_fails_only_when_it_is_taken(start, graph):
    assert finished(start(graph, {"x": [5], "flag": False}))["y"].tolist() == [5]
    run = start(graph, {"x": [5], "flag": True})
    run.resume()
    assert "Node 'misfit'" in "".join(run.notices)
    assert "does not fit the sizes" in run.failure.message


def test_each_branch_that_fails_has_a_notice_unless_it_lies_behind_another_failure():
    def choice(name, *nodes):
        misfit = node("Reshape", "x grid", f"{name}_row", name=name)
        arms = {"then_branch": body("", f"{name}_row", misfit, *nodes)}
        return node("If", "flag", f"{name}_y", **arms, else_branch=body("", "x"))

    tensors = FLAG | {"x": tensor(["n"]), "grid": constant([2, 3], "int64")}
    nodes = choice("first", choice("hidden")), choice("second"), choice("third")
    sink = compile_graph(read(graph_json(tensors, "x flag", "first_y second_y third_y", *nodes)))
    failures = [notice for notice in sink.notices if "fails if it is taken" in notice]
    assert [notice.split("'")[1] for notice in failures] == ["first", "second", "third"]


@pytest.mark.parametrize(
    ("op", "inputs", "entry", "attrs", "shape"),
    [
        ("Pad", ["x", "pads", "", "list"], 1, {}, (1, 3)),
        ("Resize", ["x", "", "", "list"], 4, {"axes": [0]}, (4, 1)),
    ],
)
def test_a_failing_branch_does_not_spoil_a_later_one(op, inputs, entry, attrs, shape):
    tensors = FLAG | {"x": tensor(["n", 1]), "grid": constant([2, 3], "int64")}
    tensors |= {"pads": constant([1, 1], "int64"), "short": constant([entry], "int64")}
    misfit = body("", "grid", node("Reshape", "x grid", "row"))
    sound = body("", "made", node(op, "", "made", **attrs) | {"inputs": inputs})
    nodes = [
        node("If", "flag", "list", then_branch=misfit, else_branch=body("", "short")),
        node("If", "flag", "y", then_branch=body("", "x"), else_branch=sound),
    ]
    run = Run(compile_graph(read(graph_json(tensors, "x flag", "y", *nodes))), {"flag": False})
    run.resume()
    assert (run.status, run.outputs()["y"].shape) == ("finished", shape)


@in_both_modes
def test_a_scan_of_a_function_that_never_returns_is_refused(start):
    spin = body("v", "w", node("Call", "v", "w", function="spin"))
    step = body("i go", "go row", node("Call", "x", "row", function="spin"))
    loop = node("Loop", "n", "rows", body=step, name="scanning")
    tensors = {"x": tensor(), "n": tensor([], "int64")}
    with pytest.raises(InputError, match=r"'scanning'.*never"):
        start(read(graph_json(tensors, "x n", "rows", loop, functions={"spin": spin})))


def idle_loop():
    loop = node("Loop", "", "", body=body("i go", "go"))
    return read(graph_json({"x": tensor()}, "x", "x", loop))


def test_an_endless_loop_without_kernels_pauses_as_a_sink_and_fails_eagerly():
    sink, eager = sink_run(idle_loop()), EagerRun(idle_loop())
    for run in (sink, eager):
        run.resume(max_steps=100)
    assert (sink.status, eager.status) == ("paused", "failed")
    assert "without launching a kernel" in eager.failure.message


def test_eager_iterations_without_kernels_take_no_time():
    run = EagerRun(read(graph_json({"x": tensor()}, "x", "x")), sink_size=2**31 - 1)
    assert (run.status, run.state().iteration) == ("finished", 2**31 - 1)


@in_both_modes
def test_a_condition_of_open_shape_must_hold_one_value(start):
    arms = {"then_branch": body("", "flags"), "else_branch": body("", "flags")}
    tensors = {"flags": tensor(["n"], "bool")}
    graph = read(graph_json(tensors, "flags", "y", node("If", "flags", "y", **arms)))
    run = start(graph, {"flags": [True, False]}, dynamic=["n"])
    run.resume()
    assert "'flags' is bool[2]. Switch on a tensor that holds one value." in run.failure.message


@in_both_modes
def test_an_input_that_is_left_out_gets_its_default_in_every_execution(start):
    run = start(read(graph_json({"x": constant(3.0)}, "x", "y", node("Neg", "x", "y"))), {"x": 8})
    assert finished(run)["y"] == -8
    run.restart()
    assert finished(run)["y"] == -3


@in_both_modes
@pytest.mark.parametrize("lengths", [(2, 3), (3, 2)])
def test_scan_inputs_of_different_lengths_fail_and_are_not_cut(start, lengths):
    scan = node(
        "Scan", "a b", "y", num_scan_inputs=2, body=body("p q", "r", node("Add", "p q", "r"))
    )
    tensors = {name: tensor([length]) for name, length in zip("ab", lengths, strict=True)}
    run = start(read(graph_json(tensors, "a b", "y", scan)))
    run.resume()
    assert "Scan_y" in run.failure.message
    assert "out of range" in run.failure.message


def test_branches_nested_beyond_pythons_stack_are_refused():
    graph = leaf = Graph(outputs=("flag",), nodes=())
    for depth in range(2000):
        arms = {"then_branch": graph, "else_branch": leaf}
        branch = Node(op="If", inputs=("flag",), outputs=(f"y{depth}",), attrs=arms)
        graph = Graph(outputs=branch.outputs, nodes=(branch,))
    types = {"flag": ValueType(np.dtype(bool), ())}
    with pytest.raises(InputError, match="too deep"):
        compile_graph(
            Graph(inputs=("flag",), outputs=graph.outputs, nodes=graph.nodes, types=types)
        )


def test_pop_must_be_true_or_false():
    get = node("TensorsQueueGet", "", "y", queue="q", pop="no")
    queues = {"q": {"size": 1, "dtype": "float32", "shapes": [[]]}}
    with pytest.raises(InputError, match="'pop' is 'no'"):
        compile_graph(read(graph_json({}, "", "y", get, queues=queues)))


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("AssignSub", ["w", "list"], "the value is sequence of"),
        ("SequenceInsert", ["list", "list"], "input 1 is a sequence"),
        ("SequenceInsert", ["list", ""], "input 1 is missing"),
    ],
)
def test_an_operand_that_must_be_a_tensor_is_checked_at_compile_time(op, inputs, message):
    nodes = node("SequenceConstruct", "w", "list"), node(op, "", "y") | {"inputs": inputs}
    with pytest.raises(InputError, match=message):
        compile_graph(read(graph_json({"w": constant([1.0])}, "", "y", *nodes)))


def test_keepdims_must_be_0_or_1():
    mean = node("ReduceMean", "x", "y", keepdims=2)
    with pytest.raises(InputError, match="'keepdims' is 2"):
        compile_graph(read(graph_json({"x": tensor()}, "x", "y", mean)))
