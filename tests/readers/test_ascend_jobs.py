"""Jobs of `.om` files, whose HCCL tasks become calls."""

import pytest

from runtime import check, compile_graph, read_model, write_sink
from runtime.sink.jobs import Job
from tests.support import om_files as om
from tests.support.documents import read_bytes, run_to_end

WORLD = "hccl_world_group"
SUM = ("HcomAllReduce", {"reduction": "sum"})


def rank(*calls, group=WORLD, model=None):
    model = (
        (model or om.OmBuilder(facts={"memory_size": 8192}))
        .op("x", "Data", at=4096, task=None)
        .op("a", "Relu", "x", 0)
    )
    for number, (kind, attrs) in enumerate(calls, 1):
        reads, at = "a" * (kind != "HcomReceive"), None if kind == "HcomSend" else 512 * number
        model.op(f"call{number}", kind, reads, at, task=om.HCCL, group=group, **attrs)
    return model


def job(*models):
    sinks = (read_bytes(model.build()) for model in models)
    return compile_graph(Job(ranks=dict(enumerate(sinks))))


def outcome(sink):
    report = check(sink)
    return report.verdict, [finding.kind for finding in report.findings], report.culprit_ranks


def test_every_kind_of_call_runs_and_is_proved():
    calls = [
        ("HcomAllReduce", {"reduction": "max"}),
        ("HcomAllGather", {"rank_size": 2, "size": 16}),
        ("HcomReduceScatter", {"rank_size": 2, "reduction": "prod", "size": 4}),
        ("HcomBroadcast", {"root_rank": 1}),
        ("HcomReduce", {"root_rank": 1, "reduction": "min"}),
        ("HcomAllToAll", {}),
    ]
    send, receive = ("HcomSend", {"dest_rank": 1}), ("HcomReceive", {"src_rank": 0})
    sink = job(rank(*calls, send), rank(*calls, receive))
    assert sum(task.is_call for task in sink.tasks) == 14
    assert (outcome(sink), run_to_end(sink).status) == (("proved", [], []), "finished")


@pytest.mark.parametrize(
    ("odd", "kind"),
    [
        ([], "deadlock"),
        ([("HcomAllReduce", {"reduction": "max"})], "collective_mismatch"),
        ([("HcomBroadcast", {"root_rank": 0})], "collective_mismatch"),
    ],
)
def test_the_odd_rank_is_blamed(odd, kind):
    assert outcome(job(rank(SUM), rank(*odd), rank(SUM))) == ("faulty", [kind], [1])


def test_a_send_matches_only_its_own_tag():
    send, receive = {"dest_rank": 1, "sr_tag": 1}, {"src_rank": 0, "sr_tag": 2}
    sink = job(rank(("HcomSend", send)), rank(("HcomReceive", receive)))
    assert outcome(sink)[:2] == ("faulty", ["deadlock"])


def test_ranks_that_name_one_group_are_its_members():
    sink = job(*(rank(SUM, group=name) for name in ("even", "odd") * 2))
    assert (sink.members("odd"), outcome(sink)) == ((1, 3), ("proved", [], []))


def test_a_calls_workspace_takes_part_in_races():
    def model():
        own = rank(
            SUM, model=om.OmBuilder(facts={"memory_size": 8192}, workspaces={"call1": (1024, 64)})
        )
        return own.op("other", "Fill", at=1024, stream=1)

    verdict, kinds, _ = outcome(job(model(), model()))
    assert (verdict, set(kinds)) == ("faulty", {"race"})


def test_a_group_with_an_op_that_stays_opaque_blames_nobody():
    sink = job(rank(SUM), rank(("HcomAllToAllV", {})))
    assert outcome(sink) == ("inconclusive", ["suspect"], [])


def test_one_rank_alone_runs_and_says_which_files_it_lacks(tmp_path):
    sink = read_bytes(rank(("HcomAllGather", {"rank_size": 2, "size": 16})).build())
    report = check(sink)
    assert (report.verdict, run_to_end(sink).status) == ("inconclusive", "finished")
    assert f"other ranks of group '{WORLD}', which has 0, 1" in report.not_checked[0].reason
    write_sink(sink, tmp_path / "rank.json")
    assert outcome(read_model(tmp_path / "rank.json", ranks=2)) == ("proved", [], [])
