"""Changes to PyTorch's modules and classes that last as long as a recording."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any


class Patches(ExitStack):
    def set(self, owner: Any, **values: Any) -> None:
        for name, value in values.items():
            if name in vars(owner):
                self.callback(setattr, owner, name, vars(owner)[name])
            else:
                self.callback(delattr, owner, name)
            setattr(owner, name, value)

    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """`wrapper` gets the original, and then the call's arguments."""
        original = getattr(owner, name)

        @wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        self.set(owner, **{name: wrapped})
