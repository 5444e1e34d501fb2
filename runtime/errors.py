"""The errors for bad input, and helpers for their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TypeAlias
from unicodedata import normalize

# The keys and indices that lead to a part of a JSON document.
JsonPath: TypeAlias = tuple[str | int, ...]


class InputError(Exception):
    """Something the user gave is wrong: where it is, what is wrong, and what to do about it.

    `path` leads to the place in sink JSON, where that is known.
    """

    def __init__(self, place: str, problem: str, cure: str, *, path: JsonPath = ()) -> None:
        super().__init__(place, problem, cure)
        self.place = place
        self.problem = problem
        self.cure = cure
        self.path = path

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}. {self.cure}"


class OperandError(Exception):
    """An input error without its place, which the caller adds: see `errors_at`."""

    def __init__(self, problem: str, cure: str) -> None:
        super().__init__(problem, cure)
        self.problem = problem
        self.cure = cure

    def __str__(self) -> str:
        return f"{self.problem}. {self.cure}"

    def at(self, place: str, *path: str | int) -> InputError:
        return InputError(place, self.problem, self.cure, path=path)


class OutOfRangeError(OperandError):
    """A kernel went past the end of a tensor."""


class UnsupportedFormError(OperandError):
    """A valid use of an operator, which our kernel does not compute."""


class NotInPoolError(OperandError):
    """A task read a pooled tensor that was never written, or is already freed."""


@contextmanager
def errors_at(place: str, *path: str | int) -> Iterator[None]:
    """Turns an `OperandError` into an `InputError` at `place`."""
    try:
        yield
    except OperandError as error:
        raise error.at(place, *path) from None


def suggest(name: str, known: Iterable[str], otherwise: str) -> str:
    """A cure that offers the known name nearest to `name`, if one is near."""
    by_folded_name = {candidate.casefold(): candidate for candidate in known}
    typed = normalize("NFKC", name).casefold()
    nearest = get_close_matches(typed, by_folded_name, n=1, cutoff=0.7)
    return f"Did you mean {by_folded_name[nearest[0]]!r}?" if nearest else otherwise


def listing(names: Iterable[object], most: int = 8) -> str:
    """`names` for a message, cut short if there are many."""
    shown = [repr(name) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more if shown else "none"
