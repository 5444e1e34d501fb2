"""A user's streams and offsets are taken as they are: right ones are proved, wrong ones found."""

import csv
import random
from itertools import combinations, pairwise

import numpy as np
import pytest

from runtime import (
    InputError,
    check,
    compile_graph,
    plan_graph,
    read_model,
    read_offsets,
    write_buffers,
)
from runtime.compiler.back.user_plan import buffer_views
from runtime.readers.arrays import read_arrays
from tests.support.documents import EXAMPLES, graph_json, node, outputs_of, read, tensor
from tests.support.random_graphs import RandomModel

BRANCHES = read_model(EXAMPLES / "parallel_branches.json")


def meet(one, other):
    return one.lower < other.upper and other.lower < one.upper


def tight(rng, conflict=meet):
    """A planner that takes buffers in random order, and shares all that `conflict` lets it."""

    def planner(buffers):
        placed = {}
        for buffer in rng.sample(buffers, len(buffers)):
            taken = [(at, at + b.size) for b, at in placed.items() if conflict(b, buffer)]
            placed[buffer] = min(
                at
                for at in (0, *(end for _, end in taken))
                if all(at + buffer.size <= start or end <= at for start, end in taken)
            )
        return {buffer.name: at for buffer, at in placed.items()}

    return planner


def scattered(rng):
    return lambda nodes: {n.name: rng.randrange(4) for n in nodes if rng.random() < 0.8}


@pytest.mark.parametrize("seed", range(24))
def test_any_streams_and_any_solution_are_proved_and_equal_onnxruntime(seed):
    model, rng = RandomModel(seed, dynamic=seed % 4 == 0), random.Random(seed)
    planner = tight(rng, meet if seed % 3 else lambda a, b: a.conflicts_with(b))
    sink = compile_graph(model.graph(), assign=scattered(rng), offsets=planner)
    assert check(sink, model.inputs).verdict == "proved"
    model.assert_matches(outputs_of(sink, model.inputs, seed + 1))


@pytest.mark.parametrize("sink_size", [1, 2])
@pytest.mark.parametrize(
    "name", ["while_if.onnx", "collatz.json", "training.json", "jobs/tensor_parallel"]
)
def test_so_are_they_in_loops_and_jobs(name, sink_size):
    graph, rng = read_model(EXAMPLES / name), random.Random(sink_size)
    sink = compile_graph(graph, sink_size=sink_size, assign=scattered(rng), offsets=tight(rng))
    inputs = read_arrays(EXAMPLES / "training.inputs.npz") if name == "training.json" else None
    assert check(sink, inputs).verdict == "proved"
    ours = compile_graph(graph, sink_size=sink_size)
    np.testing.assert_equal(outputs_of(sink, inputs, seed=5), outputs_of(ours, inputs))


@pytest.mark.parametrize("seed", range(24))
def test_intervals_cover_every_conflict_and_on_one_stream_no_more(seed):
    graph = RandomModel(seed).graph()
    for one, other in combinations(buffer_views(plan_graph(graph, streams=1)), 2):
        assert meet(one, other) == one.conflicts_with(other)
    spread = plan_graph(graph, assign=scattered(random.Random(seed)))
    for one, other in combinations(buffer_views(spread), 2):
        assert meet(one, other) or not one.conflicts_with(other)


def test_what_is_chosen_is_kept_and_a_reuse_across_streams_is_a_race():
    streams = {"gate/dense": 7, "gate/act": 7, "value/dense": 2, "value/act": 2}
    offsets = {"h": 0, "g": 512, "v": 512, "gate": 1024, "value": 1536, "s": 2048}
    offsets |= {"skip": 2560, "mixed": 3076}
    sink = compile_graph(BRANCHES, assign=streams, offsets=offsets)
    assert streams.items() <= {task.name: task.stream for task in sink.tasks}.items()
    assert {name: sink.tensors[name].offset for name in offsets} == offsets
    races = [finding for finding in check(sink).findings if finding.kind == "race"]
    assert {name for race in races for name in race.tensors} == {"g", "v"}


def test_an_assigner_sees_each_node_with_those_that_it_needs():
    seen = {}
    compile_graph(BRANCHES, assign=lambda nodes: seen.update({n.name: n for n in nodes}) or {})
    assert (len(seen), seen["mix"].needs) == (9, ("gate/act", "value/act"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"assign": {"mixx": 1}}, "Did you mean 'mix'"),
        ({"assign": {"mix": -1}}, "from 0 to 2,047"),
        ({"assign": lambda _: None}, "not NoneType"),
        ({"offsets": {"h": 0.5}}, "0.5 is not allowed"),
        ({"offsets": {"x": 0}}, "take no offset"),
        ({"offsets": {"h": 0}}, "there is none for 'g'"),
        ({"offsets": lambda buffers: dict.fromkeys(buffers, 0)}, "the buffer's name"),
    ],
)
def test_a_malformed_answer_is_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        compile_graph(BRANCHES, **keywords)


def test_odd_names_stay_text_in_the_csv_and_come_back(tmp_path):
    names = ["x", "=1+1", "007", "7", "~7", 'a,"b"\n', "TRUE", "Mar1", "%41", "名", "y"]
    nodes = [node("Neg", "x", "y") | {"inputs": [a], "outputs": [b]} for a, b in pairwise(names)]
    graph, path = read(graph_json({"x": tensor()}, "x", "y", *nodes)), tmp_path / "plan.csv"
    write_buffers(plan_graph(graph), path)
    header, *rows = (line.split(",") for line in path.read_text("ascii").splitlines())
    assert header == ["id", "lower", "upper", "size"]
    assert rows[:2] == [["~%3D1%2B1", "1", "3", "512"], ["~007", "2", "4", "512"]]
    assert [row[0] for row in rows if not row[0].startswith("~")] == ["a%2C%22b%22%0A"]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [[*header, "offset"], *([*row, 512 * at] for at, row in enumerate(rows))]
        )
    sink = compile_graph(graph, offsets=read_offsets(path))
    assert [sink.tensors[name].offset for name in names[1:-1]] == list(range(0, 9 * 512, 512))


@pytest.mark.parametrize(
    "content",
    [
        b"id,offset\na,1024\nb,0",
        b'\xef\xbb\xbf"ID","Offset",,\r\n"a","1,024",,\r\n,,,\r\nb, 0.00,,\r\n',
        b"sep=;\roffset;id\r1.024;a\r0,0;b\r",
        "Plan, May\n\nid\toffset\na\t1024\nb\t0\n".encode("utf-16"),
    ],
)
def test_a_csv_reads_the_same_as_spreadsheets_save_it(tmp_path, content):
    (tmp_path / "plan.csv").write_bytes(content)
    assert read_offsets(tmp_path / "plan.csv")([]) == {"a": 1024, "b": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,lower,upper,size\nh,1,2,512", "id and offset"),
        ("id,offset\nh,1.05E+06", "Line 2 .* plain digits"),
        ("id,offset\nh,512.000", "plain digits"),
        ("id,offset\nh,1,024", "more cells"),
        ("id,offset\n,0", "id is empty"),
        ("id,offset\nh,0\nh,0", "listed twice"),
        ("id,size,offset\nh,1024,0", "size 1,024 there, but 512 here"),
    ],
)
def test_a_doubtful_csv_is_refused(tmp_path, text, message):
    (tmp_path / "plan.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        compile_graph(BRANCHES, offsets=read_offsets(tmp_path / "plan.csv"))
