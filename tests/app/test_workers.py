import asyncio
import io
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

from app.service.service import Service
from app.settings import Settings
from app.storage.records import CompileOptions
from app.workers.calls import bind
from app.workers.jobs import CancelledError
from app.workers.worker import WorkerFaultError, WorkerLostError
from app.workers.workspace import Cache
from runtime.views.describe import task_view
from tests.support import faults
from tests.support.rest import sample


def result(job):
    async def wait():
        return await job

    return asyncio.run(wait())


def ask_newest_sink(service, function, *args):
    _, (sink,) = service.store.sinks(0, 1)
    return service.ask_sink(sink, bind(function, *args))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with closing(Service(Settings(data_dir=tmp_path_factory.mktemp("data")))) as service:
        stage = service.store.staging.new_stage()
        stage.add_source("diamond.json", io.BytesIO(sample("diamond")))
        result(service.create_sink(stage, CompileOptions()))
        yield service


@pytest.fixture
def ask(service):
    return partial(ask_newest_sink, service)


def test_a_crash_takes_down_only_its_own_request(ask):
    with pytest.raises(WorkerLostError, match="exit status 70"):
        result(ask(faults.crash))
    assert result(ask(task_view, 0)).op == "Relu"


def test_a_worker_outlives_a_bug_and_stray_output(ask):
    process = result(ask(faults.print_and_tell_process))
    assert result(ask(faults.print_and_tell_process)) == process
    job = ask(faults.bug)
    with pytest.raises(WorkerFaultError, match="ZeroDivisionError: a bug"):
        result(job)
    assert job.problem.status == 500
    assert result(ask(task_view, 0)).op == "Relu"


def test_stalled_work_holds_nothing_up_and_is_killed_when_cancelled(ask):
    jobs = [ask(faults.stall_after_a_report) for _ in range(2)]
    for job in jobs:
        while job.progress.step != 7:
            assert not job.wait(0.01)
    assert result(ask(task_view, 0)).op == "Relu"
    for job in jobs:
        job.cancel()
    for job in jobs:
        with pytest.raises(CancelledError):
            result(job)


def test_a_stall_ends_at_the_limit(service):
    with (
        closing(Service(replace(service.settings, stall_seconds=0.3, max_workers=1))) as strict,
        pytest.raises(WorkerLostError, match="TASKSINK_STALL_SECONDS"),
    ):
        result(ask_newest_sink(strict, faults.stall))


def test_the_cache_closes_what_was_used_least_recently_and_what_is_idle():
    closed = []
    cache = Cache(2, closed.append)
    for key in "abac":
        assert cache.get(key, key.upper) == key.upper()
    cache.drop_idle(3600)
    assert closed == ["B"]
    cache.drop_idle(0)
    assert closed == ["B", "A", "C"]
