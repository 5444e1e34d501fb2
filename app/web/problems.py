"""Turns every error into a response: a problem document, or an error page outside the API."""

import sqlite3
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from app.errors import Problem, RefusedError, is_disk_full, problem_of
from app.web.api.uploads import MOST_FILES
from app.web.pages import error_page
from app.workers.worker import WorkerFaultError
from runtime.errors import InputError

MEDIA_TYPE = "application/problem+json"

_SEE_DOCS = "/docs describes the API."
_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
# Declaring 4XX keeps FastAPI from describing a validation error in its own format. The schema of
# `Problem` is in the document because a job holds one.
PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request is at fault.", "content": _CONTENT},
    "5XX": {"description": "The server is at fault, or its disk is full.", "content": _CONTENT},
}


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    # Starlette logs an error, and drops the connection, only if it reaches the last of these.
    expected = (InputError, RequestValidationError, HTTPException, WorkerFaultError)
    for kind in (*expected, OSError, sqlite3.Error):
        app.add_exception_handler(kind, _handle_expected)
    app.add_exception_handler(Exception, _handle)


async def _handle_expected(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError | sqlite3.Error) and not is_disk_full(error):
        raise error
    return await _handle(request, error)


async def _handle(request: Request, error: Exception) -> Response:
    problem = problem_of(_explain(request, error))
    if request.url.path.removeprefix(request.scope.get("root_path", "")).startswith("/api/"):
        response = problem_response(problem)
    else:
        response = error_page(request, problem.status, problem.title, problem.detail)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _explain(request: Request, error: Exception) -> BaseException:
    """The framework's errors, with a place and a cure like ours."""
    if isinstance(error, RequestValidationError):
        return _invalid(error.errors()[0])
    if not isinstance(error, HTTPException):
        return error
    # FastAPI wraps whatever is raised while it reads a body.
    if (cause := error.__cause__) and (isinstance(cause, InputError) or is_disk_full(cause)):
        return cause
    # Starlette's parser has no error class for this.
    if error.detail.startswith("Too many files"):
        cure = "Put the files in one zip, and send that."
        return RefusedError(400, "The upload", f"it has more than {MOST_FILES:,} files", cure)
    problems = {
        404: "there is nothing at this address",
        405: "this address does not take this method",
    }
    problem = problems.get(error.status_code) or _clause(error.detail)
    place = f"{request.method} {request.url.path}"
    return RefusedError(error.status_code, place, problem, _SEE_DOCS)


def _invalid(fault: Mapping[str, Any]) -> InputError:
    source, *path = fault["loc"]
    if fault["type"] == "json_invalid":
        problem = f"it is not JSON ({_clause(fault['ctx']['error'])}, at character {path[0]})"
        return InputError("The request body", problem, 'Send an object such as {"count": 1}.')
    if not path:
        cure = "Send one with Content-Type: application/json, or send no body."
        return InputError("The request body", "it is not a JSON object", cure)
    place = f"{'Field' if source == 'body' else 'Parameter'} {_spelled(path)!r}"
    if fault["type"] == "missing":
        return InputError(place, "it is missing", f"Add it; {_SEE_DOCS}")
    if "UploadFile" in fault["msg"]:
        return InputError(
            place, "it is text, not a file", "Send a file, as curl -F NAME=@PATH does."
        )
    return InputError(place, _clause(fault["msg"]), f"Correct it; {_SEE_DOCS}")


def _spelled(path: Sequence[str | int]) -> str:
    """Like `items[2].kind`. Pydantic also lists the member of a union that it tried."""
    steps = takewhile(lambda step: step not in ("int", "str") and "-" not in str(step), path[1:])
    return f"{path[0]}" + "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps)


def _clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:].rstrip(".")
