"""Issues tasks in the host's order, with the events that stand for that order."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from runtime.sink.capture import CapturedStream
from runtime.sink.info import EventRecordTaskInfo, EventWaitTaskInfo, TaskInfo

HOST = 0


class Host:
    """Each record gets an event of its own, which its waits keep."""

    def __init__(self) -> None:
        self.tasks: list[TaskInfo] = []
        self.streams = {HOST: CapturedStream("host")}
        # The `source`, `callers` and `replay` of the tasks that are issued next.
        self.origin: Mapping[str, Any] = {}
        self._lanes: dict[tuple[int, int | None], int] = {}
        self._events = 0
        # The streams that know all that the host has waited for or touched, and the event for it.
        self._informed = {HOST}
        self._launch: int | None = None
        # The streams with work that the host has not waited for.
        self._busy: set[int] = set()

    def lane(self, number: int, stream: CapturedStream, graph: int | None) -> int:
        """A stream has a lane of its own within each graph."""
        if (key := (number, graph)) not in self._lanes:
            self._lanes[key] = len(self.streams)
            self.streams[self._lanes[key]] = replace(stream, graph=graph)
        return self._lanes[key]

    def mark(self, kind: type[TaskInfo], **fields: Any) -> None:
        """A task of the host that no stream need wait for."""
        self.tasks.append(kind(stream=HOST, **fields, **self.origin))

    def issue(self, kind: type[TaskInfo], lane: int, **fields: Any) -> None:
        if lane == HOST:
            self._informed, self._launch = {HOST}, None
        elif lane not in self._informed:
            self._inform(lane)
        self._busy.add(lane)
        self.tasks.append(kind(stream=lane, **fields, **self.origin))

    def record(self, lane: int, name: str = "record") -> int:
        event = self._new_event()
        self.issue(EventRecordTaskInfo, lane, event=event, name=name)
        return event

    def wait(self, lane: int, event: int, name: str = "wait") -> None:
        self.issue(EventWaitTaskInfo, lane, event=event, keep=True, name=name)

    def synchronize(self, lanes: Iterable[int]) -> None:
        for lane in lanes:
            if lane in self._busy:
                self.wait(HOST, self.record(lane, "synchronize"), "synchronize")
                self._busy.remove(lane)

    def _inform(self, lane: int) -> None:
        """Work starts no earlier than the host issues it."""
        if self._launch is None and HOST in self._busy:
            self._launch = self._new_event()
            self.mark(EventRecordTaskInfo, event=self._launch, name="launch")
        self._informed.add(lane)
        if self._launch is not None:
            self.wait(lane, self._launch, "launch")

    def _new_event(self) -> int:
        self._events += 1
        return self._events - 1
