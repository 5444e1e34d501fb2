"""Calls that go wrong in a worker. They are here because a worker imports a function by name."""

import os
import threading

from runtime.sink.sink import Sink


def crash(sink: Sink) -> None:
    os._exit(70)


def stall(sink: Sink) -> None:
    threading.Event().wait()


def stall_after_a_report(sink: Sink, progress: object = None) -> None:
    progress(7)
    stall(sink)


def bug(sink: Sink) -> None:
    raise ZeroDivisionError("a bug")


def print_and_tell_process(sink: Sink) -> int:
    print("a library's chatter", flush=True)
    return os.getpid()
