"""The web application: `uvicorn app.main:app`."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from app.resources import STATIC
from app.settings import Settings
from app.web import pages
from app.web.api import (
    PREFIX,
    bundled,
    debugging,
    diffs,
    edits,
    findings,
    graphs,
    jobs,
    logs,
    panes,
    references,
    runs,
    sinks,
    why,
)
from app.web.api.parameters import only_known_parameters
from app.web.dependencies import Backend
from app.web.guard import Guard
from app.web.openapi import extend_openapi
from app.web.problems import PROBLEM_RESPONSES, handle_errors


def create_app(settings: Settings | None = None) -> FastAPI:
    """Without `settings`, the environment is read when the app is first used."""
    backend = Backend(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        backend.open()
        try:
            yield
        finally:
            await run_in_threadpool(backend.close)

    app = FastAPIOffline(
        title="tasksink",
        version="1",
        description="Compile graphs into task lists, and step through them on a simulated device. "
        "All times are simulated.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend = backend
    app.add_middleware(Guard, settings=lambda: backend.settings)
    handle_errors(app)
    api = (
        sinks,
        findings,
        why,
        graphs,
        edits,
        runs,
        debugging,
        diffs,
        references,
        panes,
        logs,
        jobs,
        bundled,
    )
    routers = [module.router for module in api]
    for router in routers:
        app.include_router(
            router,
            prefix=PREFIX,
            responses=PROBLEM_RESPONSES,
            dependencies=[Depends(only_known_parameters)],
        )
    extend_openapi(app, routers)
    app.include_router(pages.router, include_in_schema=False)
    # The Windows registry may call these plain text, and browsers then refuse them.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    mimetypes.add_type("image/svg+xml", ".svg")
    app.mount("/static", StaticFiles(directory=STATIC, check_dir=False), name="static")
    return app


app = create_app()
