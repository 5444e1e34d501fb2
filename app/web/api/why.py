"""Routes that say what orders two tasks, what an event is for, and who shares a tensor's bytes."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query

from app.service import analysis
from app.service.views import RunView
from app.web.api.parameters import LARGEST, Most
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.api.uploads import only_fields
from app.web.dependencies import CurrentService, CurrentSink
from app.workers import orderings
from app.workers.calls import bind
from runtime.checker.why.answers import EventRole, Ordering, Sharing

router = APIRouter(prefix="/sinks/{sink_id}/why", tags=["findings"], responses=MAY_BE_ASYNC)

Task = Annotated[int, Query(ge=0, le=LARGEST, description="A task's index.")]
TaskField = Annotated[int, Form(ge=0, le=LARGEST, description="A task's index.")]


@router.get("")
async def get_ordering(
    service: CurrentService, sink: CurrentSink, reply: Reply, a: Task, b: Task
) -> Ordering:
    """The shortest chain from one task to the other, or else a schedule for each order."""
    call = bind(orderings.ordering, service.check_ref(sink), a, b)
    return await reply(analysis.ask(service, sink, call))


@router.post("/runs", status_code=201, dependencies=[Depends(only_fields("a", "b", "order"))])
async def create_ordered_run(
    service: CurrentService,
    sink: CurrentSink,
    reply: Reply,
    a: TaskField,
    b: TaskField,
    order: Annotated[int, Form(ge=0, le=1, description="0 lets `a` go first, and 1 `b`.")] = 0,
    most: Most = None,
) -> RunView:
    """A run in which one of two unordered tasks goes first. It stands just before that."""
    call = bind(orderings.ordered_start, service.check_ref(sink), a, b, order)
    return await reply(analysis.create_forced_run(service, sink, call, most))


@router.get("/event")
async def get_event_role(
    service: CurrentService,
    sink: CurrentSink,
    reply: Reply,
    event: Annotated[int, Query(ge=0, le=LARGEST, description="The event's id.")],
) -> EventRole:
    """The errors that the sink would gain without an event."""
    call = bind(orderings.event_role, service.check_ref(sink), event)
    return await reply(analysis.ask(service, sink, call))


@router.get("/tensor")
async def get_sharing(
    service: CurrentService,
    sink: CurrentSink,
    reply: Reply,
    name: Annotated[str, Query(description="The tensor's name.")],
) -> Sharing:
    """The tensors that share bytes with this one, and what makes that safe."""
    call = bind(orderings.sharing, service.check_ref(sink), name)
    return await reply(analysis.ask(service, sink, call))
