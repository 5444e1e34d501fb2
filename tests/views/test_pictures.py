"""The timeline, memory map, tensor_plot and neighbours, against plain loops over the same run."""

import numpy as np
import pytest

from runtime import Run, compile_graph, read_model
from runtime.run import look_ahead
from runtime.sink.layout import Region, padded_size
from runtime.views.memory_map import memory_map
from runtime.views.neighbours import neighbours
from runtime.views.tensor_plot import BINS, tensor_plot
from runtime.views.timeline import extent_of, op_times, timeline
from tests.support.documents import (
    EXAMPLES,
    constant,
    kernel,
    read,
    read_bytes,
    run_to_end,
    sample_sink,
    sink_json,
    task,
    tensor,
)
from tests.support.rest import ENDLESS

MODELS = ["parallel_branches.json", "queue_pipeline.json", "switch_loop.json", "while_if.onnx"]
FINE = 10**6


def example(name):
    model = read_model(EXAMPLES / name)
    return model if hasattr(model, "tasks") else compile_graph(model)


def slices(run, **window):
    return [part for track in timeline(run, **window).tracks for part in track.slices]


@pytest.mark.parametrize("name", MODELS)
def test_a_look_ahead_covers_the_whole_run_and_leaves_it_where_it_was(name):
    sink = example(name)
    run, whole = Run(sink), run_to_end(sink).state()
    run.step(3)
    before = run.state()
    extent = extent_of(run)
    assert (extent.steps, extent.status, extent.time_us) == (whole.step, "finished", whole.time_us)
    assert run.state() == before


def test_a_look_ahead_into_an_endless_run_is_bounded(monkeypatch):
    monkeypatch.setattr(look_ahead, "_DEFAULT_STEPS", 500)
    monkeypatch.setattr(look_ahead, "MOST_STEPS", 900)
    run = Run(read_bytes(ENDLESS))
    assert (extent_of(run).steps, extent_of(run).status) == (500, "paused")
    assert extent_of(run, 10**9).steps == 900
    monkeypatch.setattr(look_ahead, "_DEFAULT_SECONDS", -1)
    assert 0 < extent_of(Run(run.sink)).steps < 500


def test_a_forced_order_gets_a_new_timeline():
    run = Run(example("hazards/reuse_across_streams.json"))
    assert slices(run)[0].step == 1
    run.step_stream(1)
    assert slices(run)[0].step > 1


def test_taking_the_same_branch_again_still_gives_the_whole_memory_map():
    tensors = {"way": tensor([], "int32", unknown=True), "x": constant([1] * 4)}
    tasks = task("label_switch", index="way", labels=[0]), task("label_set", label=0)
    run = Run(read(sink_json(tensors | {"y": tensor(offset=0)}, *tasks, kernel("Neg", "x", "y"))))
    for _ in range(2):
        run.seek(0)
        run.take_branch(0)
        assert extent_of(run).steps == 3
    assert [(block.name, block.born) for block in memory_map(run).blocks] == [("y", 2)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", MODELS)
def test_the_critical_chain_fills_the_run_without_gap_or_overlap(name, seed):
    run = Run(example(name), seed=seed)
    time = 0.0
    for part in sorted(slices(run, columns=FINE), key=lambda part: part.step):
        if part.critical:
            assert part.start_us == time
            time = part.end_us
    assert time == extent_of(run).time_us
    assert sum(op.critical_us for op in op_times(run).items) == pytest.approx(time)


def test_a_wait_lasts_from_reaching_it_to_its_record():
    tasks = (
        task("event_record", 1, event=0, cost_us=7),
        task("label_set", 0, label=0, cost_us=2),
        task("event_wait", 0, event=0, cost_us=1),
    )
    label, wait, record = slices(Run(read(sink_json({}, *tasks))))
    assert (wait.reached_us, wait.start_us, wait.cause.step) == (2, 7, record.step)
    assert [label.critical, wait.critical, record.critical] == [False, True, True]


@pytest.mark.parametrize("seed", range(4))
def test_a_queue_links_put_k_to_get_k_and_pop_k_to_put_k_plus_size(seed):
    sink = sample_sink("queue_pipeline")
    run = run_to_end(sink, seed=seed)
    ((name, queue),) = sink.queues.items()
    kinds = [sink.tasks[index].type for index in run.history.tasks]
    puts, gets = ([n for n, k in enumerate(kinds) if k == f"queue_{x}"] for x in ("put", "get"))
    links = {
        link for link in run.device.releases(run.past_until(run.position)) if link[1] in puts + gets
    }
    assert len(puts) > queue.size, name
    assert links == {*zip(puts, gets, strict=True), *zip(gets, puts[queue.size :], strict=False)}


def test_a_coarse_window_is_short_and_loses_no_step():
    run = Run(read_bytes(ENDLESS))
    coarse = slices(run, steps=30_000, columns=50)
    assert len(coarse) <= 102
    assert sum(part.count for part in coarse) == 30_000
    starts, ends = run.history.starts, run.history.ends
    window = slices(run, steps=30_000, start_us=starts[700], end_us=starts[720])
    in_view = [n + 1 for n in range(30_000) if ends[n] >= starts[700] and starts[n] <= starts[720]]
    assert [part.step for part in window] == in_view
    blocks = memory_map(run, region="static", steps=30_000, columns=50).blocks
    assert [(block.name, block.born, block.died) for block in blocks] == [("passes", 0, 30_000)]


@pytest.mark.parametrize("name", ["parallel_branches.json", "branches_cnn.onnx", "while_if.onnx"])
def test_live_bytes_are_those_that_a_backward_pass_finds(name):
    run = run_to_end(example(name), seed=1)
    sink, layout = run.sink, run.sink.layout

    def roots(names):
        found = {layout.root[name] for name in names if name in layout.placements}
        return {root for root in found if layout.placements[root].region is Region.DYNAMIC}

    live, expected = roots(sink.outputs), []
    for step in map(sink.tasks.__getitem__, reversed(run.history.tasks)):
        written, needed = roots(step.writes + step.scratch), roots(step.reads + step.accumulates)
        sizes = (layout.placements[root].size for root in live | written | needed)
        expected.insert(0, sum(map(padded_size, sizes)))
        live = live - written | needed
    found = memory_map(run, columns=FINE)
    assert [level.live_bytes for level in found.levels] == expected
    assert 0 < max(expected) == found.lower_bound_bytes <= found.peak_bytes
    assert expected[found.lower_bound_step - 1] == max(expected)
    coarse = memory_map(run, columns=2)
    assert sum(block.count for block in coarse.blocks) == len(found.blocks)


ALIASED = sink_json(
    {
        "x": constant([1, 2, 3, 4]),
        "a": tensor(offset=0),
        "low": tensor([2], alias_of="a"),
        "high": tensor([2], alias_of="a", offset=8),
        "b": tensor([2], offset=512),
        "c": tensor([2], offset=0),
    },
    kernel("Neg", "x", "a"),
    kernel("Neg", "high", "b"),
    kernel("Neg", "b", "low"),
    kernel("Neg", "b", "c"),
)


def test_blocks_name_their_aliases_and_whose_bytes_they_reuse():
    blocks = {block.name: block for block in memory_map(Run(read(ALIASED))).blocks}
    assert {name: (b.born, b.died, b.reuses) for name, b in blocks.items()} == {
        "a": (0, 3, None),
        "b": (1, 4, None),
        "c": (3, 4, "a"),
    }
    assert [(a.name, a.offset) for a in blocks["a"].aliases] == [("low", 0), ("high", 8)]


def test_neighbours_follow_aliases_but_not_other_parts_or_reused_bytes():
    sink = read(ALIASED)
    found = neighbours(sink, 1)
    assert [(n.index, n.via) for n in found.producers.items] == [(0, "high")]
    assert [(n.index, n.via) for n in found.consumers.items] == [(2, "b"), (3, "b")]
    assert neighbours(sink, 3).consumers.total == 0


@pytest.mark.parametrize("tasks", [(), (task("end_graph"),)])
def test_a_sink_with_nothing_in_it_has_empty_pictures(tasks):
    run = Run(read(sink_json({}, *tasks)))
    assert len(slices(run)) == len(op_times(run).items) == len(tasks)
    assert memory_map(run).blocks == []


def portrait_of(values, plane=0):
    document = sink_json({"x": tensor(values.shape, values.dtype.name)}, inputs=["x"])
    return tensor_plot(Run(read(document), {"x": values}), "x", plane)


def test_a_portrait_has_numpys_histogram_and_hides_no_nan_or_outlier():
    values = np.random.default_rng(0).normal(size=(2, 130, 300))
    values[1, 129, 299], values[1, 4, 7], values[1, 0, 0] = np.nan, -9, 0
    found = portrait_of(values, plane=1)
    assert found.histogram == np.histogram(values[np.isfinite(values)], BINS)[0].tolist()
    assert (found.first_not_finite, found.zeros) == (values.size - 1, 1)
    assert (found.heat_map.cells[-1][-1], found.heat_map.cells[1][2]) == ("nan", -9)


@pytest.mark.parametrize(
    "values", [[-1.7e308, 1.7e308], [0, 5e-324], [3.0, 3.0], [True, False], [1j, 2], 7]
)
def test_a_histogram_counts_every_element_of_any_range(values):
    assert sum(portrait_of(np.array(values)).histogram) == np.size(values)


def test_bytes_that_are_not_the_tensors_value_get_no_picture():
    run = Run(read(ALIASED))
    for step, content in (0, "unwritten"), (4, "overwritten"):
        run.seek(step)
        found = tensor_plot(run, "a")
        assert (found.state.content, found.histogram, found.heat_map) == (content, None, None)


def test_the_length_and_the_extent_share_one_look_ahead(monkeypatch):
    run = Run(example("hazards/reuse_across_streams.json"))
    steps = run.length().steps
    monkeypatch.setattr(run, "slices", lambda *_, **__: pytest.fail("It ran ahead again."))
    assert extent_of(run).steps == extent_of(run, steps + 1).steps == steps
