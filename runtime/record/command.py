"""The recorder's command line. `tasksink record` and the single file both come here."""

import argparse
import atexit
import builtins
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from os import _exit
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

WHOLE, FAILED, BAD_INPUT, STOPPED, INTERRUPTED = 0, 1, 2, 3, 130
# The id of a process that this one must not outlive.
PARENT_VARIABLE = "TASKSINK_RECORD_PARENT"
DEFAULT_TIMEOUT = 30
MOST_RANKS = 64


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    is_job = options.ranks or ("RANK" in os.environ and "WORLD_SIZE" in os.environ)
    output = options.output or Path("capture" if is_job else "capture.jsonl")
    if problem := _problem(options, output, bool(is_job)):
        print(f"Error: {problem}", file=sys.stderr)
        return BAD_INPUT
    parent = int(os.environ.pop(PARENT_VARIABLE, 0))
    if not options.ranks:
        return _record(options, output, parent, None)
    from .ranks import run_ranks

    launcher = os.getpid()
    return run_ranks(
        options.ranks,
        output,
        options.timeout,
        parent,
        lambda broker: _record(options, output, launcher, broker),
    )


def run_archive() -> NoReturn:
    """The entry point of the single file."""
    sys.exit(main(sys.argv[1:]))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Record a PyTorch script for `tasksink check`.")
    add = parser.add_argument
    add("-o", "--output", type=Path, help="the capture; for several ranks, a folder")
    add("--ranks", type=_positive, help="run this many ranks on the stand-in, as torchrun would")
    add("--simulate", action="store_true", help="use the stand-in even if there is a GPU")
    add("--max-operators", type=_positive, help="stop the script after this many")
    add("--timeout", type=_positive, default=DEFAULT_TIMEOUT, help="seconds for an idle rank")
    add("command", nargs=argparse.PARSER, metavar="SCRIPT", help="with its own arguments")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _problem(options: argparse.Namespace, output: Path, is_job: bool) -> str:
    if options.command[0] == "--":
        del options.command[0]
    script = Path(options.command[0])
    if not script.is_file():
        return f"Script {str(script)!r}: there is no such file. Name a Python script."
    if output.suffix == ".py" or output.resolve() == script.resolve():
        return f"Output {str(output)!r}: it would replace a script. Name a .jsonl file."
    if not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        return f"Output {str(output)!r}: its folder is missing or read-only. Choose another place."
    if output.exists() and output.is_dir() != is_job:
        problem = "a file. Ranks need a folder" if is_job else "a folder. Name a file"
        return f"Output {str(output)!r}: it is {problem}."
    if options.ranks and options.ranks > MOST_RANKS:
        return f"Option --ranks: the most is {MOST_RANKS}. Record a smaller job."
    if options.ranks and not hasattr(os, "fork"):
        return "Option --ranks: this system cannot fork. Use Linux, macOS or WSL."
    if not find_spec("torch"):
        return "Recording needs PyTorch. Install it with: pip install torch"
    return ""


def _record(options: argparse.Namespace, output: Path, parent: int, broker: Any) -> int:
    if parent:
        threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()
    from .session import Session, failure_of

    sys.argv = options.command
    script = Path(sys.argv[0])
    sys.path.insert(0, str(script.resolve().parent))
    failure = ""
    session = Session(
        output,
        simulate=options.simulate or bool(options.ranks),
        max_operators=options.max_operators,
        on_stop=_stop,
        broker=broker,
    )
    # By then the script's threads have ended, and its own exit handlers have run.
    atexit.register(lambda: session.close(failure))

    def end_and_exit(status: int) -> NoReturn:
        session.writer.end("error" if status else "finished", f"os._exit({status})" * bool(status))
        _exit(status)

    os._exit = end_and_exit
    try:
        _run(str(script.absolute()))
    except SystemExit as error:
        failure = failure_of(error)
        raise
    except BaseException as error:
        failure = failure_of(error)
        _print_as_python_would(error)
        session.explain(error)
        return INTERRUPTED if isinstance(error, KeyboardInterrupt) else FAILED
    return WHOLE


def _run(file: str) -> None:
    loader = SourceFileLoader("__main__", file)
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__file__=file, __loader__=loader, __builtins__=builtins, __cached__=None)
    code = compile(loader.get_data(file), file, "exec", dont_inherit=True)
    exec(code, vars(module))  # noqa: S102


def _print_as_python_would(error: BaseException) -> None:
    """The traceback is left without the recorder's frames."""
    entries, entry = [], error.__traceback__
    while entry:
        if not entry.tb_frame.f_code.co_filename.startswith(str(Path(__file__).parent)):
            entries.append(entry)
        entry = entry.tb_next
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        entry.tb_next = following
    error.__traceback__ = entries[0] if entries else None
    sys.excepthook(type(error), error, error.__traceback__)


def _stop() -> NoReturn:
    print("Notice: The script was stopped, so the capture is cut short.", file=sys.stderr)
    sys.stdout.flush()
    _leave(STOPPED)


def _leave_with(parent: int) -> NoReturn:
    while os.getppid() == parent:
        time.sleep(0.2)
    _leave(FAILED)


def _leave(status: int) -> NoReturn:
    """At once, since the script could catch an exception."""
    for worker in multiprocessing.active_children():
        worker.kill()
    _exit(status)
