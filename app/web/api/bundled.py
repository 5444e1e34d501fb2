"""Routes for what comes with tasksink: examples, device profiles and JSON Schemas."""

from io import BytesIO
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Path
from fastapi.concurrency import run_in_threadpool

from app.resources import EXAMPLES
from app.service.examples import Example, find_example, list_examples
from app.service.service import Service
from app.service.views import ExamplePage, ExampleView, ProfilePage, SinkView
from app.storage.staging import Stage
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.api.uploads import new_stage
from app.web.dependencies import CurrentService
from runtime.ops.cost import PROFILES
from runtime.readers.bundle import files_at
from runtime.readers.json_files.schemas import json_schema

router = APIRouter(tags=["examples and schemas"])


@router.get("/examples")
def get_examples() -> ExamplePage:
    """The bundled examples."""
    items = [
        ExampleView(
            name=example.name,
            group=example.group,
            title=example.title,
            description=example.description,
            mode=example.mode,
        )
        for example in list_examples()
    ]
    return ExamplePage(total=len(items), items=items)


@router.post("/examples/{name}/sinks", status_code=201, responses=MAY_BE_ASYNC)
async def create_example_sink(
    service: CurrentService,
    reply: Reply,
    name: Annotated[str, Path(description="The example's name.")],
) -> SinkView:
    """Upload a bundled example."""
    example = find_example(name)
    stage = await run_in_threadpool(_stage_example, service, example)
    return await reply(service.create_sink(stage, example.options, example.title))


@router.get("/profiles")
def list_profiles() -> ProfilePage:
    """The device profiles that an upload can name. The first is the default."""
    return ProfilePage(
        total=len(PROFILES), items=list(map(msgspec.structs.asdict, PROFILES.values()))
    )


@router.get("/schemas/{kind}")
def get_schema(
    kind: Annotated[Literal["graph", "sink"], Path(description="The format.")],
) -> dict[str, Any]:
    """The JSON Schema of a file format."""
    return json_schema(kind)


def _stage_example(service: Service, example: Example) -> Stage:
    with new_stage(service) as stage:
        for path, add in (example.file, stage.add_source), (example.inputs, stage.add_inputs):
            for file in files_at([EXAMPLES / path] if path else []):
                add(file.name, BytesIO(file.read()))
        return stage
