"""Tells a model's format from its content, and reads it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from runtime.errors import InputError, listing, suggest
from runtime.formats.allowance import require_few_nodes, require_modest_graph
from runtime.formats.ascend.conversion import sink_of
from runtime.formats.bundle import Bundle, File, open_bundle
from runtime.formats.documents import VERSION
from runtime.formats.graph_json import read_graph
from runtime.formats.json_text import looks_like_json, parse_json
from runtime.formats.json_types import typed
from runtime.formats.mindspore_dumps.parsing import is_order_log, is_task_info
from runtime.formats.mindspore_dumps.reader import read_task_dump
from runtime.formats.mistaken import refuse_mistaken_file, refuse_stand_in
from runtime.formats.sink_json import read_sink
from runtime.graph.model import Graph
from runtime.tasks.sink import Sink
from runtime.text import decoded

_JSON_READERS: dict[str, Callable[[Any, File, Bundle], Graph | Sink]] = {
    "tasksink.graph": read_graph,
    "tasksink.sink": read_sink,
}
_WHAT_TO_GIVE = "Give an ONNX, MindIR or .om model, graph JSON, sink JSON or a task-info dump."
_LOG_LEVELS = ("[DEBUG]", "[INFO]", "[WARNING]", "[ERROR]", "[EVENT]")
_MANY_BYTE_VALUES = 250
_ARRAY_MAGIC = (b"PK", b"\x93NUMPY")
# ir_version, then the tag of another of ModelProto's fields.
_ONNX_START = re.compile(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]")
# A version as text, then the producer's name.
_MINDIR_START = re.compile(rb"\n[\x01-\x10][0-9.]+\x12")
_OM_START = re.compile(b"IMOD")
_ONNX_TEXT_START = re.compile(r"(\s*#.*\n)*+\s*<\s*(ir_version|opset_import)")


def read_model(*paths: str | Path) -> Graph | Sink:
    """Read a graph or a sink. Its weights may be in further `paths`, beside it, or in one zip."""
    located = [Path(path) for path in paths]
    return read_files([File.at(path) for path in located], next(iter(located), None))


def read_files(files: Sequence[File], anchor: Path | None = None) -> Graph | Sink:
    """The same for files that need not be on disk under their own names."""
    with open_bundle(files, anchor) as bundle:
        file = _main_file(bundle)
        try:
            model = _read(file, bundle)
        except RecursionError:
            raise InputError(file.place, "it is nested too deeply", "Flatten it.") from None
        if isinstance(model, Graph):
            require_modest_graph(model, file.place)
        for extra in bundle.unused:
            if extra is not file and (
                extra.head().startswith(_ARRAY_MAGIC) or looks_like_json(extra.head())
            ):
                problem = f"{file.name!r} does not use it"
                raise InputError(extra.place, problem, "Leave it out, or give it as the inputs.")
    return model if model.name else replace(model, name=PurePosixPath(file.name).stem)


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
        refuse_stand_in(file.place, file.head())
    raise InputError(place, "none of them is a model", _WHAT_TO_GIVE)


def _is_model(file: File) -> bool:
    head = file.head()
    if looks_like_json(head):
        return b"tasksink." in file.read().replace(b"\0", b"")
    is_binary = any(start.match(head) for start in (_ONNX_START, _MINDIR_START, _OM_START))
    return is_binary or bool(_ONNX_TEXT_START.match(decoded(head)))


def _read(file: File, bundle: Bundle) -> Graph | Sink:
    head = file.head()
    if is_task_info(head):
        return read_task_dump(file, bundle)
    if looks_like_json(head) and not decoded(head).lstrip().startswith(_LOG_LEVELS):
        return _read_json(parse_json(file), file, bundle)
    if _ONNX_START.match(head) or _ONNX_TEXT_START.match(decoded(head)):
        from runtime.formats.onnx_model import read_onnx

        return read_onnx(file, bundle, is_text=not _ONNX_START.match(head))
    if _MINDIR_START.match(head):
        from runtime.formats.mindir.reader import read_mindir

        return read_mindir(file, bundle)
    if _OM_START.match(head):
        from runtime.formats.ascend.container import read_container

        return sink_of(read_container(file))
    refuse_mistaken_file(file.place, head)
    if is_order_log(file):
        problem = "it is an execution-order log, which has no addresses"
        raise InputError(file.place, problem, "Give its task_info_graph_N.ir too.")
    if head.startswith(_ARRAY_MAGIC):
        raise InputError(file.place, "it holds arrays, not a model", "Give it as the inputs.")
    problem = "its content is in no format that tasksink reads"
    if len(set(head)) > _MANY_BYTE_VALUES or file.name.lower().endswith(".om"):
        problem += "; it may be encrypted, as applications often keep their .om files"
    raise InputError(file.place, problem, _WHAT_TO_GIVE)


def _read_json(raw: Any, file: File, bundle: Bundle) -> Graph | Sink:
    if isinstance(raw, dict) and "format" not in raw and isinstance(raw.get("graph"), list):
        from runtime.formats.ascend.atc_json import read_atc_json

        return sink_of(read_atc_json(raw, file))
    if isinstance(raw, list) and any(isinstance(item, dict) and "ph" in item for item in raw[:9]):
        problem = "it is a profiler's trace, which has durations but no events or addresses"
        raise InputError(file.place, problem, "Open it in Perfetto, and give the model here.")
    name = raw.get("format") if isinstance(raw, dict) else None
    if not isinstance(name, str) or name not in _JSON_READERS:
        problem = "it is missing" if name is None else f"{name!r:.60} is not a known format"
        cure = suggest(str(name), _JSON_READERS, f"Set it to one of {listing(_JSON_READERS)}.")
        raise InputError(f"Field 'format' of {file.name!r}", problem, cure)
    if (version := typed(raw.get("version", VERSION), int, "version")) > VERSION:
        problem = f"the file has version {version}, and this tasksink reads up to {VERSION}"
        raise InputError(f"Field 'version' of {file.name!r}", problem, "Upgrade tasksink.")
    for key in "nodes", "tasks":
        if isinstance(raw.get(key), list):
            require_few_nodes(len(raw[key]), file.place, key)
    return _JSON_READERS[name](raw, file, bundle)
