"""Checks random sinks with the manual's semaphores. Run it where the runtime has them."""

import json
from collections import Counter
from math import inf

from tests.support.agreement import assert_agrees
from tests.support.brute_force import Walk
from tests.support.random_sinks import synchronising

_TYPES = {"event_record": "sem_post", "event_wait": "sem_wait"}


class SemaphoreWalk(Walk):
    """A semaphore's count is kept among the events, under a key of its own."""

    def released_at(self, state, index):
        if (entry := self.tasks[index])["type"] == "sem_wait":
            return 0 if dict(state.events).get(f"s{entry['semaphore']}") else inf
        return super().released_at(state, index)

    def events_after(self, index, events, now):
        if "semaphore" in (entry := self.tasks[index]):
            key = f"s{entry['semaphore']}"
            return events | {key: events.get(key, 0) + (1 if entry["type"] == "sem_post" else -1)}
        return super().events_after(index, events, now)


def with_semaphores(seed):
    """Events 0 and 1 become one semaphore, and event 2 another."""
    document, inputs = synchronising(seed)
    for entry in document["tasks"]:
        if entry.get("event", 3) < 3:
            entry |= {"type": _TYPES[entry["type"]], "semaphore": entry.pop("event") // 2}
    return document, inputs


if __name__ == "__main__":
    reports = [assert_agrees(*with_semaphores(seed), SemaphoreWalk) for seed in range(200, 280)]
    causes = (finding.cause for report in reports for finding in report.findings if finding.cause)
    print(json.dumps(Counter([*causes, *(report.verdict for report in reports)])))
