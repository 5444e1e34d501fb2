import json
import linecache
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import runtime
from tests.support.recording import lines_of

ROOT = Path(__file__).parents[2]


@dataclass
class Capture:
    path: Path
    result: object

    def lines(self, *kinds):
        return lines_of(self.path, *kinds)

    def check(self):
        """The verdict, and the text of the lines of its errors."""
        report = runtime.check(runtime.read_model(self.path))
        errors = [finding for finding in report.findings if finding.severity == "error"]
        places = [source.rpartition(":") for finding in errors for source in finding.sources]
        texts = {linecache.getline(file, int(line)).strip() for file, _, line in places}
        return report.verdict, texts

    @property
    def verdict(self):
        return self.check()[0]


@pytest.fixture
def record(tmp_path):
    """Records a function on the stand-in, in this process."""

    def run(function, *args, **options):
        path = tmp_path / "capture.jsonl"
        with runtime.record.capture(path, simulate=True, **options):
            result = function(*args)
        return Capture(path, result)

    return run


@pytest.fixture(scope="session")
def recorder_process():
    command = [sys.executable, "-m", "tests.support.recording"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        yield process


@pytest.fixture
def command(recorder_process, tmp_path, monkeypatch):
    """Runs the recorder's command in an empty folder. It gives the status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **environment):
        request = [str(tmp_path), environment, ["--simulate", *map(str, arguments)]]
        print(json.dumps(request), file=recorder_process.stdin, flush=True)
        status = int(recorder_process.stdout.readline())
        return status, Path("out.txt").read_text(), Path("err.txt").read_text()

    return run
