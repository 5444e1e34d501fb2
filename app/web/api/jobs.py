"""Routes for work that is under way, or was started with `Prefer: respond-async`."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from app.service.views import JobPage, JobView
from app.web.dependencies import CurrentService

router = APIRouter(prefix="/jobs", tags=["jobs"])

LONGEST_WAIT_SECONDS = 60

JobId = Annotated[str, Path(description="The job's id.")]


@router.get("")
async def list_jobs(service: CurrentService) -> JobPage:
    """All work that is under way, oldest first, whoever asked for it."""
    jobs = service.jobs.under_way()
    return JobPage(total=len(jobs), items=list(map(JobView.of, jobs)))


@router.get("/{job_id}")
async def get_job(
    service: CurrentService,
    job_id: JobId,
    wait: Annotated[
        float, Query(ge=0, description="Seconds to wait for the job to end; at most 60 are used.")
    ] = 0,
) -> JobView:
    """The job's progress, or its outcome."""
    job = service.jobs.find(job_id)
    if wait:
        await job.ended(min(wait, LONGEST_WAIT_SECONDS))
    return JobView.of(job)


@router.delete("/{job_id}")
async def cancel_job(service: CurrentService, job_id: JobId) -> JobView:
    """Stop the job. A move keeps the position that it reached where it can, as its `result`."""
    job = service.jobs.find(job_id)
    job.cancel()
    await job.ended(LONGEST_WAIT_SECONDS)
    return JobView.of(job)
