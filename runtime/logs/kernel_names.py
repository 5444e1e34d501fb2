"""How CANN spells the names of operators and of their binaries in its errors."""

import re
from collections import defaultdict

# The ids of the process, the model and the graph, as in 4242-1_0_1_NAME and 77_1663_-1_0_NAME.
_IDS = re.compile(r"(?:\d+_){0,4}\d*-?\d+_\d+_(?:\d+_)*")
_OP_SUFFIX = re.compile(r"(?:_mix_ai[cv])?(?:_?_tvmbin)?$")
# MindSpore appends a unique id to a node's name. In other names, _1 makes another operator.
_UNIQUE_ID = re.compile(r"(-op\d+)_\d+$")
_BINARY = re.compile(r"^te_|^_?Z\d|__kernel\d|_static_bin|_[0-9a-f]{16,}")
_BINARY_SUFFIX = re.compile(r"(?:__?kernel\d+|_mix_ai[cv]|_static_bin|_tvmbin){1,3}$")
_TYPE = re.compile(r"(?:te_)?([A-Za-z]\w*?)(?:_[0-9a-f]{8,}.*)?")
_HASH_END = re.compile(r"_[0-9a-f]{8,}$")
_LONGEST_NAME = 2000


def readings(logged: str, *, has_unique_id: bool) -> list[str]:
    """The operators' names that `logged` may stand for, the longest first."""
    bare = _OP_SUFFIX.sub("", logged[:_LONGEST_NAME], count=1)
    if ids := _IDS.match(bare[:100]):
        # An operator's name may begin with a number too, so each cut is tried.
        cuts = re.finditer(r"(?=-)|_", bare[: ids.end()])
        return [logged, bare, *(bare[cut.end() :] for cut in cuts)]
    return [logged, bare, *([_UNIQUE_ID.sub(r"\1", bare)] if has_unique_id else [])]


def is_binary(logged: str) -> bool:
    return bool(_BINARY.search(logged)) and not _IDS.match(logged[:100])


def op_type_in(logged: str) -> str:
    """In lower case: te_add_<hash> and Add_<hash>_high_performance are both "add"."""
    found = _TYPE.fullmatch(logged[:200])
    return found[1].replace("_", "").lower() if found else ""


class Binaries:
    """The tasks that run each binary."""

    def __init__(self) -> None:
        self._users: defaultdict[str, list[int]] = defaultdict(list)
        self._tasks: set[int] = set()

    def __bool__(self) -> bool:
        return bool(self._tasks)

    def add(self, binary: str, task: int) -> None:
        if binary:
            self._users[_stem(binary)].append(task)
            self._tasks.add(task)

    def has(self, task: int) -> bool:
        return task in self._tasks

    def users(self, logged: str) -> list[int]:
        """The log may go on after the file's name, with a second hash or a tiling key."""
        if not self._users:
            return []
        stem = _stem(logged)
        if stem in self._users or not is_binary(logged):
            return self._users.get(stem, [])
        for end in range(len(stem) - 1, 0, -1):
            start = stem[:end]
            if start in self._users and (stem[end] == "_" or _HASH_END.search(start)):
                return self._users[start]
        return []


def _stem(binary: str) -> str:
    return _BINARY_SUFFIX.sub("", binary[:_LONGEST_NAME], count=1)
