"""`tasksink plan`, `--assign` and `--offsets`."""

from pathlib import Path

from tests.support.documents import EXAMPLES

GRAPH = EXAMPLES / "parallel_branches.json"


def solve(step):
    header, *rows = Path("buffers.csv").read_text().splitlines()
    lines = [f"{header},offset", *(f"{row},{at * step}" for at, row in enumerate(rows))]
    Path("offsets.csv").write_text("\n".join(lines))


def test_offsets_come_back_and_stand_beside_ours(cli):
    own = (GRAPH, "--assign", EXAMPLES / "plans/streams.csv")
    assert cli("plan", *own, "--buffers", "buffers.csv").out == "buffers.csv: 8 buffers\n"
    solve(1024)
    report = cli("plan", *own, "--offsets", "offsets.csv", "--json").json
    assert (report["yours"]["verdict"], report["yours"]["streams"]) == ("proved", 3)
    assert report["yours"]["figures"]["planned_bytes"] == 7 * 1024 + 512
    assert report["ours"] == cli("plan", GRAPH, "--json").json["plan"]
    solve(0)
    for command in ("plan",), ("check",), ("diff", "--against", GRAPH):
        assert cli(*command, *own, "--offsets", "offsets.csv").status == 1


def test_eager_mode_says_that_it_uses_no_plan(cli):
    ran = cli("run", GRAPH, "--mode", "eager", "--offsets", EXAMPLES / "plans/offsets.csv")
    assert "do not apply" in ran.err


def test_a_sink_is_refused_rather_than_proved_without_the_offsets(cli):
    sink = EXAMPLES / "label_loop.json"
    assert "Give the graph" in cli("check", sink, "--offsets", EXAMPLES / "plans/offsets.csv").err
    assert cli("plan", sink, "--buffers", "buffers.csv").status == 2
