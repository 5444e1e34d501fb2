"""Breakpoints resolved against a program, for an eager run."""

from collections import defaultdict
from collections.abc import Sequence

from runtime.eager.driver import Driver
from runtime.eager.kernel_task import KernelTask
from runtime.errors import InputError, listing, suggest
from runtime.graph.blocks import Jump, Program
from runtime.run.breakpoints import ON_VALUES, WATCHES, meets, require_fitting_fields
from runtime.run.state import Breakpoint
from runtime.run.tensors import require_tensor


class EagerStops:
    """A task is a launch, by its number or its node's name. Passes are counted for each node."""

    def __init__(self, program: Program, points: Sequence[Breakpoint]) -> None:
        for point in points:
            _require_target(program, point)
        self.points = list(points)
        self._watched = {
            point.target: _names_of(program, str(point.target))
            for point in points
            if point.kind in WATCHES and point.target is not None
        }

    def hits(self, driver: Driver) -> list[int]:
        """The indices of the breakpoints that hold at the driver's position."""
        return [
            index
            for index, point in enumerate(self.points)
            if point.enabled
            and not driver.failure
            and (self._is_after if point.kind in WATCHES else _is_before)(point, driver)
        ]

    def _is_after(self, point: Breakpoint, driver: Driver) -> bool:
        task = driver.last
        if task is None or point.on_pass not in (None, driver.passes[id(task.node)]):
            return False
        watched = self._watched.get(point.target) if point.target is not None else None
        written = [
            address
            for name, address in zip(task.results, filter(None, task.targets), strict=False)
            if watched is None or name in watched
        ]
        if not written or point.kind not in ON_VALUES:
            return bool(written)
        return driver.wait() and any(meets(point, a.value) for a in written if a.value is not None)


def _is_before(point: Breakpoint, driver: Driver) -> bool:
    if driver.upcoming is None or driver.is_blocked:
        return False
    task: KernelTask = driver.upcoming.task
    if isinstance(point.target, int):
        return point.target == driver.position
    return (
        task.is_node
        and point.target == (task.node.name if point.kind == "task" else task.node.op)
        and point.on_pass in (None, driver.passes[id(task.node)] + 1)
    )


def _names_of(program: Program, name: str) -> set[str]:
    """With the values that jumps hand on to it, since those take no launch."""
    arguments = defaultdict(list)
    for block in program.blocks.values():
        if isinstance(end := block.end, Jump):
            for param, arg in zip(program.blocks[end.target].params, end.args, strict=True):
                arguments[param].append(arg)
    names = [name]
    for known in names:
        names += arguments.pop(known, ())
    return set(names)


def _require_target(program: Program, point: Breakpoint) -> None:
    require_fitting_fields(point)
    kind, target = point.kind, point.target
    place = f"{kind.capitalize()} {target!r}"
    if kind in WATCHES:
        if target is not None:
            require_tensor(str(target), program.types)
    elif kind not in ("task", "op"):
        cure = "Stop at a task, an op or a tensor, or start a run with mode=sink."
        raise InputError(place, f"an eager run has no {kind}s", cure)
    elif kind == "task" and isinstance(target, int):
        if point.on_pass not in (None, 1):
            raise InputError(place, "a launch happens once", "Give its node's name as the target.")
    else:
        names = dict.fromkeys(n.name if kind == "task" else n.op for n in program.nodes())
        if target not in names:
            cure = suggest(str(target), names, f"It has {listing(names)}.")
            raise InputError(place, f"the graph launches no such {kind}", cure)
