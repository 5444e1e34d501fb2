"""Routes that explain error logs."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, UploadFile
from fastapi.concurrency import run_in_threadpool

from app.service import logs
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.api.uploads import UploadRoute, only_fields, stage_form
from app.web.dependencies import CurrentService, CurrentSink
from runtime.views.explanation import Matches

router = APIRouter(
    tags=["logs"], route_class=UploadRoute, dependencies=[Depends(only_fields("file"))]
)

_LOGS = "The logs of one process or of all ranks, or a zip of them."


@router.post("/explanation", responses=MAY_BE_ASYNC)
async def explain_logs(
    service: CurrentService,
    reply: Reply,
    file: Annotated[list[UploadFile], File(description=_LOGS)],
) -> Matches:
    """What logs show without a model, and what to collect next. Nothing is stored."""
    stage = await run_in_threadpool(stage_form, service, file, None)
    return await reply(logs.explain(service, stage, None))


@router.post("/sinks/{sink_id}/explanation", responses=MAY_BE_ASYNC)
async def explain_logs_of_sink(
    service: CurrentService,
    sink: CurrentSink,
    reply: Reply,
    file: Annotated[list[UploadFile] | None, File(description=_LOGS)] = None,
) -> Matches:
    """The tasks that logs are about, best first. Without `file`: the logs of the sink's upload."""
    stage = await run_in_threadpool(stage_form, service, file or [], None)
    return await reply(logs.explain(service, stage, sink))
