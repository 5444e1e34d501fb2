"""Routes that start, move and look into runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, File, Form, Path, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from app.dims import parse_names
from app.service.views import HangView, LaunchList, RunListing, RunPage, RunView, TensorList
from app.storage.records import RunOptions
from app.web.api.parameters import (
    DUMP_PATTERNS,
    LARGEST,
    Body,
    Id,
    LastWritten,
    Most,
    Paging,
    TaskIndex,
    TensorName,
    require_one_order,
)
from app.web.api.replies import A_FILE, MAY_BE_ASYNC, Reply, download, require_dump
from app.web.api.uploads import InputsOf, only_fields, stage_form
from app.web.dependencies import CurrentRun, CurrentService, CurrentSink, needs
from app.workers import questions
from app.workers.calls import bind
from runtime.checker.rules.deadlocks import explain_hang
from runtime.dumps.run_dumps import RUN_DUMPS
from runtime.eager.run import EagerRun
from runtime.run.capabilities import Mode, require_capability
from runtime.run.dynamic import DynamicKernelState
from runtime.run.execution import Execution
from runtime.views.task_state import TaskState, task_state

router = APIRouter(tags=["runs"])


class Step(Body, frozen=True):
    count: int = Field(
        default=1, ge=-LARGEST, le=LARGEST, description="A negative count goes back."
    )
    details: Id | Literal["next", "last"] | None = Field(
        default=None,
        description="Also give this task and the outputs, as they are after the step.",
    )


class Seek(Body, frozen=True):
    step: int = Field(default=0, ge=0, le=LARGEST, description="The position to go to.")


class Continue(Body, frozen=True):
    max_steps: int | None = Field(
        default=None,
        ge=0,
        le=LARGEST,
        description="Pause after this many. By default, the server's limit.",
    )
    backwards: bool = Field(default=False, description="Go towards the start.")
    task: Id | None = Field(default=None, description="Stop only when this task is next.")


# What a request with no body means.
ONE_STEP, TO_THE_START, TO_THE_END = Step(), Seek(), Continue()


@router.post(
    "/sinks/{sink_id}/runs",
    status_code=201,
    responses=MAY_BE_ASYNC,
    dependencies=[Depends(only_fields("seed", "inputs", "inputs_of", "mode", "host_interval_us"))],
)
async def create_run(
    service: CurrentService,
    sink: CurrentSink,
    reply: Reply,
    seed: Annotated[int, Form(ge=0, le=LARGEST, description="0 follows the cost model.")] = 0,
    inputs: Annotated[UploadFile | None, File(description="By default, the upload's.")] = None,
    inputs_of: InputsOf = None,
    mode: Annotated[Mode, Form(description="`eager` runs the graph op by op.")] = "sink",
    host_interval_us: Annotated[
        float | None,
        Form(
            ge=0,
            allow_inf_nan=False,
            description="The simulated time to feed or drain one queue entry.",
        ),
    ] = None,
    most: Most = None,
) -> RunView:
    """Load the sink afresh. The run is at step 0."""
    require_one_order(mode, seed)
    options = RunOptions(mode=mode, host_interval_us=host_interval_us)
    stage = await run_in_threadpool(stage_form, service, [], inputs, inputs_of)
    return await reply(service.create_run(sink, stage, seed, options, most))


@router.get("/sinks/{sink_id}/runs")
def list_runs(service: CurrentService, sink: CurrentSink, window: Paging) -> RunPage:
    """Newest first."""
    total, runs = service.store.runs(sink.id, window.offset, window.limit)
    items = [
        RunListing(
            id=run.id,
            mode=run.options.mode,
            capabilities=run.capabilities,
            seed=run.seed,
            step=run.step,
            status="running" if service.jobs.moving(run.id) else run.status,
            created=run.created,
            witness=run.options.witness,
        )
        for run in runs
    ]
    return RunPage(total=total, items=items)


@router.get("/runs/{run_id}")
async def get_run(service: CurrentService, run: CurrentRun, most: Most = None) -> RunView:
    """During a long move this is a recent state, with the status `running`."""
    return await service.run_view(run, most)


@router.delete("/runs/{run_id}", status_code=204)
def delete_run(service: CurrentService, run: CurrentRun) -> None:
    """Delete the run, and cancel its work."""
    service.delete_run(run)


@router.post("/runs/{run_id}/step", responses=MAY_BE_ASYNC)
async def step_run(
    service: CurrentService, run: CurrentRun, reply: Reply, body: Step = ONE_STEP, most: Most = None
) -> RunView:
    """Complete `count` tasks. A negative count goes back."""
    if body.details is not None:
        require_capability(run.options.mode, "tasks", "Field 'details'")
    move = bind(Execution.step, body.count)
    return await reply(service.move_run(run, move, most, details=body.details))


@router.post("/runs/{run_id}/seek", responses=MAY_BE_ASYNC)
async def seek_run(
    service: CurrentService,
    run: CurrentRun,
    reply: Reply,
    body: Seek = TO_THE_START,
    most: Most = None,
) -> RunView:
    """Go to `step`, or to the end if that comes first."""
    move = bind(Execution.seek, body.step)
    return await reply(service.move_run(run, move, most, target=body.step))


@router.post("/runs/{run_id}/continue", responses=MAY_BE_ASYNC)
async def continue_run(
    service: CurrentService,
    run: CurrentRun,
    reply: Reply,
    body: Continue = TO_THE_END,
    most: Most = None,
) -> RunView:
    """Run to the nearest breakpoint or end, or pause after `max_steps` steps."""
    move = bind(
        Execution.run_to_stop, backwards=body.backwards, task=body.task, max_steps=body.max_steps
    )
    return await reply(service.move_run(run, move, most))


@router.get("/runs/{run_id}/hang")
async def get_hang(service: CurrentService, run: CurrentRun) -> HangView:
    """Why the run is deadlocked: the cause, its culprits and its victims."""
    if "tasks" not in run.capabilities:
        return HangView(finding=None)
    return HangView(finding=await service.ask_run(run, bind(explain_hang)))


@router.get("/runs/{run_id}/launches", dependencies=needs("launches", "The launches"))
async def list_launches(service: CurrentService, run: CurrentRun) -> LaunchList:
    """The latest 200 kernel tasks of an eager run, and then the next one."""
    return LaunchList(items=await service.ask_run(run, bind(EagerRun.launches)))


@router.get("/runs/{run_id}/tasks/{index}", dependencies=needs("tasks", "Task {index}"))
async def get_task_state(service: CurrentService, run: CurrentRun, index: TaskIndex) -> TaskState:
    """The task with its operands' values and its latest pass, at this step."""
    return await service.ask_run(run, bind(task_state, index))


@router.get(
    "/runs/{run_id}/dynamic-kernels/{task}", dependencies=needs("tasks", "Dynamic kernel {task}")
)
async def get_dynamic_kernel(
    service: CurrentService, run: CurrentRun, task: TaskIndex
) -> DynamicKernelState:
    """What each phase of the task's latest launch found."""
    return await service.ask_run(run, bind(questions.dynamic_kernel, task))


@router.get("/runs/{run_id}/tensors")
async def list_tensors(
    service: CurrentService,
    run: CurrentRun,
    name: Annotated[list[str] | None, Query(description="By default, the outputs.")] = None,
    last_written: LastWritten = False,
) -> TensorList:
    """The state and statistics of tensors at this step."""
    call = bind(questions.tensor_states, name or [], last_written)
    return TensorList(items=await service.ask_run(run, call))


@router.get("/runs/{run_id}/values", response_model_exclude_defaults=True)
async def list_values(
    service: CurrentService,
    run: CurrentRun,
    name: TensorName,
    window: Paging,
    response: Response,
    last_written: LastWritten = False,
) -> questions.ValuePage:
    """A page of the tensor's elements at this step, in row-major order."""
    call = bind(questions.tensor_values, name, window.offset, window.limit, last_written)
    page = await service.ask_run(run, call)
    response.headers.update(_content_headers(page))
    return page


@router.get("/runs/{run_id}/tensor.npy", response_class=Response, responses=A_FILE)
async def get_tensor(
    service: CurrentService, run: CurrentRun, name: TensorName, last_written: LastWritten = False
) -> Response:
    """The tensor's bytes as they are at this step.

    They are its value only if the header `Tasksink-Content` is `valid`, and then but for as many
    bytes as `Tasksink-Unwritten-Bytes` says.
    """
    tensor = await service.ask_run(run, bind(questions.tensor_file, name, last_written))
    response = download(tensor.file)
    response.headers.update(_content_headers(tensor))
    return response


def _content_headers(tensor: questions.ValuePage | questions.TensorFile) -> dict[str, str]:
    headers: dict[str, str] = {"Tasksink-Content": tensor.content}
    if tensor.unwritten_bytes:
        headers["Tasksink-Unwritten-Bytes"] = str(tensor.unwritten_bytes)
    return headers


@router.get("/runs/{run_id}/outputs.npz", response_class=Response, responses=A_FILE)
async def get_outputs(service: CurrentService, run: CurrentRun) -> Response:
    """The outputs as they are at this step, by name."""
    return download(await service.ask_run(run, bind(questions.outputs_file)))


@router.get(
    "/runs/{run_id}/dumps/{kind}",
    response_class=Response,
    responses=A_FILE,
    dependencies=needs("dumps", "Dump {kind!r}"),
)
async def get_run_dump(
    service: CurrentService,
    run: CurrentRun,
    kind: Annotated[str, Path(description="Which dump.", json_schema_extra={"enum": [*RUN_DUMPS]})],
    dump: Annotated[list[str] | None, Query(description=DUMP_PATTERNS)] = None,
    weights: Annotated[bool, Query(description="False leaves the constants out.")] = True,
) -> Response:
    """Up to this step: a Chrome `trace`, the `tensors` of tasks, or those of the `failure`."""
    require_dump(kind, RUN_DUMPS)
    patterns = parse_names(",".join(dump or ()))
    return download(await service.ask_run(run, bind(questions.run_dump, kind, patterns, weights)))
