"""Trouble with `explore`'s workers is never reported as a fault of the model."""

import os
from concurrent.futures import wait

import pytest
from distributed import LocalCluster

from app.cli import exploring
from runtime import InputError
from tests.support.documents import DATA

EXPLORE = ("explore", DATA / "sinks" / "diamond.json", "--seeds", 2, "--json")


def local_cluster(workers):
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    return LocalCluster(n_workers=workers, processes=False, **local)


def die(workload, seeds):
    os._exit(9)


def lack_a_module(workload, seeds):
    raise ModuleNotFoundError("No module named 'runtime'")


def refuse(workload, seeds):
    raise InputError("Input 'x'", "it has the wrong shape", "Give another.")


def test_a_dead_worker_is_inconclusive(cli, monkeypatch):
    monkeypatch.setattr(exploring, "run_seeds", die)
    result = cli(*EXPLORE, "--workers", 1)
    assert (result.status, result.json["place"]) == (3, "After 0 of 2 runs")
    assert result.err == f"Error: {result.json['error']}\n"
    assert "a worker died" in result.err


@pytest.mark.parametrize(
    ("work", "status", "words"), [(lack_a_module, 3, "No module named"), (refuse, 2, "wrong shape")]
)
def test_a_workers_error_is_passed_on(work, status, words, cli, monkeypatch):
    monkeypatch.setattr(exploring, "run_seeds", work)
    with local_cluster(1) as cluster:
        result = cli(*EXPLORE, "--scheduler", cluster.scheduler_address)
    assert (result.status, words in result.json["problem"]) == (status, True)


def test_a_cluster_with_no_workers_says_how_to_start_one(cli, monkeypatch):
    monkeypatch.setattr(exploring, "_WORKERLESS_SECONDS", 0)
    with local_cluster(0) as cluster:
        result = cli(*EXPLORE, "--scheduler", cluster.scheduler_address)
        cure = f"Start one with: dask worker {cluster.scheduler_address}"
    assert (result.status, result.json["cure"]) == (3, cure)


@pytest.mark.parametrize(
    ("change", "status"), [(lambda c: c.scale(1), 0), (lambda c: c.close(), 3)], ids=["up", "gone"]
)
def test_a_cluster_may_change_while_runs_are_pending(change, status, cli, monkeypatch):
    def change_then_wait(*args):
        change(cluster)
        return wait(*args)

    monkeypatch.setattr(exploring, "wait", change_then_wait)
    with local_cluster(0) as cluster:
        assert cli(*EXPLORE, "--scheduler", cluster.scheduler_address).status == status
