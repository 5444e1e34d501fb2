"""Load, distribute and unload, as the original does them."""

import weakref

import pytest

from runtime import InputError, Run, Sink
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.model import RuntimeModel
from runtime.device.stream import NEVER, Command
from runtime.device.task_types.jumps import LabelGotoTask
from runtime.gc_pause import gc_paused
from runtime.sink import info
from runtime.sink.layout import Region
from tests.support.documents import (
    DATA,
    constant,
    read,
    run_to_end,
    sample_sink,
    sink_json,
    task,
    tensor,
)


def jumps():
    tasks = [task("label_goto", label=1), task("label_goto", label=1)]
    tasks += [task("label_switch", index="i", labels=labels) for labels in ([1], [0, 1], [1, 0])]
    tasks += [task("label_set", label=0), task("label_set", label=1)]
    return RuntimeModel(read(sink_json({"i": constant(0, "int32")}, *tasks)))


def test_jumps_to_the_same_labels_in_the_same_order_share_a_table():
    goto, other_goto, single, forward, backward = (task.table for task in jumps().tasks[:5])
    assert goto is other_goto is single
    assert forward is not backward
    assert (goto.block.placement.size, forward.block.placement.size) == (16, 32)


def test_a_goto_is_a_switch_on_its_own_cell_in_device_memory():
    model = jumps()
    first, second = model.tasks[:2]
    assert isinstance(first, LabelGotoTask)
    cell = first.index_cell
    assert (cell.placement.region, cell.data.tobytes()) == (Region.POOL, bytes(8))
    assert cell.placement != second.index_cell.placement
    model.unload()
    assert (first.index_cell, model.state.used_bytes) == (None, 0)


@pytest.mark.parametrize(
    "path", sorted((DATA / "sinks").glob("*_*.json")), ids=lambda path: path.stem
)
def test_device_memory_is_back_to_zero_after_unload(path):
    with run_to_end(sample_sink(path.stem)) as run:
        assert run.device.used_bytes > 0
    assert run.device.used_bytes == 0


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (info.LabelGotoTaskInfo(stream=0, label=3), "has no label 3"),
        (info.StreamActiveTaskInfo(stream=0, target=2), "has no stream 2"),
        (info.QueueGetTaskInfo(stream=0, queue="q", outputs=()), "has no queue 'q'"),
    ],
)
def test_ids_are_checked_when_a_task_is_built(bad, message):
    with pytest.raises(InputError, match=f"Task 0 .*{message}"):
        RuntimeModel(Sink(tensors={}, tasks=(bad,)))


def test_a_type_that_nothing_registered_is_refused():
    class CceTaskInfo(info.TaskInfo, frozen=True, tag="cce"):
        node_type = "Cce"

    with pytest.raises(InputError, match="no task class is registered for CceTaskInfo"):
        RuntimeModel(Sink(tensors={}, tasks=(CceTaskInfo(stream=0),)))


def test_a_sink_too_large_for_the_host_is_refused_before_it_is_allocated():
    with pytest.raises(InputError, match="TASKSINK_MAX_DEVICE_BYTES"):
        RuntimeModel(read(sink_json({"a": tensor([10**7, 10**7])})))


def test_a_pooled_value_that_was_freed_does_not_break_the_next_execution():
    tensors = {"v": tensor([None], value=[1, 2]), "y": tensor([2])}
    run = run_to_end(read(sink_json(tensors, task("memcpy", src="v", dst="y", frees=["v"]))))
    assert run.tensor("y").tolist() == [1, 2]
    run.restart()
    run.resume()
    assert "'v' is not in the pool" in run.failure.message


def test_an_address_that_is_only_shown_does_not_make_tensors_overlap():
    tensors = {"a": tensor(address=4096), "b": tensor(address=4096)}
    sink = read(sink_json(tensors, task("clean", tensors=["a"]), task("clean", tensors=["b"])))
    assert sink.writers.of("a") == ([0], [])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (tensor(sequence=True), "an input cannot be a sequence"),
        (tensor([0, 2**62, 2**62]), "too large for any device"),
    ],
)
def test_an_input_that_no_array_could_fill_is_refused(entry, message):
    with pytest.raises(InputError, match=f"Tensor 'x': .*{message}"):
        read(sink_json({"x": entry}, inputs=["x"]))


@pytest.mark.parametrize(
    ("parent", "message"), [("x", "but a view of 'x'"), ("", "needs a parent")]
)
def test_a_view_needs_a_parent_of_its_own_dtype(parent, message):
    view = tensor([None], "int32", alias_of=parent, view={"op": "Identity"})
    with pytest.raises(InputError, match=f"Tensor 'v': .*{message}"):
        read(sink_json({"v": view, "x": tensor()}))


def test_closing_a_run_frees_its_memory_without_the_collector():
    run = Run(sample_sink("label_loop"))
    run.resume()
    arenas = [weakref.ref(run.device.bytes_of(name).base) for name in run.sink.outputs]
    with gc_paused():
        run.close()
        assert [arena() for arena in arenas] == [None]
    assert run.status == "finished"


def test_a_task_that_blocks_without_declaring_it_is_refused(monkeypatch):
    class HaltTaskInfo(info.TaskInfo, frozen=True, tag="halt"):
        node_type = "Halt"

    class HaltTask(Task):
        def distribute(self):
            self.stream.append(Command(gate=lambda: NEVER))

    monkeypatch.setitem(TASK_FACTORY._classes, HaltTaskInfo, HaltTask)
    with pytest.raises(InputError, match="declares no channel"):
        RuntimeModel(Sink(tensors={}, tasks=(HaltTaskInfo(stream=0),)))
