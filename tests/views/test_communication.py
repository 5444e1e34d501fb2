import random
from collections import Counter

import pytest

from runtime import Run
from runtime.device.stream import POSTED
from runtime.views.communication import communication
from runtime.views.timeline import op_times, timeline
from tests.support.documents import run_to_end
from tests.support.parallel_jobs import late_job
from tests.support.random_jobs import job_of, random_job


def test_the_late_rank_is_named_and_the_overlap_measured():
    times = communication(Run(job_of(late_job())))
    assert [
        (t.label, t.communication_us, t.hidden_us, t.waited_us, t.waited_for, t.delayed_us)
        for t in times.items
    ] == [("1", 20, 5, 0, None, 40), ("0, 2", 20, 5, 20, 1, 0)]
    assert (times.communication_us, times.hidden_us) == (60, 15)


def test_a_call_is_one_slice_on_each_member():
    run = Run(job_of(late_job()))
    calls = [s for track in timeline(run).tracks for s in track.slices if s.op == "AllReduce"]
    assert [(s.reached_us, s.start_us, s.end_us) for s in calls] == [
        (10, 30, 50),
        (30, 30, 50),
        (10, 30, 50),
    ]
    assert [s.cause and s.cause.stream for s in calls] == [100, None, 100]
    assert len({s.call for s in calls}) == 1
    assert {item.op: item.steps for item in op_times(run).items}["AllReduce"] == 3


@pytest.mark.parametrize("seed", range(60))
def test_the_figures_match_a_count_of_each_microsecond(seed):
    rng, documents = random.Random(seed), random_job(seed)
    for document in documents:
        document["tasks"] = [task | {"cost_us": rng.randint(1, 9)} for task in document["tasks"]]
    run = run_to_end(job_of(documents), seed=seed % 3)
    sink, past = run.sink, run.past_until(run.position)
    moving, computing = ({rank: set() for rank in sink.ranks} for _ in range(2))
    posted, waited = {}, Counter()
    for entry, index in enumerate(past.tasks):
        task, rank = sink.tasks[index], sink.rank_of(index)
        start, end = int(run.history.starts[entry]), int(run.history.ends[entry])
        if past.outcomes[entry] == POSTED:
            posted[index] = end
        elif task.is_call:
            assert end - start == task.cost_us
            moving[rank].update(range(start, end))
            waited[rank] += start - posted[index]
        elif task.type == "kernel":
            computing[rank].update(range(start, end))

    items = communication(run).items
    assert {r: (t.communication_us, t.hidden_us, t.waited_us) for t in items for r in t.ranks} == {
        r: (len(moving[r]), len(moving[r] & computing[r]), waited[r]) for r in sink.ranks
    }
    assert sum(t.delayed_us * len(t.ranks) for t in items) == waited.total()
    assert all(t.waited_for not in t.ranks or len(t.ranks) > 1 for t in items)
