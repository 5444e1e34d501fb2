"""Routes of the checker: findings, their witnesses and their fixes."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Path

from app.service import analysis
from app.service.views import RunView, SinkView
from app.web.api.parameters import LARGEST, Most
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.api.uploads import only_fields
from app.web.dependencies import CurrentService, CurrentSink
from app.workers.analyses import FixOf
from runtime.checker.findings import Finding, Report

router = APIRouter(prefix="/sinks/{sink_id}/findings", tags=["findings"], responses=MAY_BE_ASYNC)

Index = Annotated[int, Path(ge=0, le=LARGEST, description="Its place in the report, from 0.")]


@router.get("")
async def get_report(service: CurrentService, sink: CurrentSink, reply: Reply) -> Report:
    """Check the sink under every schedule, with the upload's inputs."""
    return await reply(analysis.report(service, sink))


@router.get("/{index}")
async def get_finding(
    service: CurrentService, sink: CurrentSink, reply: Reply, index: Index
) -> Finding:
    """One finding with its witnesses, its fix and, for a race, its effect."""
    return await reply(analysis.finding(service, sink, index))


@router.post("/{index}/runs", status_code=201, dependencies=[Depends(only_fields("order"))])
async def create_witness(
    service: CurrentService,
    sink: CurrentSink,
    reply: Reply,
    index: Index,
    order: Annotated[int, Form(ge=0, le=1, description="Which task of a race goes first.")] = 0,
    most: Most = None,
) -> RunView:
    """A run whose order makes the fault happen. It stands just before that."""
    return await reply(analysis.create_witness(service, sink, index, order, most))


@router.post("/{index}/fix", status_code=201)
async def apply_fix(
    service: CurrentService, sink: CurrentSink, reply: Reply, index: Index
) -> SinkView:
    """A new sink with the finding's fix. This one stays as it is."""
    return await reply(analysis.derive_sink(service, sink, FixOf(index)))
