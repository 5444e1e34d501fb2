"""The check of a capture: beside PyTorch's sanitizer, and as it grows."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from benchmarks.peers.ratios import Ratio
from benchmarks.peers.sanitizer import sanitizer_ms
from runtime import check, read_model
from runtime.sink.sink import Sink

_OPERATORS, _STEP = 100_000, 50


def _records(operators: int) -> Iterator[dict[str, Any]]:
    """Each step fetches a batch on a side stream, and runs a chain that reuses its blocks."""

    def operator(block: int, address: int, stream: int, *reads: int) -> Iterator[dict[str, Any]]:
        *inputs, output = ([b, 0, "float32", 4, [16], [1]] for b in (*reads, block))
        yield {"type": "block", "id": block, "address": address, "size": 64, "stream": stream}
        fields = {"stream": stream, "frame": block % _STEP, "reads": inputs, "writes": [output]}
        yield {"type": "op", "name": "add", **fields}

    yield {"format": "tasksink.capture", "version": 1}
    yield {"type": "start", "script": "train.py"}
    yield {"type": "stream", "id": 0, "role": "default"}
    yield {"type": "stream", "id": 1, "name": "side"}
    yield from ({"type": "frame", "id": k, "file": "train.py", "line": k + 1} for k in range(_STEP))
    for batch in range(0, operators, _STEP):
        yield from operator(batch, 512 * (batch % 3), 1)
        yield {"type": "record", "event": 0, "stream": 1}
        yield {"type": "wait", "event": 0, "stream": 0}
        yield {"type": "record_stream", "block": batch, "stream": 0}
        for block in range(batch + 1, batch + _STEP):
            yield from operator(block, 4096 + 512 * (block % 7), 0, block - 1)
            yield {"type": "free", "block": block - 1}
        yield {"type": "free", "block": batch + _STEP - 1}
    yield {"type": "end", "status": "finished"}


def _read_and_check_ms(path: Path, operators: int) -> tuple[float, float]:
    path.write_text("".join(json.dumps(record) + "\n" for record in _records(operators)))
    began = process_time()
    sink, read = read_model(path), process_time()
    if not isinstance(sink, Sink) or check(sink).verdict != "proved":
        raise RuntimeError("The capture is not proved.")
    return 1000 * (read - began), 1000 * (process_time() - read)


def measure_captures() -> Iterator[Ratio]:
    with TemporaryDirectory() as folder:
        # The first only warms up.
        sizes = 100, _OPERATORS // 10, _OPERATORS
        _, small, large = (_read_and_check_ms(Path(folder, "c.jsonl"), n) for n in sizes)
    for action, ours, tenth in zip(("Reading", "Checking"), large, small, strict=True):
        yield Ratio(f"{action} a capture of {_OPERATORS:,} operators", ours, tenth, "ms", 14)
    for name, has_stacks in ("sanitizer", True), ("sanitizer's clocks alone", False):
        peer = sanitizer_ms(_records(_OPERATORS), has_stacks=has_stacks)
        yield Ratio(f"That check, against the {name}", large[1], peer, "ms", 1)
