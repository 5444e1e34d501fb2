"""The route that compares a run with a reference's arrays."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, UploadFile
from fastapi.concurrency import run_in_threadpool

from app.service import analysis
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.api.uploads import UploadRoute, only_fields, stage_form
from app.web.dependencies import CurrentRun, CurrentService, needs
from runtime.compare.reference import ReferenceComparison, checked_tolerance
from runtime.compare.reference_files import name_map

_FIELDS = only_fields("file", "isolate", "rtol", "atol", "precision", "names")
router = APIRouter(tags=["diffs"], route_class=UploadRoute, dependencies=[Depends(_FIELDS)])


@router.post(
    "/runs/{run_id}/comparison", responses=MAY_BE_ASYNC, dependencies=needs("tasks", "A comparison")
)
async def compare_with_reference(
    service: CurrentService,
    run: CurrentRun,
    reply: Reply,
    file: Annotated[list[UploadFile], File(description="An .npz, .npy files, or a zip of them.")],
    isolate: Annotated[bool, Form(description="Operators read the reference's inputs.")] = False,
    rtol: Annotated[float | None, Form(description="By default it follows the dtype.")] = None,
    atol: Annotated[float | None, Form(description="By default it follows the scale.")] = None,
    precision: Annotated[
        str | None, Form(description="The reference's, such as float16, if it does not show.")
    ] = None,
    names: Annotated[
        str | None, Form(description="A JSON object, from the reference's names to the model's.")
    ] = None,
) -> ReferenceComparison:
    """Run from the start, and find the first operator that differs. Nothing is stored or moved."""
    tolerance = checked_tolerance(rtol, atol, precision)
    renamed = name_map(names, "Field 'names'") if names else {}
    stage = await run_in_threadpool(stage_form, service, file, None)
    return await reply(analysis.compare(service, run, stage, tolerance, renamed, isolate=isolate))
