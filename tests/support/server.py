"""A real server for tests: uvicorn in a process of its own, on a free loopback port."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
FROM_CHECKOUT = [
    sys.executable,
    "-c",
    "from app.cli.server import serve; serve('127.0.0.1', 0, None)",
]


@dataclass(frozen=True)
class Server:
    # Without a slash at the end.
    url: str
    data_dir: Path
    process: subprocess.Popen

    def kill(self):
        """Ends the server with no chance to clean up."""
        self.process.kill()
        self.process.wait()


@contextmanager
def running_server(data_dir=None, *, command=FROM_CHECKOUT, cwd=ROOT, stderr=None, **settings):
    """Yields a `Server`. `settings` are environment variables, as in `max_workers=1`."""
    with ExitStack() as stack:
        if data_dir is None:
            data_dir = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        environment = {k: v for k, v in os.environ.items() if not k.startswith("TASKSINK_")}
        for name, value in {"data_dir": data_dir, **settings}.items():
            environment[f"TASKSINK_{name.upper()}"] = str(value)
        process = stack.enter_context(
            subprocess.Popen(
                command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
            )
        )
        stack.callback(_stop, process)
        # The server listens before it prints, so a request can follow at once.
        url = re.search(r"http://[\d.:]+", process.stdout.readline())
        if url is None:
            raise RuntimeError("The server did not start; its standard error says why.")
        yield Server(url[0], Path(data_dir), process)


def _stop(process):
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
