"""The bundled examples."""

import msgspec

from app.dims import parse_names
from app.errors import NotFoundError
from app.resources import EXAMPLES
from app.storage.records import CompileOptions
from runtime.errors import suggest
from runtime.run.capabilities import Mode


class Example(msgspec.Struct, frozen=True):
    """An entry of `index.json`. Paths start at the folder of examples. A job is a folder."""

    name: str
    group: str
    title: str
    description: str
    file: str
    inputs: str | None = None
    streams: int | None = None
    dynamic: str = ""
    sink_size: int | None = None
    dump: str = ""
    mode: Mode = "sink"

    @property
    def options(self) -> CompileOptions:
        return CompileOptions(
            streams=self.streams,
            dynamic=parse_names(self.dynamic),
            sink_size=self.sink_size,
            dump=parse_names(self.dump),
        )


def list_examples() -> list[Example]:
    return msgspec.json.decode((EXAMPLES / "index.json").read_bytes(), type=list[Example])


def find_example(name: str) -> Example:
    examples = {example.name: example for example in list_examples()}
    if name not in examples:
        cure = suggest(name, examples, "GET /api/v1/examples lists them.")
        raise NotFoundError("example", name, cure)
    return examples[name]
