"""The JSON Schemas of the two JSON formats."""

from typing import Any

import msgspec

from runtime.readers.json_files.documents import GraphDocument, SinkDocument

_DOCUMENTS = {"graph": GraphDocument, "sink": SinkDocument}


def json_schema(name: str) -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **msgspec.json.schema(_DOCUMENTS[name])}
