"""Takes the files and fields of a form to where a job can use them."""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import Form, Request, Response, UploadFile
from fastapi.routing import APIRoute

from app.errors import RefusedError
from app.service.service import Service
from app.storage.records import SinkRecord
from app.storage.staging import Stage
from app.web.api.parameters import LONGEST_TEXT, require_known_fields
from runtime.errors import InputError, listing

MOST_FILES = 4096
_FORM_TYPES = ("multipart/form-data", "application/x-www-form-urlencoded")

InputsOf = Annotated[
    str | None,
    Form(
        max_length=LONGEST_TEXT, description="A run whose given inputs to take, in place of a file."
    ),
]


class _ManyFilesRequest(Request):
    def form(self, **limits: Any) -> Any:
        return super().form(**limits | {"max_files": MOST_FILES})


class UploadRoute(APIRoute):
    """Takes a file for each rank of a job, where Starlette would stop at 1,000."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_many(request: Request) -> Response:
            return await handle(_ManyFilesRequest(request.scope, request.receive))

        return handle_many


def only_fields(*known: str) -> Callable[[Request], Coroutine[Any, Any, None]]:
    """A dependency that refuses what FastAPI would ignore: unknown fields, and other bodies."""

    async def check(request: Request) -> None:
        content_type = request.headers.get("content-type", "").lower()
        has_body = request.headers.get("content-length", "0") != "0"
        if has_body and not content_type.startswith(_FORM_TYPES):
            cure = f"Send multipart/form-data, with the fields {listing(known)}."
            raise RefusedError(415, "The request body", "it is not a form", cure)
        form = await request.form()
        require_known_fields(form, known)
        for name in form:
            if name != "file" and len(form.getlist(name)) > 1:
                raise InputError(f"Field {name!r}", "it is given twice", "Send it once.")

    return check


@contextmanager
def new_stage(service: Service) -> Iterator[Stage]:
    """A stage to fill. If that succeeds, it is for a job to discard."""
    stage = service.store.staging.new_stage()
    try:
        yield stage
    except BaseException:
        stage.discard()
        raise


def stage_form(
    service: Service,
    files: Sequence[UploadFile],
    inputs: UploadFile | None,
    inputs_of: str | None = None,
) -> Stage:
    with new_stage(service) as stage:
        for file in files:
            stage.add_source(file.filename or "upload", file.file)
        _stage_inputs(service, stage, inputs, inputs_of)
        return stage


def stage_stored(
    service: Service, sink: SinkRecord, inputs: UploadFile | None, inputs_of: str | None
) -> Stage:
    """The files that `sink` was made from, with its inputs unless others are given."""
    with new_stage(service) as stage:
        for name, digest in service.store.sources(sink.id):
            with service.store.files.open(digest) as content:
                stage.add_source(name, content)
        service.sink(sink.id)  # If it was deleted meanwhile, it had no sources left.
        _stage_inputs(service, stage, inputs, inputs_of)
        if stage.given_inputs is None and inputs_of is None:
            _stage_stored_inputs(service, stage, sink.inputs)
        return stage


def _stage_inputs(
    service: Service, stage: Stage, inputs: UploadFile | None, inputs_of: str | None
) -> None:
    # A browser sends an empty, nameless part for a file input that was left alone.
    if inputs is not None and (inputs.filename or inputs.size):
        if inputs_of is not None:
            raise InputError("Field 'inputs_of'", "'inputs' is given too", "Send one of them.")
        stage.add_inputs(inputs.filename or "inputs", inputs.file)
    elif inputs_of is not None:
        _stage_stored_inputs(service, stage, service.run(inputs_of).inputs)


def _stage_stored_inputs(service: Service, stage: Stage, digest: str | None) -> None:
    if digest is not None:
        with service.store.files.open(digest) as content:
            stage.add_inputs("inputs.npz", content)
