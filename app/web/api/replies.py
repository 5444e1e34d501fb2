"""Answers that are not plain JSON: downloads, and 202 for work that goes on."""

import asyncio
import os
import re
from collections.abc import Collection, Iterator
from typing import Annotated, Any, BinaryIO, TypeVar, cast
from urllib.parse import quote

from fastapi import Depends, Header, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter, WithJsonSchema

from app.errors import NotFoundError
from app.service.views import JobView
from app.web.api import PREFIX
from app.web.dependencies import CurrentService
from app.workers.jobs import Job
from app.workers.questions import Download
from runtime.errors import listing, suggest

R = TypeVar("R")
Responses = dict[int | str, dict[str, Any]]

MAY_BE_ASYNC: Responses = {
    202: {"model": JobView, "description": "With `Prefer: respond-async`: the work has started."}
}
_BYTES = {"schema": {"type": "string", "format": "binary"}}
A_FILE: Responses = {
    200: {
        "description": "A file.",
        "content": {
            # A generated client goes by the first, and so keeps the bytes of any file.
            "application/octet-stream": _BYTES,
            "application/json": {},
            "*/*": _BYTES,
        },
    }
}

_JOB_JSON = TypeAdapter(JobView)


class Replier:
    """Answers with a job's result, or at once with the job if the client prefers that."""

    def __init__(self, service: CurrentService, request: Request, at_once: bool) -> None:
        self._request = request
        self._jobs = service.jobs
        self._at_once = at_once

    async def __call__(self, job: Job[R]) -> R:
        if not self._at_once:
            return await self._while_wanted(job)
        self._jobs.publish(job)
        headers = {"Location": f"{PREFIX}/jobs/{job.id}", "Preference-Applied": "respond-async"}
        body = _JOB_JSON.dump_json(JobView.of(job))
        # FastAPI sends a `Response` as it is, and documents the route by its declared result.
        return cast(R, Response(body, 202, headers, "application/json"))

    async def _while_wanted(self, job: Job[R]) -> R:
        """A look ahead into an endless loop must not outlast its client. A move may."""

        async def cancel_when_client_leaves() -> None:
            while (await self._request.receive())["type"] != "http.disconnect":
                pass
            if job.moves is None:
                job.cancel()

        watch = asyncio.create_task(cancel_when_client_leaves())
        try:
            return await job
        finally:
            watch.cancel()


async def get_replier(
    service: CurrentService,
    request: Request,
    prefer: Annotated[
        list[str] | None,
        # A header may come several times, but a client's generator wants one string.
        WithJsonSchema({"type": "string"}),
        Header(description="`respond-async` gets a job at once."),
    ] = None,
) -> Replier:
    preferences = re.split(r"[\s,;]+", ",".join(prefer or ()).lower())
    return Replier(service, request, "respond-async" in preferences)


Reply = Annotated[Replier, Depends(get_replier)]


def _attachment(file_name: str) -> dict[str, str]:
    """The header that names a download. Users choose names of tensors and sinks."""
    name = re.sub(r'[\x00-\x1f\x7f/\\<>:"|?*]', "_", file_name)[-200:]
    plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    exact = "" if plain == name else f"; filename*=UTF-8''{quote(name)}"
    return {"Content-Disposition": f'attachment; filename="{plain}"{exact}'}


def download(file: Download) -> Response:
    headers = _attachment(file.file_name) | (
        {"Tasksink-Notice": file.notice} if file.notice else {}
    )
    return Response(file.content, headers=headers, media_type=file.media_type)


def streamed_download(file_name: str, media_type: str, content: BinaryIO) -> Response:
    """From a file that is open already, so that deleting it cannot spoil the answer."""

    def chunks() -> Iterator[bytes]:
        with content:
            while chunk := content.read(2**20):
                yield chunk

    length = {"Content-Length": str(os.fstat(content.fileno()).st_size)}
    return StreamingResponse(
        chunks(), headers=_attachment(file_name) | length, media_type=media_type
    )


def require_dump(kind: str, known: Collection[str]) -> None:
    if kind not in known:
        raise NotFoundError("dump", kind, suggest(kind, known, f"Ask for {listing(known)}."))
