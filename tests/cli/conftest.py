import json
from dataclasses import dataclass

import pytest

from app.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*args):
        return Result(main(list(map(str, args))), *capsys.readouterr())

    return invoke
