"""Jobs of many ranks: judging their flight-recorder dumps, and checking their sinks."""

import json
import pickle
import resource
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from benchmarks.peers.checking import prove
from benchmarks.peers.ratios import Ratio, processor_ms
from runtime import Sink, read_model

_CALLS, _WIDTH, _CULPRIT, _LAYERS = 1000, 8, 5, 100
_FRAMES = [
    {"name": "all_reduce", "filename": "torch/distributed/distributed_c10d.py", "line": 3245},
    {"name": "wrapper", "filename": "torch/distributed/c10d_logger.py", "line": 83},
    *({"name": "step", "filename": "train.py", "line": line} for line in range(8)),
]


def _dump(rank: int, ranks: int) -> dict[str, Any]:
    """Calls on a row of eight ranks, a column, and all ranks. The culprit leaves out the last."""
    row, column = divmod(rank, _WIDTH)
    groups = [
        ("0", "default_pg", range(ranks)),
        (str(1 + row), "rows", range(row * _WIDTH, (row + 1) * _WIDTH)),
        (str(1 + ranks + column), "columns", range(column, ranks, _WIDTH)),
    ]
    entries, counts, status = [], Counter[int](), {}
    for record in range(_CALLS - (rank == _CULPRIT)):
        pg_id, is_done = (1, 1, 2, 0)[record % 4], record < _CALLS - 1
        counts[pg_id] += 1
        status[str(pg_id)] = {
            "last_enqueued_collective": counts[pg_id],
            "last_started_collective": -1,
            "last_completed_collective": counts[pg_id] - (not is_done),
        }
        entries.append(
            {
                "frames": [*_FRAMES],
                "record_id": record,
                "pg_id": pg_id,
                "process_group": groups[pg_id][:2],
                "thread_name": "python",
                "thread_id": "1",
                "collective_seq_id": counts[pg_id],
                "p2p_seq_id": 0,
                "op_id": counts[pg_id],
                "profiling_name": "nccl:all_reduce",
                "time_created_ns": 10**18 + record,
                "input_sizes": [[2048, 512]],
                "input_dtypes": ["Float"],
                "output_sizes": [[2048, 512]],
                "output_dtypes": ["Float"],
                "state": "completed" if is_done else "scheduled",
                "time_discovered_started_ns": None,
                "time_discovered_completed_ns": 10**18 + record if is_done else None,
                "retired": is_done,
                "timeout_ms": 600_000,
                "is_p2p": False,
            }
        )
    config = {n: {"name": n, "desc": desc, "ranks": str(list(own))} for n, desc, own in groups}
    return {"version": "2.10", "pg_config": config, "pg_status": status, "entries": entries}


def _command_ms(*words: str | Path, status: int, says: str) -> float:
    """The processor time of a whole command, which must come to the right answer."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [Path(sys.executable).with_name(str(words[0])), *words[1:]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != status or says not in done.stdout + done.stderr:
        raise RuntimeError(f"{words[0]} did not find the culprit: {done.stderr[-2000:]}")
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def _judge_ms(folder: Path, ranks: int) -> float:
    for rank in range(ranks):
        (folder / f"trace_{rank}").write_bytes(pickle.dumps(_dump(rank, ranks), 2))
    return _command_ms("tasksink", "check", folder, status=1, says=f"Rank {_CULPRIT} stopped")


def _check_ms(folder: Path, ranks: int) -> float:
    """Each rank has the same layers: a kernel, and an all-reduce on a stream of its own."""
    layer = [
        {"type": "kernel", "stream": 0, "op": "Neg", "inputs": ["x"], "outputs": ["y"]},
        {"type": "event_record", "stream": 0, "event": 0},
        {"type": "event_wait", "stream": 1, "event": 0},
        {"type": "collective", "stream": 1, "op": "all_reduce", "inputs": ["y"], "outputs": ["x"]},
        {"type": "event_record", "stream": 1, "event": 1},
        {"type": "event_wait", "stream": 0, "event": 1},
    ]
    tensors = {name: {"dtype": "float32", "shape": [64]} for name in "xy"}
    document = {"format": "tasksink.sink", "version": 1, "tensors": tensors, "inputs": ["x"]}
    (path := folder / "sink.json").write_text(json.dumps(document | {"tasks": layer * _LAYERS}))
    return processor_ms(partial(prove, cast(Sink, read_model(path, ranks=ranks))))


def measure_dumps() -> Iterator[Ratio]:
    with TemporaryDirectory() as name:
        ours = _judge_ms(folder := Path(name), 256)
        peer = _command_ms("torchfrtrace", folder, status=0, says=f"{{{_CULPRIT}}}")
        yield Ratio("Dumps of 256 ranks, 1,000 calls each", ours, peer, "ms", 0.5)
        yield Ratio("Dumps of 1,024 ranks", _judge_ms(folder, 1024), ours, "ms", 4.5)


def measure_ranks() -> Iterator[Ratio]:
    with TemporaryDirectory() as name:
        # The first only warms up.
        _, small, large = (_check_ms(Path(name), ranks) for ranks in (2, 8, 64))
    yield Ratio("Checking a job of 64 ranks", large, small, "ms", 10)
