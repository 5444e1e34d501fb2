"""What a run of a sink and an eager run have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Self, TypeAlias

from numpy.typing import ArrayLike

from runtime.debug.views import Failure, RunState, Status, TensorState
from runtime.device.queues import DeviceQueue
from runtime.errors import InputError, OperandError
from runtime.graph.types import Array, Value
from runtime.limits import max_history_steps, max_steps

Progress: TypeAlias = Callable[[int], object]

# How much of a run is studied step by step, where it may be endless and an answer is due soon.
MOST_STUDIED_STEPS = 200_000


class Execution(ABC):
    """A model at some step. A task that fails counts as a step, and is the last."""

    position: int
    failure: Failure | None
    output_names: tuple[str, ...]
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
        """Complete `count` tasks; a negative count goes back."""
        self.seek(self.position + count, progress=progress)

    def seek(self, step: int, *, progress: Progress | None = None) -> None:
        """Go to the state after `step` steps, or to the end if that comes first.

        `progress` gets the position now and then. If it raises, the run stays valid there.
        """
        self._move(max(0, min(step, self.furthest + max_steps(), max_history_steps())), progress)

    def resume(self, *, max_steps: int | None = None, progress: Progress | None = None) -> None:
        """Run to the end, or pause after `max_steps` more steps (TASKSINK_MAX_STEPS by default)."""
        self._move(min(self.position + step_limit(max_steps), max_history_steps()), progress)

    def outputs(self) -> dict[str, Array]:
        """The outputs in the graph's order, then what the host has drained from queues.

        The elements of a sequence `s` are listed as `s.0`, `s.1` and so on.
        """
        outputs: dict[str, Array] = {}
        for name in self.output_names:
            outputs |= named_arrays(name, self.value(name))
        return outputs | self.drained()

    def tensor(self, name: str) -> Array:
        """A copy of the tensor's bytes as they are now, whatever they hold."""
        if isinstance(value := self.value(name), tuple):
            cure = "Look at a tensor that is taken out of it."
            raise InputError(f"Tensor {name!r}", "it is a sequence", cure)
        return value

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
    def _move(self, target: int, progress: Progress | None) -> None: ...


def named_arrays(name: str, value: Value) -> dict[str, Array]:
    if isinstance(value, tuple):
        return {f"{name}.{position}": part for position, part in enumerate(value)}
    return {name: value}


def step_limit(given: int | None) -> int:
    return max_steps() if given is None else max(0, given)


def history_notice() -> str:
    return (
        f"The run has reached step {max_history_steps():,}, the furthest that one may go. "
        "It may loop for ever; if not, raise TASKSINK_MAX_HISTORY_STEPS."
    )


def reason_for(error: BaseException | None) -> str:
    return str(error) if isinstance(error, OperandError) else f"{type(error).__name__}: {error}"
