"""Runs the server in the foreground."""

import errno
import socket
import sys
from contextlib import closing, suppress
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from app.main import create_app
from app.settings import Settings
from app.web.api.uploads import MOST_FILES
from app.web.guard import is_loopback, new_token
from app.workers.jobs import Jobs
from runtime.errors import InputError

# After Ctrl+C, how long requests that are under way have to finish.
_SHUTDOWN_SECONDS = 2


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, jobs: Jobs) -> None:
        super().__init__(config)
        self._jobs = jobs

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # First, so that the requests that wait for them are still answered.
        self._jobs.cancel()
        await super().shutdown(sockets)


def serve(host: str, port: int, data_dir: Path | None) -> None:
    """Serves until interrupted. Port 0 takes a free one."""
    settings = Settings.from_environment()
    if data_dir is not None:
        settings = replace(settings, data_dir=data_dir)
    _allow_open_files(2 * MOST_FILES)
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if settings.token is None and not is_loopback(address):
            settings = replace(settings, token=new_token())
        app = create_app(settings)
        with closing(app.state.backend) as backend, suppress(KeyboardInterrupt):
            jobs = backend.open().jobs
            print(f"tasksink is serving at {_url(address, port, settings.token)}")
            print(f"Its data is in {settings.data_dir}. Ctrl+C stops it.", flush=True)
            config = uvicorn.Config(
                app, log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
            )
            _Server(config, jobs).run([listener])


def _allow_open_files(count: int) -> None:
    """An upload holds each of its large files open, and the usual limit is 1,024 or less."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            cure = "Stop the program that has it, or choose another with --port."
            raise InputError(f"Port {port}", "it is in use", cure) from None
        problem = f"the server cannot listen there ({getattr(error, 'strerror', None) or error})"
        cure = "Give an address of this machine with --host, and a port from 1024 to 65535."
        raise InputError(f"Address {host}:{port}", problem, cure) from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(address: str, port: int, token: str | None) -> str:
    host = socket.gethostname() if ip_address(address).is_unspecified else address
    query = "" if token is None else f"?token={token}"
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"
