"""What the pages draw a task from: its kind, its channels, and what released it."""

from pathlib import Path

from runtime import Run, read_model
from runtime.sink.sink import Sink
from runtime.views.describe import task_view
from runtime.views.passes import pass_page

EXAMPLES = Path(__file__).parents[2] / "examples"
SINKS = [
    model
    for model in map(read_model, sorted(EXAMPLES.glob("hazards/*.json")))
    if isinstance(model, Sink)
]
TYPES = {
    "kernel": "kernel",
    "copy": "memcpy",
    "clean": "clean",
    "record": "event_record",
    "wait": "event_wait",
    "queue": "queue_put queue_get queue_size queue_clear",
    "label": "label_set",
    "jump": "label_goto label_switch",
    "activate": "stream_active stream_switch stream_switch_n",
    "end": "end_graph",
}


def views_of(sink):
    return [task_view(sink, index) for index in range(len(sink.tasks))]


def test_each_task_type_has_its_kind():
    pairs = {(view.kind, view.type) for sink in SINKS for view in views_of(sink)}
    assert pairs <= {(kind, name) for kind, names in TYPES.items() for name in names.split()}
    assert {kind for kind, _ in pairs} >= {"record", "wait", "queue", "label", "jump", "activate"}


def test_a_wait_names_the_records_of_its_event():
    for views in map(views_of, SINKS):
        for wait in (view for view in views if view.type == "event_wait"):
            records = [v.index for v in views if (v.type, v.event) == ("event_record", wait.event)]
            assert wait.waits_on == [f"event {wait.event}"]
            assert [view.index for view in views if view.signals == wait.waits_on] == records
            assert wait.released_by == records[:4]


def test_a_pass_is_released_by_a_signal_and_not_by_a_jump():
    seen = set()
    for sink in SINKS:
        with Run(sink) as run:
            run.resume(max_steps=100)
            for item in pass_page(run, list(range(len(sink.tasks))), 0, 100).items:
                cause = item.cause and sink.tasks[item.cause.task].type
                assert item.released == bool(cause and cause.startswith(("event", "queue")))
                seen.add((item.released, bool(cause)))
    assert seen == {(True, True), (False, True), (False, False)}
