"""Jobs that MindSpore exported, and the inference of their groups' members."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from runtime import check, compile_graph, read_model
from runtime.graph.group_inference import stated_groups
from runtime.sink.jobs import Job
from tests.support.documents import DATA, graph_json, node, outputs_of, read, run_to_end, tensor

JOBS = DATA / "ranks" / "mindir"
X = np.random.default_rng(0).integers(-5, 5, (4, 4, 8)).astype(np.float32)
INPUTS = {f"rank_{rank}/0": array for rank, array in enumerate(X)}
NOTHING = np.zeros(1, np.float32)


def job(name, ranks=range(4)):
    return Job(ranks={rank: read_model(JOBS / name / f"rank_{rank}.mindir") for rank in ranks})


def saved(name, role):
    files = {rank: np.load(JOBS / name / f"{role}_rank_{rank}.npz") for rank in range(4)}
    return {f"rank_{rank}/{key}": file[key] for rank, file in files.items() for key in file}


def assert_sound(name, inputs, expected, tolerance=0):
    for streams, seed in (1, 0), (2, 1), (4, 2):
        sink = compile_graph(job(name), streams=streams)
        outputs, report = outputs_of(sink, inputs, seed), check(sink, inputs)
        assert (report.verdict, report.findings, list(outputs)) == ("proved", [], list(expected))
        for key, array in expected.items():
            np.testing.assert_allclose(outputs[key], array, tolerance, tolerance, strict=True)
    assert [notice for notice in sink.notices if "group" not in notice] == []


@pytest.mark.parametrize(("name", "tolerance"), [("tensor_parallel", 2e-2), ("pipeline", 1e-4)])
def test_a_job_gives_its_saved_outputs(name, tolerance):
    assert_sound(name, saved(name, "inputs"), saved(name, "outputs"), tolerance)


def collectives(rank):
    exchanged = np.concatenate([x[:, 2 * rank : 2 * rank + 2] for x in X])
    in_pairs = X[rank // 2 * 2 :][:2].prod(0), np.concatenate(X[rank % 2 :: 2])
    return X.max(0), X.min(0)[rank : rank + 1], X[2], 2 * X[2], exchanged, *in_pairs


def rooted(rank):
    gathered = np.concatenate(X) if rank == 2 else NOTHING
    return X.sum(0) if rank == 1 else NOTHING, gathered, X[3, rank : rank + 1]


def loop(rank):
    total = (X * X).sum(0)
    while total.sum() < 1e6:
        total *= 4
    return [total]


@pytest.mark.parametrize(
    ("name", "results"),
    [
        ("collectives", collectives),
        ("rooted", rooted),
        ("loop", loop),
        ("ring", lambda rank: [X[rank - 1]]),
        # All losses add up to the sum of (8 x)².
        ("gradients", lambda rank: [128 * X[rank]]),
    ],
)
def test_each_primitive_agrees_with_numpy(name, results):
    expected = {f"rank_{r}/{n}": array for r in range(4) for n, array in enumerate(results(r))}
    assert_sound(name, INPUTS, expected)


def test_the_rank_that_skips_a_call_is_the_culprit():
    report = check(compile_graph(job("one_rank_skips")))
    assert (report.verdict, report.culprit_ranks) == ("faulty", [1])


def test_a_collective_with_no_translation_is_named_and_is_never_dead_code():
    sink = compile_graph(job("batch"))
    assert "mindspore.BatchISendIRecv" in run_to_end(sink).failure.message
    assert check(sink).verdict == "inconclusive"


def test_the_files_that_are_lacking_are_named():
    alone = check(compile_graph(job("tensor_parallel").ranks[0]))
    half = check(compile_graph(job("tensor_parallel", [0, 1])))
    assert (alone.verdict, half.verdict, half.culprit_ranks) == ("inconclusive", "inconclusive", [])
    assert "'mccl_world_group', which has 0, 1, 2, 3" in alone.not_checked[0].reason
    assert "these ranks: 2, 3" in half.not_checked[0].reason


def four_ranks(users, op="AllReduce", listed=None, **attrs):
    """As the MindIR reader gives them, where only `users` make a call."""
    groups, unlisted = stated_groups([attrs | {"group_rank_ids": listed}])
    using, idle = (
        read(graph_json({"x": tensor()}, "x", "y", only))
        for only in (node(op, "x", "y", **attrs), node("Neg", "x", "y"))
    )
    using = replace(using, groups=groups, unlisted_groups=unlisted)
    return compile_graph(Job(ranks={rank: using if rank in users else idle for rank in range(4)}))


@pytest.mark.parametrize(
    ("users", "attrs", "members", "is_guess"),
    [
        # The names that MindSpore's planner gives to ranks 0 to 1, and 0 to 3.
        ([1], {"group": "2-5004544844489628105"}, (0, 1), False),
        ([0, 2], {"group": "4-6301172352641561019"}, (0, 1, 2, 3), False),
        ([3], {"group": f"hccl_2_{hashlib.sha1(b'1_3').hexdigest()}"}, (1, 3), False),
        ([0, 3], {"group": "g", "listed": (3, 0)}, (3, 0), False),
        ([0, 1], {"group": "0-1-3"}, (0, 1, 3), True),
        ([2], {"group": "tp_2_3"}, (2, 3), True),
        ([0, 1], {"group": "layer_0_1_2"}, (0, 1), True),
        ([1, 2], {"group": "g", "rank_size": 2}, (1, 2), True),
        ([0, 1, 3], {"group": "g", "rank_size": 4}, (0, 1, 2, 3), True),
    ],
)
def test_a_groups_members_are_inferred_and_one_that_skips_is_blamed(
    users, attrs, members, is_guess
):
    sink = four_ranks(users, **attrs)
    assert (sink.members(attrs["group"]), bool(sink.notices)) == (members, is_guess)
    report = check(sink)
    assert report.culprit_ranks == sorted(set(members) - set(users))
    assert (f"{attrs['group']!r} were guessed" in report.coverage) == is_guess


@pytest.mark.parametrize(
    ("users", "attrs"),
    [
        ([0], {}),
        ([0, 1], {"rank_size": 3}),
        ([0, 1, 2, 3], {"rank_size": 2, "op": "AllGather"}),
        ([0, 1], {"op": "Send", "peer": 2}),
        ([0], {"op": "Send", "peer": 9}),
    ],
)
def test_a_group_that_the_files_do_not_decide_is_neither_run_nor_judged(users, attrs):
    sink = four_ranks(users, group="g", **attrs)
    report, run = check(sink), run_to_end(sink)
    assert (report.verdict, report.culprit_ranks) == ("inconclusive", [])
    assert "which ranks are in group 'g'" in run.state().failure.message
