"""Protobuf message classes from a table, so that no generated code has to be kept."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

EXPORT_AGAIN = "Download or export the model again."
_Field = descriptor_pb2.FieldDescriptorProto


def message_class(root: str, messages: Mapping[str, str]) -> Any:
    """Each message is a list like "1 name bytes; 2 node Node*", where * means repeated.

    Fields that are not listed are skipped when a file is read.
    """
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto", syntax="proto2")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in map(str.split, fields.split(";")):
            label = _Field.LABEL_REPEATED if kind.endswith("*") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if (kind := kind.rstrip("*")) in messages:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(root))


def text_of(raw: str | bytes) -> str:
    """Protobuf hands over a string that is not UTF-8 as bytes."""
    return raw if isinstance(raw, str) else raw.decode(errors="backslashreplace")
