"""Folding, and the pictures as Graphviz and an XML parser read them."""

import json
from itertools import combinations
from xml.etree.ElementTree import fromstring

import pytest
from pygraphviz import AGraph

from app.cli import main
from runtime import InputError, Run, Sink, check, compile_graph, read_model
from runtime.checker.why.ordering import Orders
from runtime.diagram.cut import MOST_BOXES
from runtime.diagram.findings import finding_scene
from runtime.diagram.layout import lay_out
from runtime.diagram.views import GraphOptions, graph_progress, graph_text, picture, scene_of
from runtime.sink.edits import Edit, apply_edits
from runtime.sink.info import KernelTaskInfo
from tests.support.captures import Script
from tests.support.documents import EXAMPLES, constant, kernel, read, sink_json, task, tensor

HOSTILE = [
    '"]; n9 [label="forged',
    "back\\",
    r"\N\G\l",
    "<script>alert(1)<\\script>",
    "&lt;&amp;&#65;&",
    "{a|b}<port>",
    "名前 é",
]


def example(name, **options):
    model = read_model(EXAMPLES / name)
    return model if isinstance(model, Sink) else compile_graph(model, **options)


def chain_of(names, shapes=None):
    shapes = shapes or [4] * len(names)
    tensors = {f"t{at}": tensor([size]) for at, size in enumerate([4, *shapes])}
    tasks = [
        kernel("Op", f"t{at}", f"t{at + 1}", name=name, opaque=True)
        for at, name in enumerate(names)
    ]
    return read(sink_json(tensors | {"t0": constant([1, 2, 3, 4])}, *tasks))


def titles(sink, **options):
    return [(b.title, b.tasks, b.repeats) for b in picture(sink, GraphOptions(**options)).boxes]


def texts(svg):
    return [element.text for element in fromstring(svg).iterfind(".//{*}text")]


def layers(count):
    parts = ["attention/MatMul", "attention/Add", "dense/MatMul", "dense/Add", "Norm"]
    names = [f"/encoder/layer.{layer}/{part}" for layer in range(count) for part in parts]
    return ["/embeddings/Gather", "/embeddings/Add", *names]


def test_like_layers_show_once_and_unfold_one_by_one():
    sink = chain_of(layers(6))
    assert titles(sink) == [("embeddings", 2, 1), ("layer.0-5", 30, 6)]
    assert titles(sink, unfolded=["1.0"])[1:] == [(f"layer.{n}", 5, 1) for n in range(6)]
    assert titles(sink, unfolded=["1.0.2"])[3:6] == [
        ("attention", 2, 1),
        ("dense", 2, 1),
        ("Op", 1, 1),
    ]


def test_a_layer_of_another_shape_is_no_repeat():
    sink = chain_of(layers(6), [4] * 31 + [8])
    assert titles(sink)[1:] == [("layer.0-4", 25, 5), ("layer.5", 5, 1)]


def test_a_programs_loop_shows_its_lines_once():
    script = Script()
    block = script.block(0)
    for line in [7, 8, 8, 9] * 10:
        script.op(line, 0, [block], [block])
    assert titles(script.sink())[-3:] == [
        ("train.py:8", 2, 1),
        ("add", 1, 1),
        ("train.py:7-9", 36, 9),
    ]


def test_any_task_of_a_long_list_can_be_reached_within_the_limit():
    sink, unfolded = chain_of([""] * 3000, [1 + at % 997 for at in range(3000)]), []
    for index in range(0, 3000, 97):
        cut = GraphOptions(unfolded=unfolded, reveal=index).cut(sink)
        boxes, unfolded = [group.tasks for _, group in cut.boxes()], list(cut.open)
        assert [index] in boxes
        assert len(boxes) <= MOST_BOXES
        assert sorted(task for tasks in boxes for task in tasks) == list(range(3000))
    assert cut.is_crowded


@pytest.mark.parametrize("name", ["9", "0.0.0.0.0.0", "x", "0.", "-1"])
def test_an_unknown_group_is_refused(name):
    with pytest.raises(InputError, match="no such group"):
        picture(chain_of(layers(6)), GraphOptions(unfolded=[name]))


@pytest.mark.parametrize(
    "name",
    [
        "branches_cnn.onnx",
        "while_if.onnx",
        "training.json",
        "queue_pipeline.json",
        "acl_graph.json",
        "jobs/crossed_groups",
        "jobs/skipped_step",
        "jobs/hung",
    ],
)
@pytest.mark.parametrize("chart", ["tasks", "flow"])
def test_boxes_do_not_overlap_and_each_arrow_ends_at_its_target(name, chart):
    options = GraphOptions(chart=chart, hidden=())
    cut = options.cut(example(name))
    cut.unfold_all(60)
    layout = lay_out(scene := scene_of(cut, options))

    def gap(box, x, y):
        return max(box.x - x, x - box.x - box.width, box.y - y, y - box.y - box.height)

    for one, other in combinations(layout.boxes, 2):
        assert gap(one, other.x + other.width / 2, other.y + other.height / 2) > 0
    assert len(layout.arrows) == len(scene.arrows)
    for number, arrow in enumerate(scene.arrows):
        tips = [tip for tip, _ in layout.arrows[number].heads]
        assert arrow.is_level or min(gap(layout.boxes[arrow.target], *tip) for tip in tips) < 3


def test_names_stay_text_in_svg_and_through_graphviz():
    sink = chain_of([f"{name}/{name}" for name in HOSTILE for _ in "ab"])
    drawn = AGraph(string=graph_text(sink, "dot"))
    assert len(drawn.nodes()) == len(sink.tasks)
    rendered = drawn.draw(format="svg", prog="dot")
    for svg, mark in (graph_text(sink, "svg"), "\u2212 "), (rendered, ""):
        for at, name in enumerate(HOSTILE):
            assert {f"#{2 * at} {name}", mark + name} <= set(texts(svg))
        assert not list(fromstring(svg).iterfind(".//{*}script"))


def test_characters_that_xml_forbids_are_escaped():
    sink = chain_of(["a\0\n\x1b\uffff\u202e", "b" * 100_000])
    assert r"#0 a\x00\n\x1b\uffff\u202e" in texts(svg := graph_text(sink, "svg"))
    assert len(svg) < 5000
    assert len(AGraph(string=graph_text(sink, "dot")).nodes()) == 2


def test_a_task_whose_op_type_is_blank_is_drawn_by_its_index():
    blank = KernelTaskInfo(stream=1, op="", inputs=(), outputs=(), opaque=True)
    sink = chain_of(["a"])
    sink = Sink(tensors=sink.tensors, tasks=(*sink.tasks, blank))
    assert "#1" in texts(graph_text(sink, "svg"))


def test_the_dump_as_dot_has_every_task_and_event(tmp_path):
    sink = example("branches_cnn.onnx")
    for kind in "dot", "svg":
        assert (
            main(
                ["dump", str(EXAMPLES / "branches_cnn.onnx"), "--format", kind, "-o", str(tmp_path)]
            )
            == 0
        )
    laid = json.loads(AGraph(str(tmp_path / "graph_0.dot")).draw(format="json0", prog="dot"))
    assert sum("pos" in entry for entry in laid["objects"]) == len(sink.tasks)
    assert sum(edge["class"] == "event" for edge in laid["edges"]) == sink.counts.events
    assert {"stem", "[1,16,24,24]"} <= set(texts((tmp_path / "graph_0.svg").read_bytes()))


def test_a_hidden_type_of_edge_is_not_drawn():
    sink = example("hazards/reuse_across_streams.json")

    def kinds(*hidden):
        options = GraphOptions(hidden=hidden)
        return {arrow.kind for arrow in scene_of(options.cut(sink), options).arrows}

    assert kinds() == {"data", "stream", "event", "reuse"}
    assert kinds("data", "event") == {"stream", "reuse"}


def test_a_flow_chart_counts_the_hits_of_each_block():
    sink, options = example("label_loop.json"), GraphOptions(chart="flow")
    with Run(sink) as run:
        run.resume()
        hits = {f"label {label.id}": label.hits for label in run.state().labels}
        items = graph_progress(run, options).items
    found = {
        box.title: item.hits for box, item in zip(picture(sink, options).boxes, items, strict=True)
    }
    assert max(hits.values()) > 1
    assert hits.items() <= found.items()


def pictured(sink):
    finding = check(sink).findings[0]
    scene = finding_scene(sink, finding, lambda: Orders(sink, None))
    tasks = [int(box.id) for box in scene.boxes]
    arrows = {(tasks[a.source], tasks[a.target]): a for a in scene.arrows}
    return finding, [t for t, box in zip(tasks, scene.boxes, strict=True) if box.is_marked], arrows


def test_a_race_shows_its_ancestor_and_the_missing_edge():
    fork, join = (
        [task("event_record", a, event=a), task("event_wait", b, event=a)]
        for a, b in ((0, 1), (1, 0))
    )
    tasks = [
        kernel("Neg", "x", "a"),
        *fork,
        kernel("Neg", "a", "b", 1),
        *join,
        kernel("Neg", "b", "y"),
    ]
    sound = read(sink_json({"x": constant([1, 2, 3, 4]), **dict.fromkeys("aby", tensor())}, *tasks))
    _, marked, arrows = pictured(
        apply_edits(sound, [Edit(action="drop", task=t) for t in (4, 5)])[0]
    )
    assert marked == [3, 4]
    kinds = {(1, 2): "event", (2, 3): "stream", (1, 4): "stream", (3, 4): "missing"}
    assert {pair: arrow.kind for pair, arrow in arrows.items()} == kinds


@pytest.mark.parametrize(("name", "length"), [("wait_cycle.json", 4), ("jobs/crossed_groups", 8)])
def test_a_deadlock_shows_its_cycle(name, length):
    finding, marked, arrows = pictured(example(name))
    following = dict(pair for pair, arrow in arrows.items() if arrow.is_marked)
    assert len(following) == length
    assert set(following) == set(following.values()) > set(marked) == set(finding.culprits)


@pytest.mark.parametrize("name", ["jobs/skipped_step", "jobs/hung"])
def test_only_the_rank_to_blame_is_marked(name):
    finding, marked, arrows = pictured(sink := example(name))
    assert {sink.rank_of(index) for index in marked} == set(finding.culprit_ranks)
    assert any(source in marked for source, _ in arrows)
