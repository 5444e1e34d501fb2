"""Tensor lifetimes in one region of a run: each from a write to the last use of that value."""

from collections import defaultdict

import numpy as np

from runtime.device.past import Past
from runtime.device.stream import POSTED
from runtime.graph.types import Array
from runtime.run.run import Run
from runtime.sink.info import TaskInfo
from runtime.sink.layout import Region, padded_size
from runtime.sink.sink import Sink


class Lifetimes:
    """Lifetime k holds tensor `owners[k]` from position `born[k]` to position `died[k]`.

    Step n leads from position n - 1 to n, so a task's inputs and outputs are live together.
    Lifetimes are in order of address, size and birth. An alias counts as its root.
    """

    def __init__(self, run: Run, steps: int, region: Region) -> None:
        sink, layout = run.sink, run.sink.layout
        self.names: list[str] = []
        self.aliases: defaultdict[str, list[str]] = defaultdict(list)
        for name, placement in layout.placements.items():
            if placement.region is region:
                root = layout.root[name]
                (self.names if root == name else self.aliases[root]).append(name)
        places = [layout.placements[name] for name in self.names]
        self.offsets = np.array([place.offset for place in places], np.int64)
        self.sizes = np.array([place.size for place in places], np.int64)

        owners, born, died = self._find(sink, run.past_until(steps))
        order = np.lexsort((born, self.sizes[owners], self.offsets[owners]))
        self.owners, self.born, self.died = owners[order], born[order], died[order]

        padded = np.array([padded_size(place.size) for place in places], np.int64)[self.owners]
        changes = np.zeros(steps + 1, np.int64)
        np.add.at(changes, self.born, padded)
        np.subtract.at(changes, self.died, padded)
        # By history entry: the padded bytes that are live during that step.
        self.live_bytes = changes.cumsum()[:-1]
        self.predecessors = self._predecessors()

    def _find(self, sink: Sink, past: Past) -> tuple[Array, Array, Array]:
        tasks = past.tasks
        numbers = {name: number for number, name in enumerate(self.names)}

        def among(names: list[str]) -> Array:
            roots = (sink.layout.root[name] for name in names)
            return np.array([numbers[root] for root in roots if root in numbers], np.intp)

        variables = [name for name in self.names if sink.tensors[name].value is not None]
        loaded, kept = among([*variables, *sink.inputs]), among([*variables, *sink.outputs])
        used, entries, replaces = _uses(sink, tasks, numbers)
        # A call holds its outputs from its post on, so its completion begins no lifetime.
        is_call = np.array([task.is_call for task in sink.tasks], bool)
        replaces &= ~is_call[tasks[entries]] | (past.outcomes[entries] == POSTED)
        # The load is a write before the first step, and the host reads after the last.
        owners = np.concatenate((loaded, used, kept))
        begins = np.concatenate((np.zeros_like(loaded), entries, np.full_like(kept, len(tasks))))
        ends = np.concatenate((np.zeros_like(loaded), entries + 1, np.full_like(kept, len(tasks))))
        is_birth = np.concatenate((np.ones(len(loaded), bool), replaces, np.zeros(len(kept), bool)))

        order = np.argsort(owners, kind="stable")
        owners = owners[order]
        firsts = np.flatnonzero(is_birth[order] | (np.diff(owners, prepend=-1) != 0))
        born, died = begins[order][firsts], np.maximum.reduceat(ends[order], firsts)
        return owners[firsts][died > born], born[died > born], died[died > born]

    def _predecessors(self) -> dict[int, int]:
        """For each tensor that takes over bytes: the tensor that last moved into them before."""
        by_birth = self.owners[np.argsort(self.born, kind="stable")]
        arrivals = by_birth[np.sort(np.unique(by_birth, return_index=True)[1])]
        starts, ends = self.offsets[arrivals], (self.offsets + self.sizes)[arrivals]
        edges = np.union1d(starts, ends)
        spans = zip(edges.searchsorted(starts), edges.searchsorted(ends), strict=True)
        occupants, found = np.full(len(edges), -1), {}
        for arrival, (low, high) in enumerate(spans):
            if (latest := occupants[low:high].max(initial=-1)) >= 0:
                found[int(arrivals[arrival])] = int(arrivals[latest])
            occupants[low:high] = arrival
        return found


def _uses(sink: Sink, tasks: Array, numbers: dict[str, int]) -> tuple[Array, Array, Array]:
    """For each use in order: the tensor, the entry, and whether it replaces the value."""
    by_task = [
        [(numbers[root], new) for root, new in _touched(sink, task).items() if root in numbers]
        for task in sink.tasks
    ]
    table = np.array([use for uses in by_task for use in uses], np.intp).reshape(-1, 2)
    counts = np.array([len(uses) for uses in by_task], np.intp)
    entries = np.repeat(np.arange(len(tasks)), counts[tasks])
    shifts = counts.cumsum()[tasks] - counts[tasks].cumsum()
    rows = np.arange(len(entries)) + shifts[entries]
    return table[rows, 0], entries, table[rows, 1].astype(bool)


def _touched(sink: Sink, task: TaskInfo) -> dict[str, bool]:
    """The roots that a task uses. True for one that it writes whole, and does not read."""
    root, places = sink.layout.root, sink.layout.placements
    touched = {
        root[name]: written.size == places[root[name]].size
        for name in task.writes + task.scratch
        if (written := sink.layout.written(task, name))
    }
    for name in task.reads + task.accumulates:
        touched.update((root[stored], False) for stored in sink.layout.backing(name))
    return touched
