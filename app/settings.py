"""What the server can be told. Each field is read from `TASKSINK_<FIELD>` in the environment."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Self

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, TypeAdapter, ValidationError

from runtime.errors import InputError


def variable(setting: str) -> str:
    return f"TASKSINK_{setting.upper()}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    data_dir: Path = field(default_factory=lambda: user_data_path("tasksink", appauthor=False))
    # If set, every request needs it, even over loopback.
    token: Annotated[str, Field(pattern=r"^[A-Za-z0-9._~-]+$")] | None = None
    max_upload_bytes: PositiveInt = 4 * 2**30
    # Any other body is held in the server's own memory.
    max_json_bytes: PositiveInt = 16 * 2**20
    # The dashboard asks for pages of up to the lower bound.
    max_page_size: Annotated[int, Field(ge=2000)] = 10_000
    max_workers: PositiveInt = 8
    # These two are for each worker.
    cached_sinks: PositiveInt = 4
    cached_runs: PositiveInt = 8
    idle_seconds: Annotated[PositiveFloat, Field(le=1e6)] = 900.0
    stall_seconds: Annotated[PositiveFloat, Field(le=1e6)] = 600.0

    @classmethod
    def from_environment(cls) -> Self:
        given = {f.name: text for f in fields(cls) if (text := os.environ.get(variable(f.name)))}
        try:
            return TypeAdapter(cls).validate_python(given)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                variable(str(first["loc"][0])),
                first["msg"][0].lower() + first["msg"][1:],
                "Correct this environment variable, or unset it.",
            ) from None
