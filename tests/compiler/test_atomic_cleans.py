from dataclasses import replace

import numpy as np
import pytest

from runtime import InputError, compile_graph, read_model
from tests.support.documents import (
    EXAMPLES,
    body,
    constant,
    graph_json,
    node,
    outputs_of,
    read,
    tensor,
)

SINK = compile_graph(read_model(EXAMPLES / "atomic_cleans.json"))
CLEANS = {task.source: index for index, task in enumerate(SINK.tasks) if task.type == "clean"}
ON_OUTPUT = {"atomic_output_clean_indexs": [0]}


def without(sink, index):
    return replace(sink, tasks=sink.tasks[:index] + sink.tasks[index + 1 :])


def compiled(*nodes):
    return compile_graph(read(graph_json({"x": tensor()}, "x", "y", *nodes)))


def test_outputs_and_workspaces_are_cleaned_whoever_names_them():
    cleaned = {source: SINK.tasks[index].tensors for source, index in CLEANS.items()}
    assert cleaned == {
        "sum": ("total",),
        "mean": ("mean/workspace_0",),
        "named_on_target": ("on_target",),
        "named_on_clean": ("on_clean",),
    }
    assert [value.sum() for value in outputs_of(SINK).values()] == [21, 3.5, 21, -21]


@pytest.mark.parametrize("source", CLEANS)
def test_without_its_clean_the_answer_is_wrong(source):
    assert (
        sum(np.isnan(value).any() for value in outputs_of(without(SINK, CLEANS[source])).values())
        == 1
    )


def test_a_clean_runs_on_every_pass():
    scatter = node("ScatterElements", "v where x", "w", reduction="add")
    tensors = {
        "x": constant([1, 2, 3]),
        "where": constant([0, 0, 2], "int64"),
        "n": constant(3, "int64"),
        "yes": constant(True, "bool"),
    }
    sink = compile_graph(
        read(
            graph_json(
                tensors,
                "x",
                "y",
                node("Loop", "n yes x", "y", body=body("i go v", "go w", scatter)),
            )
        )
    )
    assert [task.type for task in sink.tasks].count("clean") == 1
    assert outputs_of(sink)["y"].tolist() == [10, 2, 12]


def test_a_clean_node_may_take_its_target_as_its_input():
    sink = compiled(
        node("MemSet", "y", "", name="zero", automic_add_mem_size=[512]),
        node("Neg", "x", "y", **ON_OUTPUT),
    )
    assert [(task.name, task.writes) for task in sink.tasks[:1]] == [("zero", ("y",))]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            [
                node("AtomicAddrClean", "y", "", automic_add_mem_size=[1, 2]),
                node("Neg", "x", "y", **ON_OUTPUT),
            ],
            "1 buffers.*2 sizes",
        ),
        (
            [node("AtomicAddrClean", "", "t", **ON_OUTPUT), node("Add", "x t", "y")],
            "through a Depend",
        ),
        ([node("Neg", "x", "y", atomic_workspace_clean_indexs=[0])], "has 0 workspaces"),
    ],
)
def test_a_clean_that_names_the_wrong_thing_is_refused(nodes, message):
    with pytest.raises(InputError, match=message):
        compiled(*nodes)
