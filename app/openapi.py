"""Adds to the OpenAPI document what FastAPI cannot find in the routes."""

from functools import cache
from typing import Any

from fastapi import FastAPI

_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "The server's token. On loopback none is needed, unless TASKSINK_TOKEN is set.",
}


def extend_openapi(app: FastAPI) -> None:
    """The work is left until the document is first asked for, to keep start-up short."""
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        document = generate()
        # `Guard` checks the token before any route. The empty choice makes it optional.
        document["components"]["securitySchemes"] = {"token": _TOKEN}
        document["security"] = [{"token": []}, {}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
