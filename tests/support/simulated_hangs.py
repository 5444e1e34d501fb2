"""Runs a made-up job with one injected fault, and writes the dumps that its ranks would leave.

It shares nothing with the reader or the rule. Each rank has a host, which issues calls, and a
device, which runs them in order. With gloo the host waits for each call, and makes no transfers.
"""

import json
import pickle
from collections import Counter
from dataclasses import dataclass, field, replace

FAULTS = ["none", "sleep", "two_sleep", "device", "mismatch", "crossed", "network"]


@dataclass(frozen=True)
class Op:
    kind: str
    group: int = 0
    size: int = 8
    peer: int = -1


@dataclass
class Rank:
    program: list
    # Where its host stops for good, and the last call that its device gets to.
    host_stop: int = 10**9
    device_stop: int = 10**9
    # From here on it runs calls, but nothing learns that they are complete.
    blind_from: int = 10**9
    position: int = 0
    # Each with its key, by which it is matched.
    issued: list = field(default_factory=list)
    done: int = 0
    counts: Counter = field(default_factory=Counter)


class Job:
    def __init__(self, random, fault, library):
        self.random, self.library, self.broken = random, library, None
        width, stages = random.choice([(2, 2), (3, 2), (4, 2), (3, 3), (4, 1)])
        size = width * stages
        self.groups = [list(range(size))]
        self.groups += [list(range(stage * width, (stage + 1) * width)) for stage in range(stages)]
        self.groups += [list(range(column, size, width)) for column in range(width)]
        self.ranks = [Rank([]) for _ in range(size)]
        self.is_batched, self.is_paired = random.choice([(1, 0), (0, 1), (0, 0)])
        for step in range(12):
            self._add_step(width, stages, is_warm_up=step == 0)
        for rank in self.ranks:
            rank.program.append(Op("all_reduce"))
        self.culprits = self._inject(fault)

    def _add_step(self, width, stages, is_warm_up):
        random, rows, columns = (
            self.random,
            range(1, stages + 1),
            range(stages + 1, len(self.groups)),
        )
        choices = [[0], rows, rows, columns if stages > 1 else [0]]
        for groups in choices if is_warm_up else [random.choice(choices)]:
            kind = random.choice(["all_reduce", "all_reduce", "_all_gather_base", "broadcast"])
            for group in groups:
                for rank in self.groups[group]:
                    self.ranks[rank].program.append(Op("all_reduce" if is_warm_up else kind, group))
        if self.library != "gloo" and random.random() < 0.4:
            for rank in range(len(self.ranks) - width):
                group = columns[rank % width]
                self.ranks[rank].program.append(Op("send", group, peer=rank + width))
                self.ranks[rank + width].program.append(Op("recv", group, peer=rank))
        # Some hosts wait for their device where others do not, as one that logs the loss does.
        is_common = random.random() < 0.3
        for rank in self.ranks:
            rank.program += [Op("sync")] * (is_common or random.random() < 0.05)

    def _inject(self, fault):
        random = self.random
        culprits = random.sample(range(len(self.ranks)), 2 if fault == "two_sleep" else 1)
        for rank in (self.ranks[culprit] for culprit in culprits):
            calls = [at for at, op in enumerate(rank.program) if op.kind != "sync"]
            at = random.choice(calls[4:-1])
            if fault in ("sleep", "two_sleep"):
                rank.host_stop = at
            elif fault == "device":
                rank.device_stop = calls.index(at)
                rank.blind_from = rank.device_stop - random.randrange(4)
            elif fault == "mismatch":
                at = random.choice([at for at in calls if rank.program[at].peer < 0])
                rank.program[at] = replace(rank.program[at], size=9)
            elif fault == "crossed":
                self.groups.append(
                    pair := sorted([culprits[0], (culprits[0] + 1) % len(self.ranks)])
                )
                self.groups.append(pair)
                both = [
                    Op("all_reduce", len(self.groups) - 2),
                    Op("all_reduce", len(self.groups) - 1),
                ]
                self.ranks[pair[0]].program[4:4] = [*both, *both]
                self.ranks[pair[1]].program[4:4] = [*both, *both[::-1]]
                return set(pair)
            elif fault == "network":
                self.broken = rank.program[at].group, random.randrange(3, 6)
        return set() if fault in ("none", "network") else set(culprits)

    def advance(self):
        """One step of each host and device. False once nothing moves."""
        moved = [self._issue(number, rank) for number, rank in enumerate(self.ranks)]
        return any(moved + [self._complete(number, rank) for number, rank in enumerate(self.ranks)])

    def _issue(self, number, rank):
        if rank.position in (len(rank.program), rank.host_stop):
            return False
        op = rank.program[rank.position]
        if (op.kind == "sync" or self.library == "gloo") and rank.done < len(rank.issued):
            return False
        rank.position += 1
        if op.kind != "sync":
            route = (op.group, *sorted([number, op.peer])) if op.peer >= 0 else (op.group,)
            rank.counts[route] += 1
            rank.issued.append((op, (*route, rank.counts[route])))
        return True

    def _complete(self, number, rank):
        if rank.done == len(rank.issued):
            return False
        op, key = rank.issued[rank.done]
        members = [number, op.peer] if op.peer >= 0 else self.groups[op.group]
        # A broadcast passes down a chain, and a small send finishes into a buffer.
        if op.kind == "broadcast":
            members = members[: members.index(number) + 1]
        elif op.kind == "send" and op.group % 2:
            members = [number]
        if key == self.broken or not all(self._has_joined(m, key, op) for m in members):
            return False
        rank.done += 1
        return True

    def _has_joined(self, number, key, op):
        rank = self.ranks[number]
        reached = rank.issued[: min(rank.done + 1, rank.device_stop)]
        return any(own_key == key and own.size == op.size for own, own_key in reached)

    def dump(self, number, *, only_active=False, buffer=2000):
        rank, entries, status, sequence = self.ranks[number], [], {}, Counter()
        own_groups = [group for group, members in enumerate(self.groups) if number in members]
        is_gloo = self.library == "gloo"
        for position, (op, _) in enumerate(rank.issued):
            is_done = position < min(rank.done, 10**9 if is_gloo else rank.blind_from)
            sequence[op.group, op.peer >= 0] += 1
            pg_id, count = own_groups.index(op.group), sequence[op.group, op.peer >= 0]
            counters = status.setdefault(str(pg_id), {"last_completed_collective": -1})
            counters["last_enqueued_collective"] = count
            counters |= {"last_completed_collective": count} if is_done else {}
            names = [(self._name(number, op), is_done)]
            if op.peer >= 0 and self.is_batched:
                names = [(names[0][0], False), ("coalesced", is_done)]
            for name, has_state in names:
                entry = {
                    "record_id": len(entries),
                    "pg_id": pg_id,
                    "process_group": (str(op.group), "undefined" if op.group else "default_pg"),
                    "collective_seq_id": sequence[op.group, False],
                    "p2p_seq_id": sequence[op.group, True],
                    "op_id": sequence[op.group, False] + sequence[op.group, True],
                    "profiling_name": f"{self.library}:{name}",
                    "input_sizes": [[op.size]],
                    "input_dtypes": ["Float"],
                    "state": "completed" if has_state and not is_gloo else "scheduled",
                    "retired": has_state,
                }
                entries.append(entry)
        used = [own_groups[int(pg_id)] for pg_id in status] or [0]
        config = {str(group): {"ranks": str(self.groups[group])} for group in used}
        return {
            "pg_config": {"": {"ranks": "[]"}} if is_gloo else config,
            "pg_status": status,
            "entries": [
                e for e in entries[-buffer:] if not only_active or e["state"] != "completed"
            ],
        }

    def _name(self, number, op):
        if op.peer < 0:
            return op.kind
        members = sorted([number, op.peer]) if self.is_paired else self.groups[op.group]
        arrow = "->" if op.kind == "send" else "<-"
        return f"{op.kind} {members.index(number)}{arrow}{members.index(op.peer)}"


def hung_job(random, fault, library, mess):
    """The files by name, and the ranks at fault."""
    job = Job(random, fault, library)
    options = {"only_active": mess == "only_active", "buffer": 5 if mess == "wrapped" else 2000}
    odd = random.randrange(len(job.ranks))
    for _ in range(2):
        job.advance()
    early = job.dump(odd)
    while job.advance():
        pass
    dumps = [job.dump(rank, **options) for rank in range(len(job.ranks))]
    if mess == "early":
        dumps[odd] = early
    elif mess == "no_entries" and all(
        op.peer < 0 for op, _ in job.ranks[odd].issued[job.ranks[odd].done :]
    ):
        # With a transfer unfinished, the counters alone can equal those of a rank in no call.
        del dumps[odd]["entries"]
    writers = [lambda dump: pickle.dumps(dump, 2), pickle.dumps, lambda d: json.dumps(d).encode()]
    files = {f"trace_{rank}": random.choice(writers)(dump) for rank, dump in enumerate(dumps)}
    if mess == "cut":
        files[f"trace_{odd}"] = files[f"trace_{odd}"][: random.randrange(200)]
    elif mess == "no_file":
        del files[f"trace_{odd}"]
    return files, job.culprits
