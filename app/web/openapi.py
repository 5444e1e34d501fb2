"""Adds to the OpenAPI document what FastAPI cannot find: the token, and dataclasses' fields."""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from functools import cache
from itertools import pairwise
from typing import Any, get_args, get_type_hints

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute

_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "The server's token. On loopback none is needed, unless TASKSINK_TOKEN is set.",
}


def extend_openapi(app: FastAPI, routers: Iterable[APIRouter]) -> None:
    """The work is left until the document is first asked for, to keep start-up short."""
    generate = app.openapi
    routes = [route for router in routers for route in router.routes]
    answers = [route.response_model for route in routes if isinstance(route, APIRoute)]

    @cache
    def openapi() -> dict[str, Any]:
        document = generate()
        components = document["components"]
        for view in _dataclasses_in(answers):
            properties = components["schemas"][view.__name__]["properties"]
            for field, description in _attribute_docstrings(view):
                properties[field]["description"] = description
        # `Guard` checks the token before any route. The empty choice makes it optional.
        components["securitySchemes"] = {"token": _TOKEN}
        document["security"] = [{"token": []}, {}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _dataclasses_in(annotations: Iterable[Any]) -> set[type]:
    found: set[type] = set()
    pending = list(annotations)
    while pending:
        annotation = pending.pop()
        pending += get_args(annotation)
        if isinstance(annotation, type) and is_dataclass(annotation) and annotation not in found:
            found.add(annotation)
            pending += get_type_hints(annotation).values()
    return found


def _attribute_docstrings(view: type) -> Iterator[tuple[str, str]]:
    """Before Python 3.13, pydantic's `use_attribute_docstrings` misses plain dataclasses."""
    for base in filter(is_dataclass, reversed(view.__mro__)):
        for pair in pairwise(_classes_in(base.__module__)[base.__name__].body):
            match pair:
                case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                    yield field, " ".join(text.split())


@cache
def _classes_in(module: str) -> dict[str, ast.ClassDef]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
