"""`why` over REST gives what the command line prints, and opens each order as a run."""

import json

from app.cli import main
from tests.support.documents import EXAMPLES
from tests.support.rest import sample

FILE = str(EXAMPLES / "hazards" / "reuse_across_streams.json")


def test_rest_and_the_command_line_agree(api, capsys):
    base = f"/sinks/{api.upload(sample('reuse_across_streams'))['id']}/why"
    for path, query, words, status in [
        ("", {"a": 3, "b": 6}, ["3", "Default/Add-op6"], 0),
        ("", {"a": 1, "b": 2}, ["1", "2"], 1),
        ("/event", {"event": 0}, ["--event", "0"], 0),
        ("/tensor", {"name": "a"}, ["--tensor", "a"], 1),
    ]:
        assert main(["why", FILE, *words, "--json"]) == status
        assert api.get(base + path, **query) == json.loads(capsys.readouterr().out)


def test_each_order_opens_as_a_run_that_stands_before_it(api):
    path = f"/sinks/{api.upload(sample('reuse_across_streams'))['id']}/why/runs"
    for order, first in enumerate([1, 2]):
        run = api.ok("POST", path, 201, data={"a": 1, "b": 2, "order": order}).json()
        assert api.ok("POST", f"/runs/{run['id']}/step", 200).json()["last_task"] == first
    api.ok("POST", path, 422, data={"a": 3, "b": 6})
