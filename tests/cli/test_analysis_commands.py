import json
import subprocess
import sys
from pathlib import Path

from tests.support.documents import DATA, EXAMPLES, graph_json, kernel, node, sink_json, tensor

SINKS = DATA / "sinks"


def save(name, document):
    Path(name).write_text(json.dumps(document))
    return name


def test_check_exits_by_its_verdict(cli):
    results = [
        cli("check", SINKS / "diamond.json", "--json"),
        cli("check", SINKS / "clobbered.json", "--json"),
    ]
    results.append(cli("check", SINKS / "label_loop.json", "--max-steps", 3, "--json"))
    assert [(r.status, r.json["verdict"]) for r in results] == [
        (0, "proved"),
        (1, "faulty"),
        (3, "inconclusive"),
    ]


def test_a_finding_is_printed_witnessed_and_fixed(cli):
    printed = cli("check", SINKS / "missing_event.json").out
    assert printed.startswith("error[race]: ")
    assert "task 1, stream 0 | Neg(a) -> y" in printed
    assert "nan" in cli("run", SINKS / "missing_event.json", "--witness", "0:1").out
    assert (
        cli("run", SINKS / "early_record.json", "--witness", 0, "--json").json["hang"]["cause"]
        == "lost_record"
    )
    assert cli("check", SINKS / "missing_event.json", "--fix", "fixed.json").status == 0
    assert cli("check", "fixed.json").status == 0


def test_a_profile_of_ones_own_sets_the_budgets(cli):
    report = cli(
        "check", SINKS / "diamond.json", "--profile", save("tiny.json", {"events": 1}), "--json"
    ).json
    assert (
        report["findings"][0]["message"]
        == "The sink uses 2 events, and the profile 'tiny' allows 1."
    )
    assert (
        "Did you mean 'events'"
        in cli("check", SINKS / "diamond.json", "--profile", save("p", {"evnts": 1})).err
    )


def test_diff_finds_where_a_race_free_sink_departs_from_its_graph(cli):
    tensors = {name: tensor() for name in "xaby"}
    graph = graph_json(
        tensors, "x", "y", node("Relu", "x", "a"), node("Neg", "a", "b"), node("Add", "a b", "y")
    )
    tasks = kernel("Relu", "x", "a"), kernel("Neg", "x", "b"), kernel("Add", "a b", "y")
    sink = save("sink.json", sink_json(tensors, *tasks, outputs="y", inputs=["x"]))
    assert cli("check", sink).status == 0
    result = cli("diff", sink, "--against", save("graph.json", graph), "--json")
    found = result.json["difference"]
    assert (
        result.status,
        found["tensor"],
        found["first"]["task"],
        result.json["differing_outputs"],
    ) == (1, "b", 1, ["y"])


def test_diff_of_two_seeds_and_of_two_modes(cli):
    results = [
        cli("diff", SINKS / "missing_event.json", "--against-seed", seed, "--json")
        for seed in range(1, 6)
    ]
    assert {r.json["difference"] and r.json["difference"]["first"]["task"] for r in results} == {
        None,
        1,
    }
    assert cli("diff", EXAMPLES / "decoder.json", "--against-mode", "eager").status == 0


def outcomes(report):
    return [[(o["status"], o["seeds"]) for o in file["outcomes"]] for file in report["files"]]


def test_explore_groups_alike_on_a_process_pool_and_on_a_dask_cluster(cli):
    from distributed import LocalCluster

    args = [
        "explore",
        SINKS / "diamond.json",
        SINKS / "early_record.json",
        "--seeds",
        "12",
        "--json",
    ]
    script = "import sys; from app.cli import main; sys.exit(main())"
    pooled = subprocess.run(
        [sys.executable, "-c", script, *args, "--workers", "1"], capture_output=True
    )
    steady, racy = outcomes(json.loads(pooled.stdout))
    assert (pooled.returncode, steady) == (1, [("finished", list(range(12)))])
    assert [status for status, _ in racy] == ["finished", "deadlocked"]
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **local) as cluster:
        assert outcomes(cli(*args, "--scheduler", cluster.scheduler_address).json) == [steady, racy]
