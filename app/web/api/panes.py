"""Routes behind the timeline, the memory map, a tensor's plot, neighbours and the rank grid."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query

from app.service import analysis
from app.web.api.parameters import LARGEST, MOST_COLUMNS, LastWritten, Paging, TaskIndex, TensorName
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.dependencies import CurrentRun, CurrentService, CurrentSink, needs
from app.workers.calls import bind
from runtime.checker.rank_grid import RankGrid
from runtime.errors import InputError
from runtime.run.look_ahead import MOST_STEPS, Extent
from runtime.views.communication import Communication, communication
from runtime.views.memory_map import MemoryMap, PlannedRegion, memory_map
from runtime.views.neighbours import Neighbours, neighbours
from runtime.views.tensor_plot import Portrait, tensor_plot
from runtime.views.timeline import (
    OpTimes,
    Position,
    Timeline,
    extent_of,
    op_times,
    position_at,
    timeline,
)

router = APIRouter(tags=["panes"])

Steps = Annotated[
    int | None,
    Query(
        ge=0,
        le=LARGEST,
        description=f"Cover this many steps from the start, and {MOST_STEPS:,} at most. "
        "By default, as many as a short look ahead reaches.",
    ),
]
Columns = Annotated[int, Query(ge=1, le=MOST_COLUMNS, description="Finer detail is merged.")]
_time = partial(Query, ge=0, allow_inf_nan=False)
_whole = partial(Query, ge=0, le=LARGEST)


def _require_order(start: float, end: float | None, parameter: str) -> None:
    if end is not None and end < start:
        problem = f"the window ends at {end}, before its start at {start}"
        raise InputError(f"Parameter {parameter!r}", problem, "Swap the two, or leave it out.")


@router.get(
    "/runs/{run_id}/extent", responses=MAY_BE_ASYNC, dependencies=needs("history", "The look ahead")
)
async def get_extent(
    service: CurrentService, run: CurrentRun, reply: Reply, steps: Steps = None
) -> Extent:
    """Look ahead to see how far the run goes, and how it ends. Its position stays."""
    return await reply(service.ask_run(run, bind(extent_of, steps)))


@router.get("/runs/{run_id}/timeline", dependencies=needs("history", "The timeline"))
async def get_timeline(
    service: CurrentService,
    run: CurrentRun,
    streams: Paging,
    steps: Steps = None,
    start_us: Annotated[
        float, _time(description="The window's start, in simulated microseconds.")
    ] = 0,
    end_us: Annotated[
        float | None, _time(description="The window's end, if not the run's.")
    ] = None,
    columns: Columns = 400,
) -> Timeline:
    """The steps of a page of streams in a window of simulated time."""
    _require_order(start_us, end_us, "end_us")
    call = bind(
        timeline,
        steps=steps,
        start_us=start_us,
        end_us=end_us,
        columns=columns,
        offset=streams.offset,
        limit=streams.limit,
    )
    return await service.ask_run(run, call)


@router.get("/runs/{run_id}/position", dependencies=needs("history", "The timeline"))
async def get_position(
    service: CurrentService,
    run: CurrentRun,
    time_us: Annotated[float, _time(description="A moment, in simulated microseconds.")],
    steps: Steps = None,
) -> Position:
    """Where the run stands at a moment of simulated time. It does not go there."""
    return await service.ask_run(run, bind(position_at, time_us, steps))


@router.get("/runs/{run_id}/op-times", dependencies=needs("history", "The time by op type"))
async def list_op_times(service: CurrentService, run: CurrentRun, steps: Steps = None) -> OpTimes:
    """Simulated time by op type, the busiest first."""
    return await service.ask_run(run, bind(op_times, steps))


@router.get("/runs/{run_id}/communication", dependencies=needs("history", "Communication time"))
async def get_communication(
    service: CurrentService, run: CurrentRun, steps: Steps = None
) -> Communication:
    """A job's simulated communication time by rank: what compute hides, and who waited for whom."""
    return await service.ask_run(run, bind(communication, steps))


@router.get("/runs/{run_id}/memory", dependencies=needs("history", "The memory map"))
async def get_memory_map(
    service: CurrentService,
    run: CurrentRun,
    region: Annotated[PlannedRegion, Query(description="The memory region.")] = "dynamic",
    steps: Steps = None,
    start: Annotated[int, _whole(description="The window's first position.")] = 0,
    end: Annotated[
        int | None, _whole(description="The window's last position, if not the run's.")
    ] = None,
    columns: Columns = 400,
) -> MemoryMap:
    """The lifetimes of a region's tensors between the positions `start` and `end`."""
    _require_order(start, end, "end")
    call = bind(memory_map, region=region, steps=steps, start=start, end=end, columns=columns)
    return await service.ask_run(run, call)


@router.get("/runs/{run_id}/portrait")
async def get_portrait(
    service: CurrentService,
    run: CurrentRun,
    name: TensorName,
    plane: Annotated[int, _whole(description="Which plane of the last two axes, from 0.")] = 0,
    last_written: LastWritten = False,
) -> Portrait:
    """A tensor's state and histogram at this step, and a heat map of its last two axes."""
    return await service.ask_run(run, bind(tensor_plot, name, plane, last_written))


@router.get("/sinks/{sink_id}/tasks/{index}/neighbours")
async def get_neighbours(
    service: CurrentService, sink: CurrentSink, index: TaskIndex
) -> Neighbours:
    """The task's producers and consumers, through tensors, events and queues."""
    return await service.ask_sink(sink, bind(neighbours, index))


@router.get("/sinks/{sink_id}/rank-grid", responses=MAY_BE_ASYNC)
async def get_rank_grid(service: CurrentService, sink: CurrentSink, reply: Reply) -> RankGrid:
    """Check a job, and give its ranks against its groups, with those that are alike folded."""
    return await reply(analysis.grid(service, sink))
