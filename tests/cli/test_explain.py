import shutil
from pathlib import Path

import pytest

from tests.support.device_logs import fault, model, timeout


@pytest.fixture
def files(cli):
    Path("tiny.om").write_bytes(model())
    Path("error.log").write_text(fault("42-1_0_1_Add_35"))


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("args", ["error.log tiny.om", "tiny.om error.log", "."])
def test_a_log_and_its_model_give_the_task(cli, args):
    [task] = cli("explain", *args.split(), "--json").json["tasks"]
    assert (task["index"], task["name"], task["basis"]) == (3, "Add_35", "log")
    assert "Task 3 (Add 'Add_35', stream 0)" in cli("explain", *args.split()).out


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("command", ["inspect", "check", "run"])
def test_a_log_beside_a_model_gets_a_notice(cli, command):
    result = cli(command, "tiny.om", "error.log")
    assert (result.status, result.err.count("It points at task 3 (Add 'Add_35')")) == (0, 1)


@pytest.mark.usefixtures("files")
def test_a_log_without_errors_is_noted_only_if_it_was_named(cli):
    Path("error.log").write_text("epoch 1\n")
    assert "no error of CANN" in cli("inspect", "tiny.om", "error.log").err
    assert "error.log" not in cli("inspect", ".").err


@pytest.mark.usefixtures("files")
def test_without_a_model_it_says_what_to_bring(cli):
    assert "Give the model that ran" in cli("explain", "error.log").out
    assert "fault kernel_name" in cli("explain", "507011").out
    assert "it is a log, not a model" in cli("inspect", "error.log").err
    assert "it is not a log" in cli("explain", "tiny.om").err
    assert "no such file" in cli("explain", "error.log", "other.om").err


def test_the_logs_of_ranks_come_as_files_a_folder_or_a_zip(cli):
    Path("job").mkdir()
    for rank in range(4):
        Path(f"job/worker_{rank}.log").write_text(timeout(rank, count=1 + (rank == 2)))
    for given in ["job"], [shutil.make_archive("job", "zip", "job")], sorted(Path("job").iterdir()):
        assert cli("explain", *given).out.startswith("culprit: rank 2\n")
