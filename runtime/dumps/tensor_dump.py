"""A zip of the tensors that a run's tasks read and wrote, with the files to reproduce the run."""

import io
import json
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import compress

import msgspec

from runtime.device.stream import POSTED
from runtime.dumps.arrays import write_arrays
from runtime.dumps.exec_order import exec_order_csvs
from runtime.dumps.reproduction import readme, starting_point
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.dumps.sink_json import add_sink
from runtime.dumps.tensor_files import NAMES_FILE, STATISTICS_HEADER, DumpedTensor, file_part
from runtime.errors import InputError
from runtime.limits import max_dump_bytes
from runtime.readers.json_files.replay import Replay
from runtime.run.execution import Progress, require_array
from runtime.run.run import Run
from runtime.sink.dump_flags import ALL, with_dump_flags
from runtime.sink.sink import Sink

# What a file costs beyond its data, so that the limit also bounds a flood of tiny tensors.
_FILE_OVERHEAD_BYTES = 4096
_STATISTICS = "/statistic.csv"
_ERROR_FOLDER = "task_error_dump/0"


def tensor_dump(
    run: Run,
    patterns: Collection[str] = (),
    progress: Progress | None = None,
    weights: bool = True,
) -> bytes:
    """Up to the run's position: tasks with the dump flag or that fit a pattern, or else all."""
    sink = with_dump_flags(run.sink, patterns)
    if not any(task.dump for task in sink.tasks):
        sink = with_dump_flags(sink, [ALL])
    return _archive(run, sink, progress, with_tensors=True, weights=weights)


def failure_dump(
    run: Run,
    patterns: Collection[str] = (),
    progress: Progress | None = None,
    weights: bool = True,
) -> bytes:
    """The failing task's tensors."""
    if run.failure is None:
        raise InputError("Dump 'failure'", "the run has not failed", "Ask for 'tensors' instead.")
    sink = with_dump_flags(run.sink, patterns)
    return _archive(run, sink, progress, with_tensors=False, weights=weights)


def empty_dump_notice(run: Run, content: bytes) -> str:
    """What to say of a tensor dump that has only the files to reproduce the run."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if any(name.endswith(_STATISTICS) for name in archive.namelist()):
            return ""
    return (
        f"The dump holds no tensors: up to step {run.position:,}, "
        "no chosen task has read or written one that has a value."
    )


def _archive(
    run: Run, sink: Sink, progress: Progress | None, *, with_tensors: bool, weights: bool
) -> bytes:
    content, end, failure = io.BytesIO(), run.position, run.failure
    with zipfile.ZipFile(content, "w") as archive:
        writer = _TensorWriter(archive, left_out=() if weights else _weights(sink))
        try:
            passes = Counter[int]()
            for step in range(end - bool(failure) if with_tensors else 0):
                if sink.tasks[task := run.history.tasks[step]].dump:
                    model = f"rank_{sink.rank_of(task)}/{file_part(sink.name)}/{sink.graph_id}"
                    # A call reads at its post, and writes at its completion.
                    is_post = run.history.outcomes[step] == POSTED
                    reads = is_post or not sink.tasks[task].is_call
                    tensors = _tensors_of_step(run, step, progress, reads=reads, writes=not is_post)
                    writer.add(f"{model}/{passes[task]}", tensors)
                    passes[task] += not is_post
            if failure:
                writer.add(_ERROR_FOLDER, _tensors_of_step(run, end - 1, progress))
                task_info = SINK_DUMPS["task-info"].render(sink)
                _write(archive, f"task_error_debug{sink.graph_id}.ir", task_info)
        finally:
            run.seek(end)
        writer.finish()
        _add_reproduction(archive, run, sink, weights=weights)
    return content.getvalue()


def _weights(sink: Sink) -> set[str]:
    return set(filter(sink.layout.is_constant, sink.tensors))


def _tensors_of_step(
    run: Run, step: int, progress: Progress | None, *, reads: bool = True, writes: bool = True
) -> Iterator[DumpedTensor]:
    index = run.history.tasks[step]
    task = run.sink.tasks[index]
    if progress:
        progress(step)
    sides = (step, "input", task.reads), (step + 1, "output", task.writes)
    for position, role, names in compress(sides, (reads, writes)):
        run.seek(position, progress=progress)
        for slot, name in enumerate(names):
            try:
                value = require_array(name, run.value(name))
            except InputError:
                continue  # A sequence, an unknown value, or a result that nothing keeps.
            yield DumpedTensor(
                op_type=task.op_type,
                op_name=run.sink.task_name(index),
                tensor=name,
                task=index,
                stream=task.stream,
                timestamp=int(run.history.starts[step]),
                io=role,
                slot=slot,
                value=value,
            )


class _TensorWriter:
    def __init__(self, archive: zipfile.ZipFile, left_out: Collection[str]) -> None:
        self._archive, self._left_out = archive, left_out
        self._names: defaultdict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        self._rows: defaultdict[str, list[str]] = defaultdict(list)
        self._bytes_left = max_dump_bytes()

    def add(self, folder: str, tensors: Iterator[DumpedTensor]) -> None:
        for tensor in tensors:
            is_saved = tensor.value.size and tensor.tensor not in self._left_out
            self._bytes_left -= tensor.value.nbytes * bool(is_saved) + _FILE_OVERHEAD_BYTES
            if self._bytes_left < 0:
                cure = "Choose fewer tasks or an earlier step, or raise TASKSINK_MAX_DUMP_BYTES."
                raise InputError("The tensor dump", f"it passes {max_dump_bytes():,} bytes", cure)
            self._rows[folder].append(tensor.statistics_row())
            if is_saved:
                names = {"task": tensor.op_name, "tensor": tensor.tensor}
                self._names[folder][tensor.file_name] = names
                _write(self._archive, f"{folder}/{tensor.file_name}", tensor.npy())

    def finish(self) -> None:
        for folder, rows in self._rows.items():
            table = "".join([STATISTICS_HEADER, *rows])
            _write(self._archive, folder + _STATISTICS, table.encode())
            names = json.dumps(self._names[folder], indent=1)
            _write(self._archive, f"{folder}/{NAMES_FILE}", names.encode())


def _add_reproduction(archive: zipfile.ZipFile, run: Run, sink: Sink, *, weights: bool) -> None:
    for kind, dump in SINK_DUMPS.items():
        if kind != "exec-order":
            _write(archive, dump.file_name(sink), dump.render(sink))
            continue
        for rank, table in exec_order_csvs(sink).items():
            name = f"rank_{rank}/execution_order/{dump.file_name(sink)}"
            _write(archive, name, table.encode(errors="backslashreplace"))
    start, replay = starting_point(run, sink)
    if weights:
        add_sink(start, archive)
    with archive.open("inputs.npz", "w", force_zip64=True) as member:
        write_arrays(run.inputs, member)
    if has_replay := replay != Replay():
        _write(archive, "replay.json", msgspec.json.format(msgspec.json.encode(replay)) + b"\n")
    text = readme(run, has_replay=has_replay, has_sink=weights)
    _write(archive, "README.txt", text.encode(errors="replace"))


def _write(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    archive.writestr(zipfile.ZipInfo(name), content)
