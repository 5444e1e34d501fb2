import numpy as np
import pytest

from runtime import Run, compile_graph, read_model
from tests.support.documents import (
    DATA,
    EXAMPLES,
    body,
    constant,
    graph_json,
    kernel,
    node,
    outputs_of,
    read,
    run_to_end,
    sink_json,
    tensor,
)


def state_of(run, op):
    return run.dynamic_kernel(
        next(i for i, task in enumerate(run.sink.tasks) if task.op_type == op)
    )


def test_a_data_dependent_output_gets_its_shape_in_post_execute():
    nodes = node("Abs", "x", "a"), node("NonZero", "a", "y")
    run = Run(
        compile_graph(read(graph_json({"x": tensor()}, "x", "y", *nodes))), {"x": [0, -2, 0, 4]}
    )
    assert (state_of(run, "Abs"), state_of(run, "NonZero").phase) == (None, None)
    run.resume()
    found = state_of(run, "NonZero")
    (y,) = found.outputs
    assert (y.planned, y.inferred, y.largest, y.actual) == ([1, None], [1, None], [1, 4], [1, 2])
    assert (found.kernel_type, found.is_input_dynamic_shape, found.is_output_dynamic_shape) == (
        "aicpu",
        False,
        True,
    )
    assert run.tensor("y").tolist() == [[1, 3]]


def test_the_depend_list_is_read_back_at_a_cost():
    def ranged(limit_is_input):
        tensors = {
            "zero": constant(0, "int64"),
            "one": constant(1, "int64"),
            "n": constant(3, "int64"),
        }
        tensors["y"] = tensor([None], "int64")
        document = sink_json(
            tensors, kernel("Range", "zero n one", "y"), inputs=["n"] * limit_is_input
        )
        return run_to_end(read(document))

    fixed, open_ = ranged(False), ranged(True)
    found = open_.dynamic_kernel(0)
    assert (found.have_depends, found.depend_list, found.read_back) == (True, [1], {"n": [3]})
    assert not fixed.dynamic_kernel(0).have_depends
    assert open_.state().time_us - fixed.state().time_us == pytest.approx(found.readback_us)
    assert found.readback_us > 0


def test_shapes_pass_through_a_chain_of_nops_that_have_no_task():
    document = graph_json(
        {"x": tensor(), "flat": constant([-1], "int64"), "last": constant([1], "int64")},
        "x",
        "y",
        node("NonZero", "x", "a"),
        node("Reshape", "a flat", "b"),
        node("Unsqueeze", "b last", "c"),
        node("Neg", "c", "y"),
    )
    run = run_to_end(compile_graph(read(document)), {"x": [1, 0, 1, 1]})
    assert [task.op_type for task in run.sink.tasks] == ["NonZero", "Neg", "EndGraph"]
    (source,) = state_of(run, "Neg").inputs
    assert (source.nops, source.actual) == (["Reshape → b", "Unsqueeze → c"], [3, 1])
    assert run.tensor_state("a").content == "freed"


@pytest.mark.parametrize("x", [[0, 0, 0, 0], [2, 0, 2, 1]])
def test_unique_and_compress_of_any_size_down_to_empty(x):
    nodes = (
        node("Cast", "x", "mask", to="bool"),
        node("Compress", "x mask", "kept"),
        node("Unique", "kept", "y"),
    )
    found = outputs_of(compile_graph(read(graph_json({"x": tensor()}, "x", "y", *nodes))), {"x": x})
    assert found["y"].tolist() == sorted(set(x) - {0})


@pytest.mark.parametrize(("pick", "shape"), [(True, (8,)), (False, ())])
def test_branches_of_different_shapes(pick, shape):
    arms = {
        "then_branch": body("", "t", node("Concat", "x x", "t", axis=0)),
        "else_branch": body("", "e", node("ReduceMax", "x", "e", keepdims=0)),
    }
    document = graph_json(
        {"x": tensor(), "c": tensor([], "bool")}, "x c", "y", node("If", "c", "y", **arms)
    )
    assert outputs_of(compile_graph(read(document)), {"c": pick})["y"].shape == shape


def test_a_decoder_appends_a_token_each_pass():
    graph = read_model(EXAMPLES / "decoder.json")
    tokens = [3, 1]
    for _ in range(6):
        tokens.append(
            int((np.sin(graph.values["embedding"][tokens].sum(0)) @ graph.values["head"]).argmax())
        )
    assert outputs_of(compile_graph(graph))["tokens"].tolist() == tokens


def test_one_sink_takes_several_batch_sizes():
    folder = DATA / "onnx" / "bert_dynamic_axes"
    sink = compile_graph(read_model(folder / "model.onnx"), dynamic=["batch", "seq"])
    with Run(sink) as run:
        for k in (0, 1, 0):
            run.restart(dict(np.load(folder / f"inputs_{k}.npz")))
            run.resume()
            (found,), (expected,) = (
                run.outputs().values(),
                np.load(folder / f"outputs_{k}.npz").values(),
            )
            np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4, strict=True)
    assert run.device.used_bytes == 0


def test_a_shape_that_breaks_the_plan_fails_its_task_and_names_both():
    tensors = {"x": constant([1, 1, 1, 0]), "y": tensor([1, 2], "int64")}
    run = run_to_end(read(sink_json(tensors, kernel("NonZero", "x", "y"))))
    assert "planned as int64[1, 2], but its actual shape is [1, 3]" in run.failure.message
    assert run.dynamic_kernel(0).phase == "post_execute"
