"""The server's errors, and the RFC 9457 problem document that each one becomes."""

import errno
import logging
import sqlite3
from http import HTTPStatus

from pydantic import BaseModel, Field

from runtime.errors import InputError

logger = logging.getLogger("tasksink")


class Problem(BaseModel):
    """An RFC 9457 problem document. `place`, `problem` and `cure` are the parts of `detail`."""

    type: str = Field(default="about:blank", description="Always `about:blank`.")
    title: str = Field(description="The HTTP status in words.")
    status: int = Field(description="The HTTP status.")
    detail: str = Field(description="The whole message.")
    place: str | None = Field(
        default=None, exclude_if=lambda part: part is None, description="Where the fault is."
    )
    problem: str | None = Field(
        default=None, exclude_if=lambda part: part is None, description="What is wrong there."
    )
    cure: str | None = Field(
        default=None, exclude_if=lambda part: part is None, description="What to do about it."
    )


class RefusedError(InputError):
    """An error with a status of its own. Any other `InputError` is a 422."""

    def __init__(self, status: int, place: str, problem: str, cure: str) -> None:
        super().__init__(place, problem, cure)
        self.status = status


class NotFoundError(RefusedError):
    def __init__(self, kind: str, name: str, cure: str = "It may have been deleted.") -> None:
        super().__init__(404, f"{kind.capitalize()} {name!r}", f"there is no such {kind}", cure)


def refusal_of(error: BaseException) -> RefusedError | None:
    """`error` as something to tell the client, or None if it is a bug."""
    if is_disk_full(error):
        cure = "Free some space, for instance by deleting old sinks, and try again."
        return RefusedError(507, "The server's disk", "it is full, so nothing was stored", cure)
    if not isinstance(error, InputError):
        return None
    status = error.status if isinstance(error, RefusedError) else 422
    return RefusedError(status, *map(encodable, (error.place, error.problem, error.cure)))


def problem_of(error: BaseException) -> Problem:
    refusal = refusal_of(error)
    if refusal is None:
        detail = "tasksink met a fault of its own. The server's log has the details."
        return Problem(title=HTTPStatus(500).phrase, status=500, detail=detail)
    return Problem(
        title=HTTPStatus(refusal.status).phrase,
        status=refusal.status,
        detail=str(refusal),
        place=refusal.place,
        problem=refusal.problem,
        cure=refusal.cure,
    )


def is_disk_full(error: BaseException | None) -> bool:
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", None)
        return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def encodable(text: str) -> str:
    """`text` with lone surrogates spelled out, since UTF-8 cannot hold them."""
    return text.encode(errors="backslashreplace").decode()
