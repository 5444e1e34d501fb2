"""Tells logs from other files, and reads them."""

import json
import re
from collections.abc import Sequence
from io import TextIOWrapper
from typing import NoReturn

from runtime.errors import InputError, listing
from runtime.logs.lines import LEVEL
from runtime.logs.records import Log
from runtime.readers.bundle import File
from runtime.readers.wrong_files import is_text
from runtime.text import decoded

_LOG_NAME = re.compile(r"(?:\.(?:log|out|err)|(?:^|/)std(?:out|err))(?:[._-]?\d+|\.txt)?$", re.I)
_OTHER_NAME = re.compile(r"\.(?:py|sh|md|csv|ir|dot|ya?ml|ipynb|c|cc|cpp|h|html?)$", re.I)
_LOG_TEXT = re.compile(
    rf"{LEVEL.pattern}|\[rank\d+\]|\bE[A-Z]\d{{4}}\b|\b507\d{{3}}\b|Traceback \(most|kernel_name"
    r"|fault_task|(?i:(?:stream|task)[ _]?id\W{1,3}\d)"
)
_JSON_START = re.compile(r"""\s*(?:\{|\[\s*[{\["\]]|\[[\d\s.,-]*\]\s*$|\[\s*[\d.-]+,|//|/\*|```)""")
_LOG_IN_JSON = re.compile(r"""(?i:"task_?id"\s*:)|\[ERROR\] ?[A-Z]+\(|kernel_name=|EI0002""")
_OTHER_JSON = re.compile(r'tasksink\.|"ph"|"traceEvents"|"graph"')


def looks_like_log(file: File) -> bool:
    """Models are to be ruled out first. A job's output may say nothing of errors at its start."""
    head = file.head()
    # A crash, or two writers, can leave NULs in a log.
    is_holed = _LOG_NAME.search(file.name) and head.strip(b"\0")
    if not is_text(head.replace(b"\0", b"") if is_holed else head) or _OTHER_NAME.search(file.name):
        return False
    text = decoded(head)
    if _JSON_START.match(text) and not _LOG_NAME.search(file.name):
        return bool(_LOG_IN_JSON.search(text)) and not _OTHER_JSON.search(text)
    is_given_text = not file.is_found and file.name.lower().endswith(".txt")
    is_named = is_given_text or _LOG_NAME.search(file.name)
    return bool(is_named or _LOG_TEXT.search(text)) and '"tasksink.' not in text


def parse_logs(files: Sequence[File]) -> Log:
    # Its patterns take long to compile, and most commands meet no log.
    from runtime.logs.parser import Parser

    parser = Parser()
    # By name, so that the parts of a rotated log come in order.
    for file in sorted(files, key=lambda file: file.name):
        encoding = json.detect_encoding(file.head())
        with file.open() as stream, TextIOWrapper(stream, encoding, "replace") as text:
            parser.read(text, file.name)
    return parser.finish()


def refuse_as_model(logs: Sequence[File]) -> NoReturn:
    from runtime.views.explanation import explain, in_brief

    place = logs[0].place if len(logs) == 1 else f"Files {listing(file.name for file in logs)}"
    shown = in_brief(explain(parse_logs(logs), None))
    cure = f"{shown} Give it with the model that ran, or alone to `tasksink explain`."
    raise InputError(place, "it is a log, not a model", cure)
