"""ONNX's definitions of its operators."""

from functools import cache, lru_cache

from onnx import defs

from runtime.errors import OperandError, suggest

_LARGEST_OPSET = 2**31 - 1


@cache
def _first_opsets() -> dict[str, int]:
    first: dict[str, int] = {}
    for schema in defs.get_all_schemas_with_history():
        name = f"{schema.domain}.{schema.name}" if schema.domain else schema.name
        first[name] = min(schema.since_version, first.get(name, _LARGEST_OPSET))
    return first


def schema_names() -> list[str]:
    return list(_first_opsets())


def first_opset(op: str) -> int | None:
    return _first_opsets().get(op)


@lru_cache(maxsize=64)
def newest_opset(domain: str) -> int | None:
    """None for a domain that ONNX does not define."""
    known = defs.C.schema_version_map().get(domain)
    return known[1] if known else None


@lru_cache(maxsize=1024)
def find_schema(op: str, opset: int) -> defs.OpSchema | None:
    domain, _, name = op.rpartition(".")
    if 0 < opset <= _LARGEST_OPSET and defs.has(name, opset, domain):
        return defs.get_schema(name, opset, domain)
    return None


def schema_of(op: str, opset: int) -> defs.OpSchema:
    schema = find_schema(op, opset)
    if schema is not None:
        return schema
    if since := first_opset(op):
        raise OperandError(f"opset {opset} has no {op}", f"Use opset {since} or later.")
    cure = suggest(op, schema_names(), "Use an operator that ONNX defines.")
    raise OperandError(f"{op!r} is not a known operator", cure)
