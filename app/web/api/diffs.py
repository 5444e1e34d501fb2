"""Routes that compare two runs."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from app.service import analysis
from app.service.views import RunView
from app.web.api.parameters import LARGEST, LONGEST_TEXT, Body, Most, require_one_order
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.dependencies import CurrentRun, CurrentService, needs
from runtime.compare.diff import DEFAULT_ATOL, DEFAULT_RTOL, Diff
from runtime.compare.seeds import SeedSearch
from runtime.run.capabilities import Mode

router = APIRouter(prefix="/runs/{run_id}", tags=["diffs"], responses=MAY_BE_ASYNC)

StoredId = Annotated[str, Field(max_length=LONGEST_TEXT)]
Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Counterpart(Body, frozen=True):
    sink_id: StoredId | None = Field(default=None, description="By default, the run's own.")
    seed: int = Field(default=0, ge=0, le=LARGEST, description="0 follows the cost model.")
    mode: Mode = Field(default="sink", description="`eager` runs the graph op by op.")


class Tolerances(Body, frozen=True):
    rtol: Tolerance = Field(default=DEFAULT_RTOL, description="The relative tolerance for floats.")
    atol: Tolerance = Field(default=DEFAULT_ATOL, description="The absolute tolerance for floats.")


class DiffRequest(Tolerances, frozen=True):
    against: StoredId = Field(description="The id of the second run.")


@router.post("/seed-search", dependencies=needs("choices", "Another seed"))
async def search_seeds(
    service: CurrentService, run: CurrentRun, reply: Reply, body: Tolerances
) -> SeedSearch:
    """Look for a seed whose run differs from this one. Nothing is stored or moved."""
    return await reply(analysis.seeds(service, run, body.rtol, body.atol))


@router.post("/counterparts", status_code=201)
async def create_counterpart(
    service: CurrentService, run: CurrentRun, reply: Reply, body: Counterpart, most: Most = None
) -> RunView:
    """A new run with this one's inputs, under another seed, mode or sink."""
    require_one_order(body.mode, body.seed)
    sink = service.sink(run.sink_id if body.sink_id is None else body.sink_id)
    return await reply(analysis.create_counterpart(service, run, sink, body.seed, body.mode, most))


@router.post("/diff")
async def diff_runs(
    service: CurrentService, run: CurrentRun, reply: Reply, body: DiffRequest
) -> Diff:
    """Run both from the start, and find the first task whose output differs. Neither is moved."""
    other = service.run(body.against)
    return await reply(analysis.diff(service, run, other, body.rtol, body.atol))
