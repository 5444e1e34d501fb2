import numpy as np
import pytest

from runtime import InputError, Run, compile_graph
from tests.support.documents import (
    body,
    constant,
    graph_json,
    node,
    outputs_of,
    read,
    run_to_end,
    tensor,
)

X = np.array([1, -2, 3, -4], np.float32)
COUNTS = {"zero": constant(0, "int64"), "one": constant(1, "int64"), "n": tensor([], "int64")}


def results(document, **inputs):
    """The outputs, which must not depend on streams or schedule."""
    graph = read(document)
    found = [
        {name: value.tolist() for name, value in outputs_of(sink, inputs, seed).items()}
        for sink in (compile_graph(graph, streams=1), compile_graph(graph, streams=4))
        for seed in range(4)
    ]
    assert all(other == found[0] for other in found)
    return found[0]


def countdown(name, then, delta):
    """A function that adds `delta` to the variable, and tail-calls `then` until n is zero."""
    again = body(
        "",
        "r",
        node("AssignAdd", f"total {delta}", "updated"),
        node("Sub", "k one", "fewer"),
        node("Call", "fewer b a", "r", function=then),
    )
    done = body("", "a")
    test = node("Greater", "k zero", "more")
    return {
        name: body(
            "k a b", "out", test, node("If", "more", "out", then_branch=again, else_branch=done)
        )
    }


def ping_pong():
    tensors = COUNTS | {"total": constant(0.0), "two": constant(2.0), "ten": constant(10.0)}
    functions = countdown("ping", "pong", "two") | countdown("pong", "ping", "ten")
    start = node("Call", "n two ten", "last", function="ping")
    return graph_json(tensors, "n", "last total", start, functions=functions)


@pytest.mark.parametrize("n", [0, 1, 2, 7])
def test_mutually_recursive_functions_swap_their_arguments_and_update_a_variable(n):
    total = 2 * ((n + 1) // 2) + 10 * (n // 2)
    assert results(ping_pong(), n=n) == {"last": 10 if n % 2 else 2, "total": total}


def test_tail_calls_need_no_stack_and_variables_last_between_executions():
    run = run_to_end(compile_graph(read(ping_pong())), {"n": 2000})
    run.restart({"n": 2})
    run.resume()
    assert run.tensor("total") == 12 * 1001
    assert run.device.pool_bytes[1] < 8192


def test_a_shared_function_returns_to_each_of_its_callers():
    square = body("v", "s", node("Mul", "v v", "s"))
    fourth = body(
        "v",
        "f",
        node("Call", "v", "s", function="square"),
        node("Call", "s", "f", function="square"),
    )
    document = graph_json(
        {"x": tensor()},
        "x",
        "y",
        node("Call", "x", "a", function="square"),
        node("Call", "x", "b", function="fourth"),
        node("Neg", "x", "c"),
        node("Call", "c", "d", function="square"),
        node("Sum", "a b c d", "y"),
        functions={"square": square, "fourth": fourth},
    )
    assert results(document, x=X) == {"y": (2 * X**2 + X**4 - X).tolist()}
    assert [t.op_type for t in compile_graph(read(document)).tasks].count("Mul") == 1


def test_true_recursion_is_refused_by_name():
    deeper = body("v", "w", node("Call", "v", "r", function="deeper"), node("Neg", "r", "w"))
    document = graph_json(
        {"x": tensor()},
        "x",
        "y",
        node("Call", "x", "y", function="deeper"),
        functions={"deeper": deeper},
    )
    with pytest.raises(InputError, match="'deeper' calls itself"):
        compile_graph(read(document))


def test_a_variable_is_read_before_it_is_assigned_unless_the_reader_depends_on_that():
    document = graph_json(
        {"x": tensor(), "w": constant([1.0] * 4)},
        "x",
        "old new",
        node("Neg", "w2", "new"),
        node("Assign", "w x", "w2"),
        node("Identity", "w", "old"),
    )
    assert results(document, x=X) == {"old": [1] * 4, "new": (-X).tolist()}


@pytest.mark.parametrize("n", [0, 1, 2, 4])
def test_carried_values_are_assigned_all_at_once(n):
    rotate = body("i go p q r", "go q2 r p p", node("Reshape", "q four", "q2"))
    tensors = COUNTS | {
        "x": tensor(),
        "four": constant([4], "int64"),
        "yes": constant(True, "bool"),
    }
    document = graph_json(
        tensors,
        "x n",
        "a b c seen",
        node("Neg", "x", "m"),
        node("Abs", "x", "s"),
        node("Loop", "n yes x m s", "a b c seen", body=rotate),
    )
    cycle = [X.tolist(), (-X).tolist(), abs(X).tolist()] * 3
    expected = dict(zip("abc", cycle[n:], strict=False)) | {"seen": cycle[:n]}
    assert results(document, x=X, n=n) == expected


def test_subgraphs_shadow_names_capture_across_levels_and_return_outer_values():
    inner = node("If", "yes", "picked", then_branch=body("", "outer"), else_branch=body("", "x"))
    loop = body("i go x", "go next", inner, node("Add", "x picked", "next"))
    document = graph_json(
        COUNTS | {"x": tensor(), "yes": tensor([], "bool")},
        "x n yes",
        "y",
        node("Abs", "x", "outer"),
        {**node("Loop", "", "y", body=loop), "inputs": ["n", "", "x"]},
    )
    assert results(document, x=X, n=2, yes=True) == {"y": (X + 2 * abs(X)).tolist()}
    assert results(document, x=X, n=2, yes=False) == {"y": (4 * X).tolist()}


def test_a_branch_that_a_constant_rules_out_is_neither_checked_nor_emitted():
    broken = body("", "b", node("Reshape", "x five", "b"))
    document = graph_json(
        {"x": tensor(), "five": constant([5], "int64"), "no": constant(False, "bool")},
        "x",
        "y",
        node("If", "no", "y", then_branch=broken, else_branch=body("", "e", node("Neg", "x", "e"))),
    )
    assert [task.op_type for task in compile_graph(read(document)).tasks] == ["Neg", "EndGraph"]


def test_an_endless_loop_compiles_and_pauses():
    forever = body("i go v", "go w", node("Neg", "v", "w"))
    document = graph_json(
        {"x": tensor()}, "x", "y", {**node("Loop", "", "y", body=forever), "inputs": ["", "", "x"]}
    )
    run = Run(compile_graph(read(document)))
    run.resume(max_steps=500)
    assert (run.status, run.position) == ("paused", 500)


def test_a_pinned_stream_serves_several_blocks():
    arm = body("", "t", node("Neg", "v", "t", name="inside", stream=5))
    loop = body(
        "i go v",
        "go w",
        node("Less", "i one", "first", stream=5),
        node("If", "first", "w", then_branch=arm, else_branch=body("", "v")),
    )
    document = graph_json(
        COUNTS | {"x": tensor(), "yes": constant(True, "bool")},
        "x n",
        "y",
        node("Abs", "x", "a", stream=5),
        node("Loop", "n yes a", "y", body=loop),
    )
    assert results(document, x=X, n=3) == {"y": (-abs(X)).tolist()}
    assert [t.stream for t in compile_graph(read(document)).tasks if t.name == "inside"] == [5]


def test_a_branch_meant_for_other_sizes_fails_only_if_it_is_taken():
    arms = {
        "then_branch": body("", "t", node("Add", "x three", "t", name="odd")),
        "else_branch": body("", "x"),
    }
    tensors = {"x": tensor(["n"]), "c": tensor([], "bool"), "three": constant([1, 2, 3])}
    sink = compile_graph(
        read(graph_json(tensors, "x c", "y", node("If", "c", "y", **arms))), dims={"n": 4}
    )
    assert "'odd'" in sink.notices[0]
    assert outputs_of(sink, {"x": X, "c": False})["y"].tolist() == X.tolist()
    assert "do not broadcast" in run_to_end(sink, {"c": True}).failure.message


def test_a_scan_does_not_see_its_own_assignments():
    double = body("row", "out", node("AssignAdd", "w w", ""), node("Neg", "row", "out"))
    document = graph_json(
        {"w": constant([10, 20])}, "", "y", node("Scan", "w", "y", body=double, num_scan_inputs=1)
    )
    assert results(document) == {"y": [-10, -20]}


@pytest.mark.parametrize(
    ("position", "expected"), [(0, [9, 1, 2]), (2, [1, 2, 9]), (-1, [1, 9, 2])]
)
def test_sequences_unbind_insert_and_are_outputs(position, expected):
    document = graph_json(
        COUNTS | {"x": tensor([2]), "nine": constant(9.0)},
        "x n",
        "s",
        node("SplitToSequence", "x one", "rows", keepdims=0),
        node("SequenceInsert", "rows nine n", "s"),
    )
    assert results(document, x=[1, 2], n=position) == {f"s.{k}": v for k, v in enumerate(expected)}
    assert "out of range" in run_to_end(compile_graph(read(document)), {"n": 7}).failure.message
