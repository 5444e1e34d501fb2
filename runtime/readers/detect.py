"""Tells a model's format from its content, and reads it."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from posixpath import basename
from typing import NoReturn, TypeAlias

from runtime.arguments import whole
from runtime.errors import InputError, listing
from runtime.gc_pause import gc_paused
from runtime.graph.groups import MAX_RANKS
from runtime.graph.model import Graph
from runtime.readers.ascend.acl_dump import ACL_PROCESS
from runtime.readers.bundle import Bundle, File, files_at, is_hidden, open_bundle
from runtime.readers.captures.lines import is_capture
from runtime.readers.captures.reader import read_capture
from runtime.readers.flight_recorder.dump_file import is_dump
from runtime.readers.flight_recorder.reader import read_dumps
from runtime.readers.in_memory import files_of
from runtime.readers.json_files.detect import read_json_model
from runtime.readers.json_text import looks_like_json
from runtime.readers.limits import check_graph_limits, check_node_limit
from runtime.readers.log_files import looks_like_log, parse_logs, refuse_as_model
from runtime.readers.mindspore_dumps.parsing import is_order_log, is_task_info
from runtime.readers.mindspore_dumps.reader import read_task_dump
from runtime.readers.rank_files import files_by_rank, gap_notices, job_name, with_namesakes
from runtime.readers.wrong_files import (
    MINDSPORE_GRAPH,
    kind_of,
    refuse_failed_download,
    refuse_mistaken_file,
)
from runtime.sink.jobs import Job, join_ranks
from runtime.sink.sink import Sink
from runtime.text import counted, decoded

_WHAT_TO_GIVE = "Give an ONNX, MindIR or .om model, graph JSON, sink JSON or a task-info dump."
_LOG_START = re.compile(r"\s*\[(?:[A-Z]+[] \d]|rank|default|\d{4}-\d\d-)")
_ONNX_START = re.compile(rb"(?!%b)\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]" % MINDSPORE_GRAPH)
_MANY_BYTE_VALUES = 250
_ARRAY_MAGIC = (b"PK", b"\x93NUMPY")
# What makes a JSON file a model. Each mark counts only where no file is a model without it.
_JSON_MARKS = (
    re.compile(r'"format"\s*:\s*"tasksink\.(graph|sink)"'),
    # The JSON of ATC, which often lies beside its .om file.
    re.compile('"task_index_op_name"'),
    # A misspelt format is for the reader to report.
    re.compile(r"tasksink\."),
)
_ONNX_TEXT_START = re.compile(r"(\s*#.*\n)*+\s*<\s*(ir_version|opset_import)")


# These three import protobuf late, since a run of a JSON file need not wait for it.
def _read_onnx(file: File, bundle: Bundle, *, is_text: bool = False) -> Graph:
    from runtime.readers.onnx_files.model import read_onnx

    return read_onnx(file, bundle, is_text=is_text)


def _read_mindir(file: File, bundle: Bundle) -> Graph:
    from runtime.readers.mindir.reader import read_mindir

    return read_mindir(file, bundle)


def _read_om(file: File, bundle: Bundle) -> Sink:
    from runtime.readers.ascend.container import read_container
    from runtime.readers.ascend.conversion import sink_of

    return sink_of(read_container(file))


def _is_json(head: bytes) -> bool:
    return looks_like_json(head) and not _LOG_START.match(decoded(head))


Reader: TypeAlias = Callable[[File, Bundle], Graph | Sink]

# A test of a file's first bytes, and the reader for a file that passes it.
_FORMATS: list[tuple[Callable[[bytes], object], Reader]] = [
    (is_task_info, read_task_dump),
    (is_capture, read_capture),
    (_is_json, read_json_model),
    # ir_version, then the tag of another of ModelProto's fields.
    (_ONNX_START.match, _read_onnx),
    (lambda head: _ONNX_TEXT_START.match(decoded(head)), partial(_read_onnx, is_text=True)),
    # A version as text, then the producer's name.
    (re.compile(rb"\n[\x01-\x10][0-9.]+\x12").match, _read_mindir),
    (re.compile(b"IMOD").match, _read_om),
]


# A test of one rank's file, and the reader that takes the files of all ranks at once. It also gets
# a file that fails the test but is named like the others, and it reports missing ranks itself.
_JOB_FORMATS: list[tuple[Callable[[File], object], Callable[[Mapping[int, File]], Sink]]] = [
    (is_dump, read_dumps),
]


def read_model(*sources: object, ranks: int | None = None) -> Graph | Sink | Job:
    """Read a model, or a job with a file for each rank, from files, folders or zips.

    A source may also be bytes, a JSON document as a dict, or an `onnx.ModelProto`.
    Weights may be among the `sources` or beside the model. `ranks` makes a job of that many copies.
    A job with a graph in it is a `Job`, for `compile_graph`. Any other is a `Sink`.
    """
    if not sources:
        raise InputError("read_model", "it was given no model", "Give a path.")
    if ranks is not None:
        ranks = whole("ranks", ranks)
    located = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    held = files_of([source for source in sources if not isinstance(source, str | os.PathLike)])
    files = [*held, *files_at(located)]
    model = read_files(files, next(iter(located), None), ranks=ranks)
    is_dumped = any(is_task_info(file.head()) for file in files if not file.is_found)
    given = [file for file in files if not file.is_found and is_log(file)]
    logs = [file.name for file in given if not (is_dumped and is_order_log(file))]
    notice = f"Log {listing(logs, 2)} is not read here: `tasksink explain` finds its task."
    return _with_notice(model, notice) if logs else model


def _with_notice(model: Graph | Sink | Job, notice: str) -> Graph | Sink | Job:
    if not isinstance(model, Job):
        return replace(model, notices=(*model.notices, notice))
    rank, own = next(iter(model.ranks.items()))
    return replace(model, ranks={**model.ranks, rank: replace(own, notices=(*own.notices, notice))})


@gc_paused()
def read_files(
    files: Sequence[File], anchor: Path | None = None, *, ranks: int | None = None
) -> Graph | Sink | Job:
    """The same for files that need not be on disk under their own names."""
    if ranks is not None and not 1 <= ranks <= MAX_RANKS:
        cure = f"Give a number from 1 to {MAX_RANKS:,}."
        raise InputError("Option 'ranks'", f"{ranks} is out of range", cure)
    with open_bundle(files, anchor) as bundle:
        model = _read_bundle(_without_logs(bundle))
    if ranks is not None and not (isinstance(model, Job) or _is_joined(model)):
        check_node_limit(ranks * _size(model), f"A job of {ranks:,} ranks")
        model = Job(name=model.name, ranks=dict.fromkeys(range(ranks), model))
    elif ranks is not None and not isinstance(model, Graph) and ranks != len(model.ranks):
        problem = f"it copies one rank's file, and this is a job of {len(model.ranks):,} already"
        raise InputError("Option 'ranks'", problem, "Leave it out.")
    if isinstance(model, Job):
        sinks = {rank: own for rank, own in model.ranks.items() if isinstance(own, Sink)}
        return join_ranks(sinks, model.name) if len(sinks) == len(model.ranks) else model
    return model


def model_paths(paths: Sequence[Path]) -> list[Path]:
    """`paths`, and the models in those that are folders."""
    found = files_at(list(filter(os.path.isdir, paths)))
    return [*paths, *(file.path for file in _models_among(found) if file.path)]


def is_log(file: File) -> bool:
    return looks_like_log(file) and _reader_of(file) in (None, read_json_model)


def has_model(files: Sequence[File]) -> bool:
    others = [file for file in files if not is_log(file)]
    is_job = any(any(map(fits, others)) for fits, _ in _JOB_FORMATS)
    return is_job or bool(_models_among(others)) or any(is_task_info(f.head()) for f in others)


def _without_logs(bundle: Bundle) -> Bundle:
    """Logs are for `given_logs`, except the execution order that goes with a task-info dump."""
    logs = list(filter(is_log, bundle.files))
    if logs and any(is_task_info(file.head()) for file in bundle.files):
        logs = [file for file in logs if not is_order_log(file) and parse_logs([file]).has_errors]
    left_out = set(map(id, logs))
    rest = [file for file in bundle.files if id(file) not in left_out]
    if logs and all(file.is_found for file in rest) and not has_model(rest):
        if parse_logs(logs).has_errors:
            refuse_as_model(logs)
        return bundle
    return replace(bundle, files=rest)


def main_file(files: Sequence[File]) -> File:
    """The first that holds a model or a rank's dump. Failing that the first, which may be a zip."""
    if len(files) == 1:
        return files[0]
    others = [file for file in files if not is_hidden(file.name) and not is_log(file)]
    return (list(filter(is_dump, others)) or _models_among(others) or others or files)[0]


def _is_joined(model: Graph | Sink) -> bool:
    return isinstance(model, Sink) and bool(model.ranks)


def _size(model: Graph | Sink) -> int:
    return len(model.tasks if isinstance(model, Sink) else model.nodes)


def _read_bundle(bundle: Bundle) -> Graph | Sink | Job:
    # On disk, a folder's hidden files are left out already, and a user may name one.
    visible = [f for f in bundle.files if f.path or not is_hidden(f.name)] or bundle.files
    for fits, read_ranks in _JOB_FORMATS:
        if found := list(filter(fits, visible)):
            sink = read_ranks(files_by_rank(with_namesakes(found, visible)))
            return sink if sink.name else replace(sink, name=job_name(found) or "job")
    models = _models_among(visible) if len(visible) > 1 else visible
    if len(models) > 1:
        return _read_job(files_by_rank(models), bundle)
    files = [file if file.is_found else _without_folder(file) for file in bundle.files]
    file = files[bundle.files.index(models[0])] if models else _task_dump_among(files)
    bundle = Bundle(files, file.path or bundle.anchor)
    model = _read_one(file, bundle)
    model = _with_unread(model, _unread_arrays(bundle, file))
    # Only if need be, since a new sink has to prepare its kernels again.
    return model if model.name else replace(model, name=PurePosixPath(file.name).stem)


def _without_folder(file: File) -> File:
    """One model's loose files go by their own names. An upload with a folder was found in it."""
    return replace(file, name=basename(file.name), is_found="/" in file.name and not file.path)


def _read_job(files: Mapping[int, File], bundle: Bundle) -> Job:
    models, size = {}, 0
    for rank, file in files.items():
        try:
            models[rank] = _read_one(file, Bundle(bundle.files, file.path, bundle.used))
        except InputError as error:
            if file.name in error.place:
                raise
            raise InputError(f"{error.place} in {file.name!r}", error.problem, error.cure) from None
        check_node_limit(size := size + _size(models[rank]), f"The job up to rank {rank}")
    lowest = min(files)
    first = replace(models[lowest], notices=(*gap_notices(files), *models[lowest].notices))
    unread = [f for f in bundle.unused(files[lowest]) if f.head().startswith(_ARRAY_MAGIC)]
    models[lowest] = _with_unread(first, unread)
    return Job(name=job_name(files.values()) or first.name or "job", ranks=models)


def _read_one(file: File, bundle: Bundle) -> Graph | Sink:
    read = _reader_of(file) or _refuse(file)
    try:
        model = read(file, bundle)
    except RecursionError:
        raise InputError(file.place, "it is nested too deeply", "Flatten it.") from None
    if isinstance(model, Graph):
        check_graph_limits(model, file.place)
    return model


def _unread_arrays(bundle: Bundle, model: File) -> list[File]:
    """The unused array files in the model's zip or folder. An unused input outside is refused."""
    unread = []
    for extra in bundle.unused(model):
        has_arrays = extra.head().startswith(_ARRAY_MAGIC)
        if not extra.is_found and (has_arrays or _is_json(extra.head())):
            problem = f"{model.name!r} does not use it"
            raise InputError(extra.place, problem, "Leave it out, or give it as the inputs.")
        if has_arrays:
            unread.append(extra)
    return unread


def _with_unread(model: Graph | Sink, unread: list[File]) -> Graph | Sink:
    if not unread:
        return model
    names = [file.name for file in unread]
    example = next((name for name in names if name.endswith(".npz")), names[0])
    if not unread[0].is_packed:
        notice = f"Arrays in the folder, such as {example!r}, are read only if given as the inputs."
        return replace(model, notices=(*model.notices, notice))
    notice = (
        f"{example!r} in the zip is not read. To use it, give it as the inputs."
        if len(names) == 1
        else f"{counted(len(names), 'file')} of arrays in the zip are not read, such as "
        f"{example!r}: a run ignores them, and computes its own values. To use one, give it as "
        "the inputs."
    )
    return replace(model, notices=(*model.notices, notice), has_unread_arrays=True)


def _models_among(files: list[File]) -> list[File]:
    for mark in _JSON_MARKS:
        if models := [file for file in files if _is_model(file, mark)]:
            return with_namesakes(models, files)
    return []


def _task_dump_among(files: list[File]) -> File:
    """It counts only where there is no model: our own zips hold one beside the sink."""
    dumps = [file for file in files if is_task_info(file.head())]
    if len(dumps) == 1:
        return dumps[0]
    place = f"Files {listing((file.name for file in dumps or files), 8 if dumps else 3)}"
    if dumps:
        raise InputError(place, "each of them is a model", "Give one model at a time.")
    for file in files:
        refuse_failed_download(file.place, file.head())
    # Of many kinds, the first from which a model can be made says most.
    kinds = ((file, kind_of(file.head(), "", file.name)) for file in files if file.head())
    for file, (kind, cure) in ((file, known) for file, known in kinds if known and known[1]):
        raise InputError(place, f"none of them is a model: {file.name!r} is {kind}", cure)
    if all(map(is_log, files)):
        refuse_as_model(files)
    raise InputError(place, "none of them is a model", _WHAT_TO_GIVE)


def _reader_of(file: File) -> Reader | None:
    head = file.head()
    return next((reader for fits, reader in _FORMATS if fits(head)), None)


def _is_model(file: File, json_format: re.Pattern[str]) -> bool:
    reader = _reader_of(file)
    if reader is read_json_model:
        text = decoded(file.read())
        return bool(json_format.search(text) or ACL_PROCESS.search(text))
    return reader not in (None, read_task_dump)


def _refuse(file: File) -> NoReturn:
    head = file.head()
    refuse_mistaken_file(file.place, head, _WHAT_TO_GIVE, file.name)
    if is_order_log(file):
        problem = "it is an execution-order log, which has no addresses"
        raise InputError(file.place, problem, "Give its task_info_graph_N.ir too.")
    if is_log(file):
        refuse_as_model([file])
    if head.startswith(b"PK") and b".npy" not in head:
        raise InputError(file.place, "it is an empty zip, or a zip in a zip", "Unpack it first.")
    if head.startswith(_ARRAY_MAGIC):
        raise InputError(file.place, "it holds arrays, not a model", "Give it as the inputs.")
    problem = "its content is in no format that tasksink reads"
    if len(set(head)) > _MANY_BYTE_VALUES or file.name.lower().endswith(".om"):
        problem += "; it may be encrypted, as applications often keep their .om files"
    raise InputError(file.place, problem, _WHAT_TO_GIVE)
