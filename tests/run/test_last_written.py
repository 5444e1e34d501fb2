"""A read says when bytes are not a tensor's value, and `last_written` gives that value."""

from contextlib import suppress

import numpy as np
import onnx
import onnxruntime
import pytest

from runtime import EagerRun, InputError, Run, StaleTensorWarning, compile_graph, read_model
from tests.support.documents import (
    DATA,
    EXAMPLES,
    constant,
    graph_json,
    kernel,
    node,
    read,
    run_to_end,
    sink_json,
    tensor,
)

pytestmark = pytest.mark.filterwarnings("error::runtime.StaleTensorWarning")

HALVES = {
    "x": constant([1, 2]),
    "whole": tensor([4], offset=0),
    "low": tensor([2], alias_of="whole", offset=0),
    "high": tensor([2], alias_of="whole", offset=8),
    "other": tensor([2], offset=0),
}


def intermediates(path, inputs):
    model = onnx.load(path)
    names = [name for step in model.graph.node for name in step.output]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return dict(zip(names, session.run(names, inputs), strict=True))


@pytest.mark.parametrize("mode", ["sink", "eager"])
def test_every_intermediate_of_a_finished_run_is_onnxruntimes(mode):
    path = DATA / "onnx" / "branches_cnn" / "model.onnx"
    graph = read_model(path)
    sink = compile_graph(graph)
    inputs = Run(sink).inputs
    run = Run(sink, inputs, seed=3) if mode == "sink" else EagerRun(graph, inputs)
    run.resume()
    before, recovered = run.state(), 0
    for name, expected in intermediates(path, inputs).items():
        if name in sink.tensors:
            recovered += run.tensor_state(name).content != "valid"
            np.testing.assert_allclose(run.last_written(name), expected, rtol=1e-4, atol=1e-5)
    assert recovered > 5
    assert run.state() == before


@pytest.mark.parametrize("mode", ["sink", "eager"])
@pytest.mark.parametrize("example", ["while_if.onnx", "decoder.json", "mask_select.onnx"])
def test_it_is_what_stepping_saw_last(example, mode):
    graph = read_model(EXAMPLES / example)
    run = Run(compile_graph(graph), seed=1) if mode == "sink" else EagerRun(graph)
    seen, compared = {}, 0
    while run.status == "paused" and run.position < 120:
        run.step()
        for name in run.last_writes():
            seen.pop(name, None)
            with suppress(InputError):
                seen[name] = run.tensor(name)
        if run.position % 40 == 0 or run.status != "paused":
            for name, expected in seen.items():
                if run.tensor_state(name).content != "valid":
                    compared += 1
                    np.testing.assert_array_equal(run.last_written(name), expected, name)
    assert compared


def test_a_read_of_reused_bytes_warns_at_the_callers_line():
    tasks = kernel("Neg", "x", "low"), kernel("Abs", "x", "high"), kernel("Add", "x x", "other")
    run = run_to_end(read(sink_json(HALVES, *tasks)))
    with pytest.warns(StaleTensorWarning, match=r"overwritten.*last_written\('whole'\)") as caught:
        assert run.tensor("whole").tolist() == [2, 4, 1, 2]
    assert caught[0].filename == __file__
    assert run.tensor("high").tolist() == [1, 2]
    assert run.last_written("whole").tolist() == [-1, -2, 1, 2]
    assert run.last_written("low").tolist() == [-1, -2]


def test_a_part_that_was_reused_before_the_last_write_is_found():
    tasks = kernel("Neg", "x", "low"), kernel("Add", "x x", "other"), kernel("Abs", "x", "high")
    run = run_to_end(read(sink_json(HALVES, *tasks)))
    assert run.tensor_state("whole").content == "overwritten"
    assert run.last_written("whole").tolist() == [-1, -2, 1, 2]


def test_bytes_that_nothing_has_written_are_not_passed_off_as_a_value():
    run = Run(read(sink_json(HALVES, kernel("Abs", "x", "high"))))
    with pytest.warns(StaleTensorWarning, match="is unwritten"):
        run.tensor("whole")
    with pytest.raises(InputError, match="nothing has written it yet"):
        run.last_written("whole")
    run.resume()
    assert run.tensor_state("whole").unwritten_bytes == 8
    for read_it in run.tensor, run.last_written:
        with pytest.warns(StaleTensorWarning, match="8 of its bytes"):
            np.testing.assert_array_equal(read_it("whole"), [np.nan, np.nan, 1, 2])


def test_an_input_whose_bytes_are_reused_is_as_it_was_given():
    tensors = {"x": tensor([2], offset=0), "y": tensor([2]), "z": tensor([2], offset=0)}
    sink = read(sink_json(tensors, kernel("Neg", "x", "y"), kernel("Exp", "y", "z"), inputs=["x"]))
    assert run_to_end(sink, {"x": [3, 4]}).last_written("x").tolist() == [3, 4]


def test_freed_tensors_come_back_even_if_their_own_writer_frees_them():
    tensors = {"x": tensor(["n"]), "a": tensor(["n"]), "unused": tensor(["n"])}
    tensors["row"] = tensor([1, "n"], alias_of="a", view={"op": "Flatten", "attrs": {"axis": 0}})
    tasks = (
        kernel("Neg", "x", "a", frees=["x"]),
        kernel("Abs", "a", "unused", frees=["a", "unused"]),
    )
    run = run_to_end(read(sink_json(tensors, *tasks, inputs=["x"])), {"x": [3, -4]})
    with pytest.raises(InputError, match="last_written"):
        run.tensor("a")
    found = [run.last_written(name).tolist() for name in ("x", "a", "row", "unused")]
    assert found == [[3, -4], [-3, 4], [[-3, 4]], [3, 4]]
    assert (run.status, run.position, run.device.slots) == ("finished", 2, {})


def test_an_unknown_value_stays_unknown_after_its_bytes_are_reused():
    tasks = kernel("Mystery", "x", "low", opaque=True), kernel("Neg", "x", "other")
    with pytest.raises(InputError, match="do not run here"):
        run_to_end(read(sink_json(HALVES, *tasks))).last_written("low")


@pytest.mark.parametrize("mode", ["sink", "eager"])
def test_a_failed_run_gives_what_came_before_and_stays_failed(mode):
    tensors = {"x": constant([1, 2]), "i": constant([9], "int64")}
    nodes = [
        node("Neg", "x", "a"),
        node("Abs", "a", "b"),
        node("Exp", "b", "c"),
        node("Gather", "c i", "y"),
    ]
    graph = read(graph_json(tensors, "x i", "y", *nodes))
    run = Run(compile_graph(graph)) if mode == "sink" else EagerRun(graph)
    run.resume()
    before = run.state()
    assert run.last_written("a").tolist() == [-1, -2]
    with pytest.raises(InputError, match="nothing has written it yet"):
        run.last_written("y")
    assert (run.status, run.state()) == ("failed", before)


def test_a_replay_that_is_cancelled_leaves_the_run_where_it_was():
    def cancel(_):
        raise KeyboardInterrupt

    idle = [kernel("Abs", "x", "high")] * 50
    run = run_to_end(
        read(sink_json(HALVES, *idle, kernel("Neg", "x", "low"), kernel("Abs", "x", "other")))
    )
    with pytest.raises(KeyboardInterrupt):
        run.last_written("low", progress=cancel)
    assert (run.position, run.tensor("other").tolist()) == (52, [1, 2])
