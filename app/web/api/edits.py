"""Routes that make a new sink from a stored one."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from app.errors import encodable
from app.service import analysis
from app.service.views import SinkView
from app.web.api.parameters import LONGEST_TEXT, Body, Id
from app.web.api.replies import MAY_BE_ASYNC, Reply
from app.web.dependencies import CurrentService, CurrentSink
from app.workers.analyses import Change, Edits, Rewrite
from runtime.errors import InputError
from runtime.sink.edits import Edit

router = APIRouter(prefix="/sinks/{sink_id}", tags=["edits"])


class TaskEdit(Body, frozen=True):
    """`record` and `await` add a task after `task`; `wait` and `clean` add one before it."""

    action: Literal["drop", "move", "record", "wait", "await", "clean"] = Field(
        description="What to do."
    )
    task: Id = Field(description="The task's index in the sink before the edits.")
    stream: Id | None = Field(default=None, description="For `move`: the stream to put it on.")
    event: Id | None = Field(
        default=None, description="For `record`, `wait` and `await`: the event's id."
    )
    tensors: list[Annotated[str, Field(max_length=LONGEST_TEXT)]] = Field(
        default_factory=list, description="For `clean`: the names of the tensors to zero."
    )

    def as_edit(self) -> Edit:
        return Edit(**self.model_dump(exclude={"tensors"}), tensors=tuple(self.tensors))


class SinkEdit(Body, frozen=True):
    """Either `edits`, whose indices are those of the sink before, or the whole new `text`."""

    edits: list[TaskEdit] = Field(default_factory=list, description="Changes to single tasks.")
    text: str | None = Field(default=None, description="The whole sink JSON.")

    def as_change(self) -> Change:
        if bool(self.edits) == (self.text is not None):
            problem = "it needs either 'edits' or 'text'"
            raise InputError("The request body", problem, "Give one of them, and not both.")
        if self.text is not None:
            return Rewrite(encodable(self.text).encode())
        return Edits([edit.as_edit() for edit in self.edits])


@router.get("/text")
async def get_sink_text(service: CurrentService, sink: CurrentSink) -> Response:
    """The sink's JSON, to edit and send back. Its large constants stay on the server."""
    return Response(await analysis.sink_text(service, sink), media_type="application/json")


@router.post("/edits", status_code=201, responses=MAY_BE_ASYNC)
async def edit_sink(
    service: CurrentService, sink: CurrentSink, reply: Reply, body: SinkEdit
) -> SinkView:
    """A new sink with the same inputs. This one stays as it is."""
    return await reply(analysis.derive_sink(service, sink, body.as_change()))
