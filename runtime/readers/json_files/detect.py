"""Tells which kind of model a JSON file holds."""

import json
from collections.abc import Callable
from typing import Any

from runtime.errors import InputError, listing, suggest
from runtime.graph.model import Graph
from runtime.readers.ascend.acl_dump import ACL_PROCESS, Entry, mended
from runtime.readers.ascend.acl_graph import read_acl_graph
from runtime.readers.bundle import Bundle, File
from runtime.readers.json_files.entries import require_readable
from runtime.readers.json_files.graph import read_graph
from runtime.readers.json_files.sink import read_sink
from runtime.readers.json_files.typed import typed
from runtime.readers.json_text import parse_json
from runtime.sink.sink import Sink
from runtime.text import decoded

_READERS: dict[str, Callable[[Any, File, Bundle], Graph | Sink]] = {
    "tasksink.graph": read_graph,
    "tasksink.sink": read_sink,
}


def read_json_model(file: File, bundle: Bundle) -> Graph | Sink:
    head = decoded(file.head()).lstrip()
    if head.startswith("[") and ACL_PROCESS.search(head):
        return read_acl_graph(typed(parse_json(file, mended), list[Entry]), file.place)
    # It is told by its start, since a trace may take gigabytes.
    if '"traceEvents"' in head and '"tasksink.' not in head:
        raise _trace_error(file)
    raw = parse_json(file)
    if isinstance(raw, dict) and "format" not in raw and isinstance(raw.get("graph"), list):
        from runtime.readers.ascend.atc_json import read_atc_json
        from runtime.readers.ascend.conversion import sink_of

        return sink_of(read_atc_json(raw, file))
    events = raw.get("traceEvents") if isinstance(raw, dict) else raw
    if isinstance(events, list) and any(isinstance(e, dict) and "ph" in e for e in events[:9]):
        raise _trace_error(file)
    if isinstance(raw, dict) and "nbformat" in raw:
        problem = "it is a Jupyter notebook"
        raise InputError(file.place, problem, "Export its model to ONNX or MindIR, and give that.")
    if isinstance(raw, dict) and raw and raw.keys() <= {"error", "message", "detail", "code"}:
        problem = f"it is a web server's error message ({json.dumps(raw):.80})"
        raise InputError(file.place, problem, "Check your access, and download it again.")
    name = raw.get("format") if isinstance(raw, dict) else None
    if not isinstance(name, str) or name not in _READERS:
        problem = "it is missing" if name is None else f"{name!r:.60} is not a known format"
        cure = suggest(str(name), _READERS, f"Set it to one of {listing(_READERS)}.")
        raise InputError(f"Field 'format' of {file.name!r}", problem, cure)
    require_readable(raw, file)
    return _READERS[name](raw, file, bundle)


def _trace_error(file: File) -> InputError:
    problem = "it is a profiler's trace, which has durations but no events or addresses"
    return InputError(file.place, problem, "Open it in Perfetto, and give the model here.")
