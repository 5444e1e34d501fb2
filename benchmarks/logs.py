"""Times `tasksink explain` on logs of 100 MB, whose one kernel fault is in the last line."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.table import print_table

_BYTES = 100 * 10**6
_EXAMPLES = Path(__file__).parents[1] / "examples"
_HEADER = "(4242,infer):2025-03-01-09:00:00.000.000 [stream.cc:693]4242"
# Each kind of line, and the seconds that a log of it may take.
_FILLERS = {
    "INFO lines": (f"[INFO] RUNTIME{_HEADER} Submit: stream_id=2, task_id={{0}}, size={{0}}", 5),
    "A training script's output": ("step {0} | loss 0.{0} | lr 0.0001 | time 12.5 ms", 6),
    "HCCL's entry log": (
        f"[INFO] HCCL{_HEADER} Entry-HcclAllReduce: tag[AllReduce_world], sendBuf[0x{{0}}], "
        "recvBuf[0x{0}], count[1024], dataType[float32], op[sum], localRank[0], streamId[5]",
        10,
    ),
    "Nothing but errors": (f"[ERROR] RUNTIME{_HEADER} Failed, stream_id=2, task_id={{0}}", 10),
}
_MOST_MEGABYTES = 200


@dataclass(frozen=True)
class Row:
    kind: str
    seconds: float
    megabytes: float
    most_seconds: float

    @property
    def is_missed(self) -> bool:
        return self.seconds > self.most_seconds or self.megabytes > _MOST_MEGABYTES

    def __str__(self) -> str:
        return f"| {self.kind} | {self.seconds:.1f} s | {self.megabytes:.0f} MB |"


def rows(log: Path) -> Iterator[Row]:
    for kind, (line, most_seconds) in _FILLERS.items():
        with log.open("w") as file:
            count = _BYTES // len(line.format(500_000))
            file.writelines(line.format(number) + "\n" for number in range(count))
            file.write((_EXAMPLES / "logs" / "kernel_fault.log").read_text())
        program = [sys.executable, "-c", "from app.cli import main; main()", "explain", "--json"]
        model = _EXAMPLES / "branches_cnn.onnx"
        with subprocess.Popen([*program, log, model], stdout=subprocess.PIPE) as process:
            output = process.stdout.read() if process.stdout else b""
            usage = os.wait4(process.pid, 0)[2]
        if [task["name"] for task in json.loads(output)["tasks"]] != ["/fc/Gemm"]:
            raise SystemExit(f"{kind}: the fault was not found.")
        yield Row(kind, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, most_seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(
            print_table(("100 MB of", "CPU time", "Peak memory"), rows(Path(folder, "big.log")))
        )
