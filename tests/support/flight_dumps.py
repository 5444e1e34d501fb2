"""Small flight-recorder dumps, built by hand."""

import pickle
from pathlib import Path

from runtime import check
from runtime.readers.bundle import File
from runtime.readers.detect import read_files
from tests.support.documents import EXAMPLES

OWN = Path(__file__).parents[1] / "data" / "flight_recorder"
HUNG = EXAMPLES / "jobs" / "hung"


def entry(op, number, group="0", *, done=False, **fields):
    is_transfer = op.startswith(("send", "recv", "coalesced"))
    return {
        "pg_id": int(group),
        "process_group": (group, "undefined"),
        "collective_seq_id": 0 if is_transfer else number,
        "p2p_seq_id": number if is_transfer else 0,
        "profiling_name": f"nccl:{op}",
        "state": "completed" if done else "scheduled",
        "retired": done,
    } | fields


def dump(entries, size=4, groups=None, **fields):
    members = {"0": list(range(size))} | (groups or {})
    return {
        "pg_config": {name: {"ranks": str(ranks)} for name, ranks in members.items()},
        "entries": [{"record_id": order} | each for order, each in enumerate(entries)],
    } | fields


def report_on(files):
    return check(read_files([File.of(name, content) for name, content in files.items()]))


def judged(dumps):
    return report_on({f"trace_{rank}": pickle.dumps(each) for rank, each in enumerate(dumps)})
