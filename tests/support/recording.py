"""Runs the recorder's command many times for one import of PyTorch: a fork for each request."""

import json
import os
import sys
from importlib import import_module
from pathlib import Path


def lines_of(path, *kinds):
    lines = [json.loads(line) for line in Path(path).read_text().splitlines()[1:]]
    return [line for line in lines if not kinds or line["type"] in kinds]


def serve():
    from runtime.record.command import main

    # An optimiser imports it.
    import_module("torch._dynamo")
    for request in sys.stdin:
        folder, environment, arguments = json.loads(request)
        if not (process := os.fork()):
            os.chdir(folder)
            os.environ.update(environment)
            for number, name in ((1, "out.txt"), (2, "err.txt")):
                os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND), number)
            return main(arguments)
        print(os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]), flush=True)
    return 0


def leave(status):
    """As an interpreter does, but for taking PyTorch's modules apart, which takes a second."""
    import_module("atexit")._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    try:
        leave(serve())
    except SystemExit as error:
        leave(error.code or 0)
