"""Routes of the debugger: chosen orders, breakpoints, histories and search."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from app.errors import encodable
from app.service.views import RunView
from app.web.api.parameters import LARGEST, LONGEST_TEXT, Body, Id, Most, Paging
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.dependencies import CurrentRun, CurrentService, CurrentSink, needs
from app.workers import debugging
from app.workers.calls import bind
from runtime.errors import InputError
from runtime.nan_trace.result import NanTrace
from runtime.nan_trace.trace import trace_nan
from runtime.run.execution import Execution
from runtime.run.run import Run
from runtime.run.state import Breakpoint, BreakpointKind, Length
from runtime.views.explanation import Matches
from runtime.views.passes import PassPage
from runtime.views.search import search

router = APIRouter(tags=["debugger"])

_LONGEST_LOG = 2**20
_QUICK_LOOK_SECONDS = 0.05


class StreamStep(Body, frozen=True):
    stream: Id = Field(description="The id of a stream that is ready.")


class Branch(Body, frozen=True):
    branch: Id = Field(description="An index into the options of `pending_branch`.")


class NewBreakpoint(Body, frozen=True):
    kind: BreakpointKind = Field(description="What to stop at.")
    target: Id | Annotated[str, Field(max_length=LONGEST_TEXT)] | None = Field(
        default=None,
        description="A task's index or name, an op type, an id, or a tensor's name (null for any).",
    )
    threshold: float | None = Field(
        default=None, allow_inf_nan=False, description="For `above` and `below`: the value to pass."
    )
    on_pass: int | None = Field(
        default=None, ge=1, le=LARGEST, description="Stop only at this pass of a task, from 1."
    )
    enabled: bool = Field(default=True, description="If false, it stays and stops nothing.")

    def as_breakpoint(self) -> Breakpoint:
        return Breakpoint(**self.model_dump())


BreakpointList = Annotated[list[NewBreakpoint], Field(max_length=debugging.MOST_BREAKPOINTS)]


class Breakpoints(Body, frozen=True):
    items: BreakpointList = Field(description="The whole new list.")


class BreakpointEdit(Body, frozen=True):
    """Breakpoints that differ only in `enabled` count as the same one."""

    remove: BreakpointList = Field(default_factory=list, description="Those to take away.")
    add: BreakpointList = Field(
        default_factory=list, description="Those to add. One that is there takes the new `enabled`."
    )


class Search(Body, frozen=True):
    text: str = Field(
        min_length=1,
        max_length=_LONGEST_LOG,
        description="Words to look for, or a device's error log.",
    )


@router.post(
    "/runs/{run_id}/step-stream",
    responses=MAY_BE_ASYNC,
    dependencies=needs("choices", "Stepping one stream"),
)
async def step_stream(
    service: CurrentService, run: CurrentRun, reply: Reply, body: StreamStep, most: Most = None
) -> RunView:
    """Complete the next task of a ready stream. The choice is stored, and replays."""
    return await reply(service.move_run(run, bind(Run.step_stream, body.stream), most))


@router.post(
    "/runs/{run_id}/branch",
    responses=MAY_BE_ASYNC,
    dependencies=needs("choices", "Picking a branch"),
)
async def take_branch(
    service: CurrentService, run: CurrentRun, reply: Reply, body: Branch, most: Most = None
) -> RunView:
    """Complete a switch on an unknown value. `branch` indexes the options of `pending_branch`."""
    return await reply(service.move_run(run, bind(Run.take_branch, body.branch), most))


@router.put("/runs/{run_id}/breakpoints")
async def set_breakpoints(
    service: CurrentService, run: CurrentRun, body: Breakpoints, most: Most = None
) -> RunView:
    """Replace the run's breakpoints and watchpoints. One that is given twice is kept once."""
    points = list(dict.fromkeys(item.as_breakpoint() for item in body.items))
    return await service.move_run(run, bind(Execution.set_breakpoints, points), most)


@router.patch("/runs/{run_id}/breakpoints")
async def edit_breakpoints(
    service: CurrentService, run: CurrentRun, body: BreakpointEdit, most: Most = None
) -> RunView:
    """Remove some breakpoints, then add some. Those of other clients stay."""
    remove = [item.as_breakpoint() for item in body.remove]
    add = [item.as_breakpoint() for item in body.add]
    return await service.move_run(run, bind(debugging.edit_breakpoints, remove, add), most)


@router.get("/runs/{run_id}/length")
async def get_length(service: CurrentService, run: CurrentRun) -> Length:
    """The steps of the whole run, as far as a moment's look ahead finds them."""
    return await service.ask_run(run, bind(Execution.length, _QUICK_LOOK_SECONDS))


@router.post("/runs/{run_id}/length", responses=MAY_BE_ASYNC)
async def measure_length(service: CurrentService, run: CurrentRun, reply: Reply) -> Length:
    """Look ahead to the end, or to the step limit. The run's position stays."""
    return await reply(service.ask_run(run, bind(Execution.length, None)))


@router.get("/runs/{run_id}/passes", dependencies=needs("history", "A history of passes"))
async def list_passes(
    service: CurrentService,
    run: CurrentRun,
    window: Paging,
    task: Annotated[int | None, Query(ge=0, le=LARGEST, description="A task's index.")] = None,
    label: Annotated[int | None, Query(ge=0, le=LARGEST, description="A label's id.")] = None,
    event: Annotated[int | None, Query(ge=0, le=LARGEST, description="An event's id.")] = None,
    queue: Annotated[
        str | None, Query(max_length=LONGEST_TEXT, description="A queue's name.")
    ] = None,
) -> PassPage:
    """The history of one task, label, event or queue up to this step, newest first."""
    filters: dict[str, int | str | None] = {
        "task": task,
        "label": label,
        "event": event,
        "queue": queue,
    }
    given = [(kind, target) for kind, target in filters.items() if target is not None]
    if len(given) != 1:
        cure = "Give one of 'task', 'label', 'event' and 'queue'."
        raise InputError("The query", f"it names {len(given)} subjects", cure)
    kind, target = given[0]
    call = bind(debugging.passes, kind, target, window.offset, window.limit)
    return await service.ask_run(run, call)


@router.get("/runs/{run_id}/nan-trace", responses=MAY_BE_ASYNC)
async def get_nan_trace(
    service: CurrentService,
    run: CurrentRun,
    reply: Reply,
    name: Annotated[
        str | None,
        Query(description="A tensor or a queue. By default, the first output that is not finite."),
    ] = None,
    element: Annotated[
        int | None, Query(ge=0, le=LARGEST, description="One element, in row-major order.")
    ] = None,
) -> NanTrace:
    """Follow a NaN or an infinity back to the task that made it. The run's position stays."""
    return await reply(service.ask_run(run, bind(trace_nan, name, element)))


@router.post("/sinks/{sink_id}/search")
async def search_sink(service: CurrentService, sink: CurrentSink, body: Search) -> Matches:
    """Tasks and tensors by name, or the tasks that a device's error log is about."""
    return await service.ask_sink(sink, bind(search, encodable(body.text)))
