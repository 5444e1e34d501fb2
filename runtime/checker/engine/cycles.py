"""Finds a run's endless loop long before the step limit would."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf

from runtime.checker.engine.context import CheckContext
from runtime.checker.engine.trip_count import trip_count
from runtime.device.history import History
from runtime.device.model import RuntimeModel
from runtime.device.scheduler import TaskFailedError
from runtime.device.snapshots import digest
from runtime.limits import max_history_steps
from runtime.run.run import Run

# A test loads the sink again, so the first waits until the run has cost about as much.
_FIRST_TEST, _FIRST_TEST_PASSES, _TEST_SPACING = 1024, 16, 8
_LONGEST_TEST = 16_384
_PROGRESS_STEPS = 64
# The trip count is tried for cycles of up to this many rounds.
_MOST_COUNTED_ROUNDS = 4
# What a run may still spend on a loop that will outlast the limit, where a task may yet fail.
_LAST_EFFORT = 300_000


@dataclass(frozen=True, slots=True)
class Cycle:
    """Steps that some schedule repeats, soon after the position `start`."""

    start: int
    tasks: list[int]
    # If not, they are only known to repeat up to the step limit.
    is_endless: bool


class Runner:
    """Moves a run forwards, with a test for a cycle at ever longer intervals."""

    def __init__(self, context: CheckContext, run: Run, first_test: int = 0) -> None:
        self._context, self._run = context, run
        self._test_at = max(_FIRST_TEST + _FIRST_TEST_PASSES * len(run.sink.tasks), first_test)

    def run_to_end(self, limit: int) -> Cycle | None:
        """It also stops at a switch on an unknown value that has no pick."""
        run, limit = self._run, min(limit, max_history_steps())
        while self._goes_on_after(min(self._test_at, limit)) and run.position >= _FIRST_TEST:
            self._test_at *= _TEST_SPACING
            if cycle := _find_cycle(self._context, run):
                effort = int(self._context.task_efforts[cycle.tasks].sum())
                passes = 2 if cycle.is_endless else max(2, _LAST_EFFORT // effort)
                end = min(run.position + passes * len(cycle.tasks), limit)
                return cycle if self._goes_on_after(end) else None
            if run.position >= limit:
                break
        return None

    def _goes_on_after(self, position: int) -> bool:
        run = self._run
        run.resume(max_steps=position - run.position, progress=self._context.progress)
        return run.status == "paused" and not run.pending_branch


def _find_cycle(context: CheckContext, run: Run) -> Cycle | None:
    """Tries the run's own order on a copy of its device, and then keeps the streams in step."""
    model, snapshot = RuntimeModel(context.sink), run.model.snapshot()
    model.begin(context.inputs)
    # It takes single steps, and each of those looks at every stream.
    most = run.position // (4 + context.table.lane_count // 4)
    most = min(most, max(_LONGEST_TEST, 4 * len(context.sink.tasks)))
    recent = Counter(run.history.tasks[run.position - most : run.position])
    # An outer loop's tasks are the rarest, and a round has to span its inner loops.
    rarest = {context.sink.lanes[task]: task for task, _ in recent.most_common()}
    cycle = None
    for is_in_step in (False, True)[: 1 + (context.table.lane_count > 1)]:
        model.restore(snapshot)
        with suppress(TaskFailedError):
            cycle = cycle or _Trial(context, model, run.position, most, is_in_step).cycle(rarest)
    model.unload()
    return cycle


class _Trial:
    """Goes in rounds, each of which brings all streams back to the tasks where it began."""

    def __init__(
        self, context: CheckContext, model: RuntimeModel, start: int, most: int, is_in_step: bool
    ) -> None:
        self._context, self._model, self._device = context, model, model.state
        self._start, self._most, self._is_in_step = start, most, is_in_step
        self._log = History()

    def cycle(self, rarest: dict[int, int]) -> Cycle | None:
        """Brent's method: each state is compared with that after the last power of two rounds."""
        self._go_to(rarest)
        since, control, state = len(self._log), *self._fingerprints()
        for number, _ in enumerate(self._rounds(), 1):
            if any(kind.depends_on_time(ever=False) for kind in self._device.channels.values()):
                return None
            tasks, now = self._log.tasks[since:], self._fingerprints()
            if now[1] == state:
                return Cycle(self._start, tasks.tolist(), is_endless=True)
            is_counted = now[0] == control and number <= _MOST_COUNTED_ROUNDS
            if is_counted and (cycle := self._counted(tasks)):
                return cycle
            if not number & (number - 1):
                since, (control, state) = len(self._log), now
        return None

    def _fingerprints(self) -> tuple[bytes, bytes]:
        """Of the streams and channels alone, and with the values that switches depend on."""
        control = digest(self._model.state_keys(["control"]))
        return control, self._context.control_slice.fingerprint(self._model)

    def _counted(self, tasks: Sequence[int]) -> Cycle | None:
        """The cycle, if its counters will keep it going up to the step limit."""
        context, snapshot = self._context, self._model.snapshot()
        left = min(context.max_steps, max_history_steps()) - self._start
        passes = trip_count(context, self._model, tasks, most := left // len(tasks) + 1)
        self._model.restore(snapshot)
        return Cycle(self._start, list(tasks), passes == inf) if passes >= most else None

    def _go_to(self, tasks: dict[int, int]) -> None:
        """Brings at least one stream to its task, or in step as many as can get there."""
        cursors = self._device.cursors
        while len(self._log) < self._most // 2:
            ready = self._device.ready_lanes()
            away = [lane for lane in ready if cursors[lane] != tasks.get(lane, cursors[lane])]
            if not away or (len(away) < len(ready) and not self._is_in_step):
                return
            self._step(away)

    def _rounds(self) -> Iterator[None]:
        """A stream that could move but has not yet might still end the repetition."""
        homes, could_move, moved = self._places(), set[int](), set[int]()
        while len(self._log) < self._most and (ready := self._device.ready_lanes()):
            could_move.update(ready)
            places = self._places()
            if places == homes and could_move == moved:
                yield
                could_move, moved = set(ready), set()
            away = [lane for lane in ready if lane not in moved or places[lane] != homes[lane]]
            moved.add(self._step(away or ready))

    def _places(self) -> list[int]:
        return [max(cursor, -1) for cursor in self._device.cursors]

    def _step(self, lanes: list[int]) -> int:
        """Moves one of `lanes` if in step, and else the one that seed 0 moves. Gives that lane."""
        if self._context.progress and not len(self._log) % _PROGRESS_STEPS:
            self._context.progress(self._start)
        lane = min(lanes, key=self._device.clocks.__getitem__) if self._is_in_step else None
        self._model.advance(1, self._log, lane=lane)
        return self._context.sink.lanes[self._log.tasks[-1]]
