"""The dumps of a run up to its position, by the names that the CLI and REST use."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from runtime.dumps.tensor_dump import empty_dump_notice, failure_dump, tensor_dump
from runtime.dumps.trace import chrome_trace
from runtime.run.execution import Progress
from runtime.run.run import Run


@dataclass(frozen=True, slots=True)
class RunDump:
    title: str
    media_type: str
    # With {} for the graph id.
    name_pattern: str
    make: Callable[[Run, Collection[str], Progress | None, bool], bytes]
    # A warning about the content that was made, or nothing.
    notice: Callable[[Run, bytes], str] = lambda *_: ""

    def file_name(self, run: Run) -> str:
        return self.name_pattern.format(run.sink.graph_id)

    def render(
        self,
        run: Run,
        patterns: Collection[str] = (),
        progress: Progress | None = None,
        *,
        weights: bool = True,
    ) -> bytes:
        """`patterns` choose tasks whose tensors are dumped, beyond those with the dump flag."""
        return self.make(run, patterns, progress, weights)


_ZIP = "application/zip"

RUN_DUMPS = {
    "trace": RunDump(
        "Chrome trace (simulated time)",
        "application/json",
        "trace_graph_{}.json",
        lambda run, *_: chrome_trace(run),
    ),
    "tensors": RunDump(
        "Tensor dump", _ZIP, "tensor_dump_graph_{}.zip", tensor_dump, empty_dump_notice
    ),
    "failure": RunDump(
        "The failing task's tensors",
        _ZIP,
        "task_error_dump_graph_{}.zip",
        failure_dump,
        empty_dump_notice,
    ),
}
