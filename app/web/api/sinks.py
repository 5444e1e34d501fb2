"""Routes that make, describe and delete sinks."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Path, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool

from app.dims import parse_dims, parse_names
from app.errors import NotFoundError
from app.service import analysis
from app.service.views import SinkPage, SinkView
from app.storage.records import CompileOptions
from app.web.api.parameters import DUMP_PATTERNS, LARGEST, LONGEST_TEXT, Paging
from app.web.api.replies import (
    A_FILE,
    MAY_BE_ASYNC,
    Reply,
    download,
    require_dump,
    streamed_download,
)
from app.web.api.uploads import InputsOf, UploadRoute, only_fields, stage_form, stage_stored
from app.web.dependencies import CurrentService, CurrentSink
from app.workers import questions
from app.workers.calls import bind
from runtime.compiler.pipeline import MAX_SINK_SIZE, MAX_STREAMS
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.eager.state import Comparison
from runtime.graph.groups import MAX_RANKS
from runtime.readers.json_files.profile import parse_profile
from runtime.views.describe import task_page, task_view
from runtime.views.plan import PlanFigures
from runtime.views.replays import ReplayGroups, replay_groups
from runtime.views.sink_views import TaskPage, TaskView

router = APIRouter(prefix="/sinks", tags=["sinks"], route_class=UploadRoute)

OfStream = Annotated[
    int | None, Query(ge=0, le=LARGEST, description="Keep the tasks of this stream.")
]

_DUMPS = [*SINK_DUMPS, "sink"]
_OPTIONS = ("streams", "dims", "dynamic", "sink_size", "dump", "profile", "ranks")


def compile_options(
    streams: Annotated[
        int | None,
        Form(ge=1, le=MAX_STREAMS, description="The most streams that the compiler may use."),
    ] = None,
    dims: Annotated[str, Form(max_length=LONGEST_TEXT, description="Like `batch=2,seq=16`.")] = "",
    dynamic: Annotated[
        str, Form(max_length=LONGEST_TEXT, description="Dimensions to keep open, like `batch,seq`.")
    ] = "",
    sink_size: Annotated[
        int | None, Form(ge=1, le=MAX_SINK_SIZE, description="Iterations in one launch.")
    ] = None,
    dump: Annotated[str, Form(max_length=LONGEST_TEXT, description=DUMP_PATTERNS)] = "",
    profile: Annotated[
        str, Form(max_length=LONGEST_TEXT, description="A device profile's name, or its JSON.")
    ] = "",
    ranks: Annotated[
        int | None, Form(ge=1, le=MAX_RANKS, description="Make a job of this many copies.")
    ] = None,
) -> CompileOptions:
    return CompileOptions(
        ranks=ranks,
        streams=streams,
        dims=parse_dims(dims, "Field 'dims'"),
        dynamic=parse_names(dynamic),
        sink_size=sink_size,
        dump=parse_names(dump),
        profile=parse_profile(profile) if profile else None,
    )


Options = Annotated[CompileOptions, Depends(compile_options)]
Inputs = Annotated[UploadFile | None, File(description=".npz, .npy or JSON.")]


@router.post(
    "",
    status_code=201,
    responses=MAY_BE_ASYNC,
    dependencies=[Depends(only_fields("file", "inputs", *_OPTIONS))],
)
async def create_sink(
    service: CurrentService,
    reply: Reply,
    file: Annotated[
        list[UploadFile], File(description="The files of a model or a job, or a zip of them.")
    ],
    options: Options,
    inputs: Inputs = None,
) -> SinkView:
    """Upload a graph, which is compiled, or a task list, which is taken as written."""
    stage = await run_in_threadpool(stage_form, service, file, inputs)
    return await reply(service.create_sink(stage, options))


@router.post(
    "/{sink_id}/recompile",
    status_code=201,
    responses=MAY_BE_ASYNC,
    dependencies=[Depends(only_fields("inputs", "inputs_of", *_OPTIONS))],
)
async def recompile_sink(
    service: CurrentService,
    sink: CurrentSink,
    reply: Reply,
    options: Options,
    inputs: Inputs = None,
    inputs_of: InputsOf = None,
) -> SinkView:
    """A new sink from this one's stored files and inputs, with the options given here."""
    stage = await run_in_threadpool(stage_stored, service, sink, inputs, inputs_of)
    title = await run_in_threadpool(service.store.next_title, sink)
    return await reply(service.create_sink(stage, options, title))


@router.get("")
def list_sinks(service: CurrentService, window: Paging) -> SinkPage:
    """Newest first."""
    total, sinks = service.store.sinks(window.offset, window.limit)
    return SinkPage(total=total, items=[SinkView.of(sink) for sink in sinks])


@router.get("/{sink_id}")
async def get_sink(sink: CurrentSink) -> SinkView:
    """The sink's summary."""
    return SinkView.of(sink)


@router.delete("/{sink_id}", status_code=204)
def delete_sink(service: CurrentService, sink: CurrentSink) -> None:
    """Delete the sink, its runs, and the files that nothing else uses."""
    service.delete_sink(sink)


@router.get("/{sink_id}/tasks")
async def list_tasks(
    service: CurrentService,
    sink: CurrentSink,
    window: Paging,
    q: Annotated[str, Query(description="Keep the tasks that match, as in `MatMul event 1`.")] = "",
    stream: OfStream = None,
    fold: Annotated[bool, Query(description="Leave out the tasks of `replays`.")] = False,
    unfold: Annotated[
        int | None, Query(ge=0, le=LARGEST, description="The `first` task of one to keep.")
    ] = None,
) -> TaskPage:
    """In the order of the task list."""
    call = bind(
        task_page,
        offset=window.offset,
        limit=window.limit,
        query=q,
        stream=stream,
        fold=fold,
        unfold=unfold,
    )
    return await service.ask_sink(sink, call)


@router.get("/{sink_id}/replays")
async def list_replays(
    service: CurrentService, sink: CurrentSink, stream: OfStream = None
) -> ReplayGroups:
    """Where a capture's graph replays are in its task list."""
    return await service.ask_sink(sink, bind(replay_groups, stream))


@router.get("/{sink_id}/tasks/{index}")
async def get_task(
    service: CurrentService,
    sink: CurrentSink,
    index: Annotated[int, Path(description="The task's index, from 0.")],
) -> TaskView:
    """One task, with its tensors."""
    if not 0 <= index < sink.summary.tasks:
        cure = f"The sink has {sink.summary.tasks} tasks, counted from 0."
        raise NotFoundError("task", str(index), cure)
    return await service.ask_sink(sink, bind(task_view, index))


@router.post("/{sink_id}/comparison", responses=MAY_BE_ASYNC)
async def compare_modes(service: CurrentService, sink: CurrentSink, reply: Reply) -> Comparison:
    """Run a graph as a sink and eagerly, and give the simulated cost of each. Nothing is stored."""
    return await reply(service.compare_modes(sink))


@router.get("/{sink_id}/plan", responses=MAY_BE_ASYNC)
async def measure_plan(service: CurrentService, sink: CurrentSink, reply: Reply) -> PlanFigures:
    """The plan's memory and simulated time beside their lower bounds, with the upload's inputs."""
    return await reply(analysis.plan(service, sink))


@router.get("/{sink_id}/dumps/{kind}", response_class=Response, responses=A_FILE)
async def get_sink_dump(
    service: CurrentService,
    sink: CurrentSink,
    kind: Annotated[str, Path(description="Which dump.", json_schema_extra={"enum": [*_DUMPS]})],
) -> Response:
    """`sink` is the compiled sink as a zip, which can be uploaded again."""
    require_dump(kind, _DUMPS)
    if kind == "sink":
        content = service.store.files.open(sink.archive)
        return streamed_download(sink.archive_name, "application/zip", content)
    return download(await service.ask_sink(sink, bind(questions.sink_dump, kind)))
