"""What a route or page can ask FastAPI for: the service, and the sink or run in its path."""

import threading
from functools import cached_property
from typing import Annotated, Any

from fastapi import Depends, Path, Request

from app.service.service import Service
from app.settings import Settings
from app.storage.records import RunRecord, SinkRecord
from runtime.run.capabilities import Capability, require_capability


class Backend:
    """Opens the service at its first use, since not every host runs an app's lifespan."""

    def __init__(self, settings: Settings | None) -> None:
        self._given = settings
        self._lock = threading.Lock()
        self._service: Service | None = None

    @cached_property
    def settings(self) -> Settings:
        return self._given or Settings.from_environment()

    def open(self) -> Service:
        with self._lock:
            if self._service is None:
                self._service = Service(self.settings)
            return self._service

    def close(self) -> None:
        """The next use reads the environment afresh."""
        with self._lock:
            if self._service is not None:
                self._service.close()
            self._service = None
            vars(self).pop("settings", None)


async def get_service(request: Request) -> Service:
    backend: Backend = request.app.state.backend
    return backend.open()


CurrentService = Annotated[Service, Depends(get_service)]


def get_sink(
    sink_id: Annotated[str, Path(description="The sink's id.")], service: CurrentService
) -> SinkRecord:
    return service.sink(sink_id)


def get_run(
    run_id: Annotated[str, Path(description="The run's id.")], service: CurrentService
) -> RunRecord:
    return service.run(run_id)


CurrentSink = Annotated[SinkRecord, Depends(get_sink)]
CurrentRun = Annotated[RunRecord, Depends(get_run)]


def needs(capability: Capability, place: str) -> list[Any]:
    """A route's `dependencies`, to refuse a run that lacks it. `place` may use path parameters."""

    async def check(run: CurrentRun, request: Request) -> None:
        require_capability(run.options.mode, capability, place.format_map(request.path_params))

    return [Depends(check)]
