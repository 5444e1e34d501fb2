"""Parameters that several routes share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, Field, model_validator

from app.settings import variable
from app.web.dependencies import CurrentService
from runtime.errors import InputError, listing, suggest
from runtime.run.capabilities import CAPABILITIES, Mode

# The largest integer that JSON carries exactly into JavaScript.
LARGEST = 2**53 - 1
DEFAULT_PAGE_SIZE = 200
LONGEST_TEXT = 4096
MOST_COLUMNS = 2000
# The server's token, and what clients add to get past a cache.
_ALWAYS_ALLOWED = ("token", "_")
DUMP_PATTERNS = "Names or ops of tasks, with commas between and `*` for any text; or `all`."

Id = Annotated[int, Field(ge=0, le=LARGEST)]
TaskIndex = Annotated[int, Path(ge=0, le=LARGEST, description="The task's index, from 0.")]
TensorName = Annotated[str, Query(description="The tensor's name.")]
Most = Annotated[
    int | None,
    Query(ge=0, le=LARGEST, description="Keep only this many labels and this many events."),
]
LastWritten = Annotated[
    bool, Query(description="Give the value as it was last written, even if since reused or freed.")
]


class Body(BaseModel, extra="forbid", frozen=True, strict=True):
    """The JSON of a request."""

    @model_validator(mode="before")
    @classmethod
    def _has_known_fields(cls, given: Any) -> Any:
        require_known_fields(given if isinstance(given, dict) else (), cls.model_fields)
        return given


def require_known_fields(given: Iterable[str], known: Collection[str], noun: str = "field") -> None:
    for name in given:
        if name not in known:
            cure = suggest(name, known, f"The {noun}s here are: {listing(known)}.")
            raise InputError(f"{noun.capitalize()} {name!r}", f"there is no such {noun}", cure)


async def only_known_parameters(request: Request) -> None:
    """FastAPI would ignore `step?count=-3`, and step forwards."""
    known, dependants = [], [request.scope["route"].dependant]
    for dependant in dependants:
        known += [parameter.alias for parameter in dependant.query_params]
        dependants += dependant.dependencies
    given = (name for name in request.query_params if name not in _ALWAYS_ALLOWED)
    require_known_fields(given, known, "query parameter")


def require_one_order(mode: Mode, seed: int) -> None:
    if seed != 0 and "choices" not in CAPABILITIES[mode]:
        problem = "an eager run has one stream, and so only one order"
        raise InputError("Field 'seed'", problem, "Leave it out, or use mode=sink.")


@dataclass(frozen=True, slots=True)
class Window:
    offset: int
    limit: int


async def get_window(
    service: CurrentService,
    offset: Annotated[int, Query(ge=0, le=LARGEST, description="How many items to skip.")] = 0,
    limit: Annotated[
        int | None,
        Query(
            ge=0, description="200 by default. At most 10,000, unless the server is set otherwise."
        ),
    ] = None,
) -> Window:
    largest = service.settings.max_page_size
    if limit is not None and limit > largest:
        raise InputError(
            "Parameter 'limit'",
            f"a page holds at most {largest:,} items",
            f"Ask for several pages with 'offset', or raise {variable('max_page_size')}.",
        )
    return Window(offset, DEFAULT_PAGE_SIZE if limit is None else limit)


Paging = Annotated[Window, Depends(get_window)]
