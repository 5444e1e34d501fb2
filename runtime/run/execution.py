"""The interface that a run of a sink and an eager run share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, Self, TypeAlias

from numpy.typing import ArrayLike

from runtime.arguments import require_number, steps
from runtime.device.queues import DeviceQueue
from runtime.errors import InputError, OperandError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value
from runtime.limits import max_history_steps, max_steps
from runtime.run.capabilities import Mode
from runtime.run.inputs import Feed
from runtime.run.state import (
    Breakpoint,
    Choice,
    Content,
    Failure,
    Length,
    RunState,
    Status,
    TensorState,
)

Progress: TypeAlias = Callable[[int], object]

# The step limit for plan figures and comparisons, which must answer soon for an endless run.
MOST_STUDIED_STEPS = 200_000

FREED_CURE = "Go to a step between its writer and its last reader, or ask for it as last_written."


class StaleTensorWarning(UserWarning):
    """The bytes that were read are not the tensor's value."""


class Execution(ABC):
    """A model at some step. A task that fails counts as a step, and is the last.

    The defaults here suit a run that has no choices or history.
    """

    mode: ClassVar[Mode]
    position: int
    failure: Failure | None
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    has_unread_arrays: bool
    # What this execution was given, or has generated.
    inputs: Feed
    _load_notices: list[str]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def notices(self) -> list[str]:
        return self._load_notices + [history_notice()] * self.is_at_history_limit

    @property
    def is_at_history_limit(self) -> bool:
        """It has not ended, and may go no further."""
        return self.position >= max_history_steps() and self.status == "paused"

    def step(self, count: int = 1, *, progress: Progress | None = None) -> None:
        """Take `count` steps; a negative count goes back. A call takes two, any other task one."""
        self.seek(self.position + steps("count", count), progress=progress)

    def seek(self, step: int, *, progress: Progress | None = None) -> None:
        """Go to the state after `step` steps, or to the end if that comes first.

        `progress` gets the position now and then. If it raises, the run stays valid there.
        """
        step = steps("step", step)
        self._move(max(0, min(step, self.furthest + max_steps(), max_history_steps())), progress)

    def resume(self, *, max_steps: int | None = None, progress: Progress | None = None) -> None:
        """Run to the end, or pause after `max_steps` more steps (TASKSINK_MAX_STEPS by default)."""
        self._move(min(self.position + step_limit(max_steps), max_history_steps()), progress)

    @property
    def choices(self) -> list[Choice]:
        return []

    def run_to_stop(
        self,
        *,
        backwards: bool = False,
        task: int | None = None,
        max_steps: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Continue to the nearest breakpoint or, if `task` is given, until that task is next."""
        steps = -step_limit(max_steps) if backwards else step_limit(max_steps)
        self._move_to_stop(max(0, self.position + steps), task, progress)

    def length(self, seconds: float | None = None, progress: Progress | None = None) -> Length:
        """The steps of the whole run, as far as a look-ahead of about `seconds` finds them."""
        return Length(self.furthest, complete=self.status != "paused")

    def outputs(self) -> dict[str, Array]:
        """The outputs in the graph's order, then what the host has drained from queues.

        The elements of a sequence `s` are listed as `s.0`, `s.1` and so on.
        """
        outputs: dict[str, Array] = {}
        for name in self.output_names:
            outputs |= named_arrays(name, self.value(name))
        return outputs | self.drained()

    def tensor(self, name: str) -> Array:
        """A copy of the tensor's bytes as they are now. It warns if they are not its value."""
        array = require_array(name, self.value(name))
        _warn_if_stale(name, *self.content(name))
        return array

    def last_written(self, name: str, *, progress: Progress | None = None) -> Array:
        """The tensor's value as it was last written, even if it has since been reused or freed.

        That may take a replay, which reports to `progress`. The run stays where it is.
        """
        state, value = self.recover(name, progress)
        array = require_recovered(state, value)
        _warn_if_stale(name, state.content, state.unwritten_bytes)
        return array

    def output_states(self) -> list[TensorState]:
        return [self.tensor_state(name) for name in (*self.output_names, *self.drained())]

    def drained(self) -> dict[str, Array]:
        return {name: array for q in self.queues.values() for name, array in q.drained().items()}

    @abstractmethod
    def restart(self, inputs: Mapping[str, ArrayLike] | None = None) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @property
    @abstractmethod
    def status(self) -> Status: ...

    @property
    @abstractmethod
    def furthest(self) -> int:
        """The latest step that it has been at."""

    @property
    @abstractmethod
    def queues(self) -> Mapping[str, DeviceQueue]: ...

    @abstractmethod
    def state(self, most: int | None = None) -> RunState: ...

    @property
    @abstractmethod
    def last_task(self) -> int | None: ...

    @abstractmethod
    def task_name(self, index: int) -> str: ...

    @abstractmethod
    def last_writes(self) -> tuple[str, ...]:
        """The tensors that hold the results of the last step."""

    @abstractmethod
    def value(self, name: str) -> Value:
        """A copy of a tensor, or the elements of a sequence."""

    @abstractmethod
    def tensor_state(self, name: str) -> TensorState: ...

    @abstractmethod
    def content(self, name: str) -> tuple[Content, int]:
        """The `content` and `unwritten_bytes` of a readable tensor, without its statistics."""

    @abstractmethod
    def recover(
        self, name: str, progress: Progress | None = None
    ) -> tuple[TensorState, Value | None]:
        """The tensor's state and value as last written. Only a valid one has a value."""

    @property
    @abstractmethod
    def breakpoints(self) -> list[Breakpoint]: ...

    @abstractmethod
    def set_breakpoints(self, points: list[Breakpoint]) -> None:
        """Replace the breakpoints. Only `run_to_stop` heeds them."""

    @abstractmethod
    def _move_to_stop(self, limit: int, task: int | None, progress: Progress | None) -> None: ...

    @abstractmethod
    def _move(self, target: int, progress: Progress | None) -> None: ...


def require_array(name: str, value: Value) -> Array:
    if isinstance(value, TensorSequence):
        cure = "Look at a tensor that is taken out of it."
        raise InputError(f"Tensor {name!r}", "it is a sequence", cure)
    return value


def require_recovered(state: TensorState, value: Value | None) -> Array:
    if state.content == "unknown":
        raise unknown_value(state.name)
    if value is None:
        cure = "Go to a step after its writer."
        raise InputError(f"Tensor {state.name!r}", "nothing has written it yet", cure)
    return require_array(state.name, value)


def unknown_value(name: str) -> InputError:
    problem = "it has no value, since the kernels that would make one do not run here"
    return InputError(f"Tensor {name!r}", problem, "Only its address and size can be shown.")


def _warn_if_stale(name: str, content: Content, unwritten_bytes: int) -> None:
    if content == "overwritten":
        problem = f"is overwritten: another tensor has its bytes. Use last_written({name!r})"
    elif content == "unwritten":
        problem = "is unwritten at this step, so its bytes are junk"
    elif unwritten_bytes:
        problem = f"is partly unwritten, so {unwritten_bytes:,} of its bytes are junk"
    else:
        return
    warnings.warn(f"Tensor {name!r} {problem}.", StaleTensorWarning, stacklevel=3)


def named_arrays(name: str, value: Value) -> dict[str, Array]:
    if isinstance(value, TensorSequence):
        return {f"{name}.{position}": part.copy() for position, part in enumerate(value)}
    return {name: value}


def step_limit(given: int | None) -> int:
    if given is None:
        return max_steps()
    require_number("max_steps", given)
    return max(0, given)


def history_notice() -> str:
    return (
        f"The run has reached step {max_history_steps():,}, the furthest that one may go. "
        "It may loop for ever; if not, raise TASKSINK_MAX_HISTORY_STEPS."
    )


def reason_for(error: BaseException | None) -> str:
    return str(error) if isinstance(error, OperandError) else f"{type(error).__name__}: {error}"
