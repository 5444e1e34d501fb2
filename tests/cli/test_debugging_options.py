import pytest

from tests.support.documents import DATA

FOLDER = DATA / "faults" / "dashboard"
both_modes = pytest.mark.parametrize("mode", ["sink", "eager"])


@both_modes
def test_run_traces_an_output_or_the_write_that_a_watchpoint_stops_at(cli, mode):
    command = "run", FOLDER / "nan_dyn.json", "--mode", mode, "--trace-nan"
    assert "(Sqrt 'b') at step 2, which makes 'root'[0] from 'neg'[0] = -1.0" in cli(*command).out
    named = cli(*command, "sq", "--json").json["nan_trace"]
    assert [link["op"] for link in named["chain"]] == ["Tanh", "Sqrt"]
    stopped = cli(*command, "--break", "non_finite", "--json").json
    assert (stopped["steps"], stopped["nan_trace"]["tensor"]) == (2, "root")


@both_modes
@pytest.mark.parametrize(("point", "step"), [("op=Neg", 0), ("task@1=c", 2), ("above:1.5=root", 2)])
def test_run_stops_at_a_breakpoint(cli, mode, point, step):
    result = cli("run", FOLDER / "nan_dyn.json", "--mode", mode, "--break", point)
    assert f"paused after {step} steps" in result.out
    assert "point holds" in result.out


@pytest.mark.parametrize("point", ["", "opp=Neg", "above:x", "above", "op=Nig"])
def test_a_bad_breakpoint_is_bad_input(cli, point):
    assert cli("run", FOLDER / "nan_dyn.json", "--break", point).status == 2


def test_diff_finds_a_seed(cli):
    result = cli("diff", FOLDER / "racing_switch.json", "--find-seed", "--json")
    assert (result.status, result.json["parting"]["task"]) == (1, 1)
