"""The bundled examples."""

import msgspec

from app.errors import NotFoundError
from app.resources import EXAMPLES
from runtime.errors import suggest


class Example(msgspec.Struct, frozen=True):
    """An entry of `index.json`. Paths are relative to the folder of examples."""

    name: str
    title: str
    description: str
    file: str
    inputs: str | None = None
    streams: int | None = None


def list_examples() -> list[Example]:
    return msgspec.json.decode((EXAMPLES / "index.json").read_bytes(), type=list[Example])


def find_example(name: str) -> Example:
    examples = {example.name: example for example in list_examples()}
    if name not in examples:
        cure = suggest(name, examples, "GET /api/v1/examples lists them.")
        raise NotFoundError("example", name, cure)
    return examples[name]
