"""The notice that a model's zip also holds arrays, which a stored sink keeps and a diff heeds."""

from collections.abc import Iterable, Sequence

from runtime.text import counted

_ONE, _SEVERAL = "in the zip is not read", "in the zip are not read"


def unread_arrays_notice(names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"{names[0]!r} {_ONE}. To use it, give it as the inputs."
    example = next((name for name in names if name.endswith(".npz")), names[0])
    return (
        f"{counted(len(names), 'file')} of arrays {_SEVERAL}, such as {example!r}: a run ignores "
        "them, and computes its own values. To use one, give it as the inputs."
    )


def mentions_unread_arrays(notices: Iterable[str]) -> bool:
    return any(_ONE in notice or _SEVERAL in notice for notice in notices)
