"""The logs among the files that a user gives, alone or beside a model."""

from collections.abc import Sequence

from runtime.errors import InputError, listing
from runtime.logs.records import Log
from runtime.readers.bundle import File, open_bundle
from runtime.readers.detect import has_model, is_log
from runtime.readers.log_files import parse_logs
from runtime.readers.mindspore_dumps.parsing import is_order_log
from runtime.readers.wrong_files import is_text, refuse_failed_download, refuse_mistaken_file
from runtime.sink.sink import Sink

_CURE = "Give the text that the job printed, or CANN's files under ~/ascend/log."


def read_logs(files: Sequence[File], beside: Sequence[File] = ()) -> Log:
    """Any text among `files` that is no model counts as a log, and so do the logs `beside` them."""
    with open_bundle(files, None) as given, open_bundle(beside, None) as others:
        logs = [f for f in given.files if is_log(f) or (not f.is_found and _is_plain_text(f))]
        logs = logs or list(filter(_is_plain_text, given.files))
        logs += filter(is_log, others.files)
        for file in logs if len(logs) == 1 else ():
            refuse_failed_download(file.place, file.head())
        if logs and (len(logs) > 1 or logs[0].head()):
            return parse_logs(logs)
        if len(given.files) > 1:
            names = listing(file.name for file in given.files)
            raise InputError(f"Files {names}", "none of them is a log", _CURE)
        [file] = given.files
        refuse_mistaken_file(file.place, file.head(), _CURE, file.name)
        raise InputError(file.place, "it is not a log", _CURE)


def holds_model(files: Sequence[File]) -> bool:
    with open_bundle(files, None) as bundle:
        return has_model(bundle.files)


def are_logs(files: Sequence[File]) -> bool:
    """Whether none is, or holds, anything but logs and what lies about in their folders."""
    with open_bundle(files, None) as bundle:
        logs = list(filter(is_log, bundle.files))
        rest = [file for file in bundle.files if file not in logs]
        return bool(logs) and all(file.is_found for file in rest) and not has_model(rest)


def log_beside(files: Sequence[File]) -> Log | None:
    """A log that was only found in a model's folder, or lists its tasks, counts for its errors."""
    with open_bundle(files, None) as bundle:
        if not (logs := list(filter(is_log, bundle.files))):
            return None
        log = parse_logs(logs)
        is_meant = log.has_errors or any(not (f.is_found or is_order_log(f)) for f in logs)
        return log if is_meant else None


def log_notice(log: Log, sink: Sink | None) -> str:
    # Imported late, since every command looks for logs and few find one.
    from runtime.views.explanation import explain, in_brief

    return f"Log {listing(log.files, 2)}: {in_brief(explain(log, sink))}"


def _is_plain_text(file: File) -> bool:
    head = file.head()
    return is_text(head) and not head.startswith(b"%PDF") and not has_model([file])
