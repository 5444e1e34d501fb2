"""`--ranks` records a job with no cluster, and always ends."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from app.cli import main
from tests.support.recording import lines_of

ROOT = Path(__file__).parents[2]
SAMPLES, JOBS = (ROOT / "tests/data/torch" / name for name in ("rank_programs.py", "jobs.py"))
CULPRITS = {
    "clean_grid": [],
    "clean_ddp": [],
    "skipped_step": [2],
    "crossed_groups": [0, 1],
    "other_collective": [1],
    "other_size": [3],
}


@pytest.fixture
def report(capsys):
    def check():
        main(["check", "capture", "--json"])
        return json.loads(capsys.readouterr().out)

    return check


@pytest.mark.parametrize("name", CULPRITS)
def test_a_job_is_recorded_whole_and_gives_its_culprits(command, report, name):
    status, _, errors = command("--ranks", 4, SAMPLES, name)
    assert (status, "were not real" in errors) == (0, bool(CULPRITS[name]))
    assert bool(lines_of("capture/rank_0.jsonl", "notice")) == bool(CULPRITS[name])
    found = report()
    assert found["verdict"] == ("faulty" if CULPRITS[name] else "proved")
    assert found["culprit_ranks"] == CULPRITS[name]


def test_sound_calls_give_real_values_and_are_proved(command, report):
    Path("capture").mkdir()
    Path("capture/rank_2.jsonl").write_text("of an earlier job")
    status, _, errors = command("--ranks", 2, JOBS, "sound")
    assert (status, "Notice" in errors) == (0, False), errors
    found = report()
    assert (found["verdict"], found["findings"]) == ("proved", [])


def test_a_collective_that_is_not_waited_for_races(command, report):
    assert command("--ranks", 2, JOBS, "not_waited_for")[0] == 0
    lines = enumerate(JOBS.read_text().splitlines(), 1)
    marked = [f"{JOBS}:{number}" for number, line in lines if line.endswith("# race")]
    race = report()["findings"][0]
    assert (race["kind"], race["sources"]) == ("race", marked)


def test_ranks_that_both_send_first_hang(command, report):
    assert command("--ranks", 2, JOBS, "both_send_first")[0] == 0
    assert report()["findings"][0]["kind"] == "deadlock"


@pytest.mark.parametrize(
    ("name", "status"), [("loops_for_ever", 3), ("sleeps", 137), ("dies", 137)]
)
def test_it_ends_whatever_a_rank_does(command, report, name, status):
    timeout = 2 if name == "sleeps" else 60
    assert command("--ranks", 2, "--timeout", timeout, JOBS, name)[0] == status
    assert report()["verdict"] != "proved"


def test_a_script_that_spawns_its_ranks_runs_one_in_each(command):
    Path("a.py").write_text("import torch\ntorch.multiprocessing.spawn(print, ('.',), nprocs=2)")
    status, out, _ = command("--ranks", 2, "a.py")
    assert (status, sorted(out.replace(".", "").split())) == (0, ["0", "1"])
    assert "--ranks 2" in command("a.py")[2]


def test_under_torchrun_each_rank_writes_its_own_file(command, report):
    for rank in "01":
        environment = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2"}
        assert command(JOBS, "both_send_first", **environment)[0] == 0
    assert report()["culprit_ranks"] == [0, 1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_rank_outlives_the_command(tmp_path, number):
    arguments = ["record", "--ranks", "2", "-o", tmp_path, JOBS, "idles"]
    # A shell's background jobs start with Ctrl-C ignored.
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code = f"{heed}; import sys, app.cli; sys.exit(app.cli.main())"
    program = [sys.executable, "-c", code, *arguments]
    options = {"cwd": ROOT, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(program, **options) as job:
        ranks = [int(job.stdout.readline()) for _ in range(2)]
        # Ctrl-C goes to the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(job.pid, number)
        assert job.wait() == (130 if number == signal.SIGINT else -number)
        # The pipe ends when its last holder does.
        assert job.stdout.read() == b""
    assert len(set(ranks)) == 2
