"""Streams, events, aliases and memory in what the compiler emits."""

from collections import Counter

import numpy as np
import pytest

from runtime import InputError, compile_graph, read_model
from runtime.sink.layout import Region, padded_size
from tests.support.documents import DATA, constant, graph_json, node, outputs_of, read, tensor


def compiled(*nodes, shape=(64,), streams=4, **tensors):
    return compile_graph(
        read(graph_json({"x": tensor(shape)} | tensors, "x", "y", *nodes)), streams=streams
    )


def chain(source, prefix, length):
    names = [source, *(f"{prefix}{link}" for link in range(length - 1)), prefix]
    return [node("Neg", names[link], names[link + 1]) for link in range(length)]


def bert(**options):
    return compile_graph(read_model(DATA / "onnx" / "bert_dynamic_axes" / "model.onnx"), **options)


@pytest.mark.parametrize(("size", "padded"), [(0, 512), (480, 512), (481, 1024), (512, 1024)])
def test_blocks_have_the_originals_padding(size, padded):
    assert padded_size(size) == padded


@pytest.mark.parametrize("streams", [1, 2, 3])
def test_branches_are_spread_with_one_record_and_one_wait_where_data_crosses(streams):
    branches = [link for name in "abc" for link in chain("r", name, 5)]
    sink = compiled(node("Relu", "x", "r"), *branches, node("Sum", "a b c", "y"), streams=streams)
    assert sink.counts.streams == streams
    for users in sink.event_tasks.values():
        assert [sink.tasks[index].type for index in users] == ["event_record", "event_wait"]
    if streams != 2:
        assert sink.counts.events == 2 * (streams - 1)


def test_a_chain_stays_on_one_stream_and_takes_turns_in_two_blocks():
    sink = compiled(*chain("x", "y", 30))
    assert (sink.counts.streams, sink.counts.events) == (1, 0)
    assert sink.layout.sizes[Region.DYNAMIC] == 2 * padded_size(256)


def test_unordered_streams_share_no_bytes():
    sink = compiled(*chain("x", "a", 6), *chain("x", "b", 6), node("Add", "a b", "y"), streams=2)
    offsets = [{sink.tensors[f"{name}{link}"].offset for link in range(5)} for name in "ab"]
    assert [len(used) for used in offsets] == [2, 2]
    assert not offsets[0] & offsets[1]


def test_reshapes_and_contiguous_splits_are_aliases_with_no_task():
    sink = compiled(
        node("Neg", "x", "a"),
        node("Reshape", "a rows", "b"),
        node("Split", "b sizes", "top rest", name="cut"),
        node("Mul", "top rest", "y"),
        shape=[6],
        rows=constant([3, 2], "int64"),
        sizes=constant([1, 2], "int64"),
    )
    assert [task.op_type for task in sink.tasks] == ["Neg", "Mul", "EndGraph"]
    assert [(split.name, split.before) for split in sink.non_tasks] == [("cut", 1)]
    addresses = [sink.layout.placements[name].address for name in ("a", "b", "top", "rest")]
    assert [address - addresses[0] for address in addresses] == [0, 0, 0, 8]
    assert outputs_of(sink, {"x": np.arange(6)})["y"].tolist() == [[0, 3], [0, 5]]


def test_a_convolution_works_in_a_planned_workspace():
    sink = compiled(node("Conv", "x w", "y"), shape=[1, 3, 8, 8], w=tensor([4, 3, 3, 3], value=1.0))
    assert sink.layout.placements[sink.tasks[0].workspaces[0]].region is Region.DYNAMIC


def test_shape_arithmetic_is_folded_away():
    ops = Counter(task.op_type for task in bert(dims={"batch": 2, "seq": 5}).tasks)
    assert not {"Shape", "Concat", "Unsqueeze", "Reshape", "ConstantOfShape"} & ops.keys()


def test_dimensions_come_from_the_inputs_an_option_or_a_stated_default():
    assert bert(inputs={"0": np.zeros((3, 4), np.int64)}).tensors["x0"].type.shape == (3, 4)
    sink = bert(dims={"seq": 5})
    assert sink.tensors["x0"].type.shape == (1, 5)
    assert "batch = 1" in sink.notices[0]
    with pytest.raises(InputError, match="Did you mean 'batch'"):
        bert(dims={"bacth": 2})


def test_ten_thousand_nodes_compile_and_run():
    branches = [link for branch in range(50) for link in chain("x", f"b{branch}_", 200)]
    sink = compiled(*branches, node("Sum", " ".join(f"b{branch}_" for branch in range(50)), "y"))
    x = np.arange(64, dtype=np.float32)
    np.testing.assert_array_equal(outputs_of(sink, {"x": x}, seed=3)["y"], 50 * x)
    assert sink.layout.sizes[Region.DYNAMIC] < 300 * padded_size(256)
