"""Tells a model's format from its content, and reads it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NoReturn, TypeAlias

from runtime.errors import InputError, listing
from runtime.graph.model import Graph
from runtime.readers.bundle import Bundle, File, open_bundle
from runtime.readers.json_files.detect import read_json_model
from runtime.readers.json_text import looks_like_json
from runtime.readers.limits import check_graph_limits
from runtime.readers.mindspore_dumps.parsing import is_order_log, is_task_info
from runtime.readers.mindspore_dumps.reader import read_task_dump
from runtime.readers.wrong_files import refuse_failed_download, refuse_mistaken_file
from runtime.sink.sink import Sink
from runtime.text import counted, decoded

_WHAT_TO_GIVE = "Give an ONNX, MindIR or .om model, graph JSON, sink JSON or a task-info dump."
_LOG_LEVELS = ("[DEBUG]", "[INFO]", "[WARNING]", "[ERROR]", "[EVENT]")
_MANY_BYTE_VALUES = 250
_ARRAY_MAGIC = (b"PK", b"\x93NUMPY")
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
    return looks_like_json(head) and not decoded(head).lstrip().startswith(_LOG_LEVELS)


Reader: TypeAlias = Callable[[File, Bundle], Graph | Sink]

# A test of a file's first bytes, and the reader for a file that passes it.
_FORMATS: list[tuple[Callable[[bytes], object], Reader]] = [
    (is_task_info, read_task_dump),
    (_is_json, read_json_model),
    # ir_version, then the tag of another of ModelProto's fields.
    (re.compile(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]").match, _read_onnx),
    (lambda head: _ONNX_TEXT_START.match(decoded(head)), partial(_read_onnx, is_text=True)),
    # A version as text, then the producer's name.
    (re.compile(rb"\n[\x01-\x10][0-9.]+\x12").match, _read_mindir),
    (re.compile(b"IMOD").match, _read_om),
]


def read_model(*paths: str | Path) -> Graph | Sink:
    """Read a graph or a sink. Its weights may be in further `paths`, beside it, or in one zip."""
    located = [Path(path) for path in paths]
    return read_files([File.at(path) for path in located], next(iter(located), None))


def read_files(files: Sequence[File], anchor: Path | None = None) -> Graph | Sink:
    """The same for files that need not be on disk under their own names."""
    with open_bundle(files, anchor) as bundle:
        file = _main_file(bundle)
        read = _reader_of(file) or _refuse(file)
        try:
            model = read(file, bundle)
        except RecursionError:
            raise InputError(file.place, "it is nested too deeply", "Flatten it.") from None
        if isinstance(model, Graph):
            check_graph_limits(model, file.place)
        unread = _unread_arrays(bundle, file)
    if unread:
        notices = (*model.notices, _unread_notice(unread))
        model = replace(model, notices=notices, has_unread_arrays=True)
    # Only if need be, since a new sink has to prepare its kernels again.
    return model if model.name else replace(model, name=PurePosixPath(file.name).stem)


def _unread_arrays(bundle: Bundle, model: File) -> list[str]:
    """The unused array files in the model's zip. An unused input outside a zip is refused."""
    unread = []
    for extra in bundle.unused(model):
        has_arrays = extra.head().startswith(_ARRAY_MAGIC)
        if not extra.is_packed and (has_arrays or _is_json(extra.head())):
            problem = f"{model.name!r} does not use it"
            raise InputError(extra.place, problem, "Leave it out, or give it as the inputs.")
        if has_arrays:
            unread.append(extra.name)
    return unread


def _unread_notice(names: list[str]) -> str:
    if len(names) == 1:
        return f"{names[0]!r} in the zip is not read. To use it, give it as the inputs."
    example = next((name for name in names if name.endswith(".npz")), names[0])
    return (
        f"{counted(len(names), 'file')} of arrays in the zip are not read, such as {example!r}: a "
        "run ignores them, and computes its own values. To use one, give it as the inputs."
    )


def _main_file(bundle: Bundle) -> File:
    if len(bundle.files) == 1:
        return bundle.files[0]
    models = [file for file in bundle.files if _is_model(file)]
    # Our own zips hold a dump beside the sink, which says more.
    models = models or [file for file in bundle.files if is_task_info(file.head())]
    if len(models) == 1:
        return models[0]
    place = f"Files {listing(file.name for file in models or bundle.files)}"
    if models:
        raise InputError(place, "each of them is a model", "Give one model at a time.")
    for file in bundle.files:
        refuse_failed_download(file.place, file.head())
    raise InputError(place, "none of them is a model", _WHAT_TO_GIVE)


def _reader_of(file: File) -> Reader | None:
    head = file.head()
    return next((reader for fits, reader in _FORMATS if fits(head)), None)


def _is_model(file: File) -> bool:
    reader = _reader_of(file)
    if reader is read_json_model:
        return "tasksink." in decoded(file.read())
    return reader not in (None, read_task_dump)


def _refuse(file: File) -> NoReturn:
    head = file.head()
    refuse_mistaken_file(file.place, head)
    if is_order_log(file):
        problem = "it is an execution-order log, which has no addresses"
        raise InputError(file.place, problem, "Give its task_info_graph_N.ir too.")
    if head.startswith(b"PK") and b".npy" not in head:
        raise InputError(file.place, "it is an empty zip, or a zip in a zip", "Unpack it first.")
    if head.startswith(_ARRAY_MAGIC):
        raise InputError(file.place, "it holds arrays, not a model", "Give it as the inputs.")
    problem = "its content is in no format that tasksink reads"
    if len(set(head)) > _MANY_BYTE_VALUES or file.name.lower().endswith(".om"):
        problem += "; it may be encrypted, as applications often keep their .om files"
    raise InputError(file.place, problem, _WHAT_TO_GIVE)
