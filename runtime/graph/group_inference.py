"""Infers the members of a group that MindIR and `.om` files name and do not list."""

import hashlib
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from runtime.errors import listing
from runtime.graph.groups import MAX_RANKS, WORLD, CommGroup

# MindSpore's parallel planner writes `SIZE-HASH`, and its `new_group` `LIBRARY_SIZE_SHA1`.
_HASHED = re.compile(r"(\d{1,5})-(\d{10,20})|[a-z]+_(\d{1,5})_([0-9a-f]{40})")
_RANK_LIST = re.compile(r"(\D*)(\d{1,5}(?:[-_,]\d{1,5})+)")
HCCL_WORLD = "hccl_world_group"
_WORLDS = (WORLD, HCCL_WORLD, "mccl_world_group", "nccl_world_group")


def stated_groups(uses: Iterable[Mapping[str, Any]]) -> tuple[dict[str, CommGroup], dict[str, int]]:
    """One file's `groups` and `unlisted_groups`, from the attributes of its operators."""
    groups: dict[str, CommGroup] = {}
    sizes: dict[str, int] = {}
    for attrs in uses:
        name, size, ranks = (
            str(attrs.get("group")),
            attrs.get("rank_size"),
            attrs.get("group_rank_ids"),
        )
        if ranks and isinstance(ranks, list | tuple) and all(map(_is_rank, ranks)):
            groups[name] = CommGroup(tuple(ranks))
        sizes[name] = sizes.get(name) or (size if size and _is_rank(size) else 0)
    for name in _WORLDS:
        if size := sizes.pop(name, 0):
            groups.setdefault(name, CommGroup(tuple(range(size))))
    return groups, {name: size for name, size in sizes.items() if name not in groups}


def _is_rank(given: Any) -> bool:
    return isinstance(given, int) and 0 <= given < MAX_RANKS


def infer_members(
    group: str, users: Sequence[int], size: int, least: int, world: int
) -> tuple[tuple[int, ...], str]:
    """Its ranks, or none if the files do not decide them. If they are a guess, its basis too.

    `users` are the ranks whose files use it, in order. `size` is 0 if no file states it, and
    `least` is the size that its peers and roots call for.
    """
    if hashed := _HASHED.fullmatch(group):
        size = size or int(hashed[1] or hashed[3])
        for ranks in _candidates(users, size, world):
            if (hashed[2] or hashed[4]) in _digests(ranks):
                return tuple(ranks), ""
    if spelled := _ranks_in_name(group, users, size):
        members, basis = spelled, "its name says"
    elif len(users) == size or (not size and len(users) >= max(least, 2)):
        members, basis = tuple(users), "their files use it"
    elif (size or least) == world:
        members, basis = tuple(range(world)), "its size is the job's"
    else:
        return (), ""
    return members, f"{group!r} as {listing(members)}, since {basis}"


def _ranks_in_name(group: str, users: Sequence[int], size: int) -> tuple[int, ...]:
    """As in `0-2`. After a word, the numbers may mean something else, so the size must agree."""
    if not (match := _RANK_LIST.fullmatch(group)):
        return ()
    ranks = sorted(set(map(int, re.findall(r"\d+", match[2]))))
    is_sure = len(ranks) == size if size else not match[1] or len(users) == 1
    return tuple(ranks) if is_sure and len(ranks) > 1 and set(users) <= set(ranks) else ()


def _candidates(users: Sequence[int], size: int, world: int) -> Iterator[Sequence[int]]:
    """The users, and then each row of a device mesh that has them all."""
    yield users
    for stride in range(1, world):
        for start in range(users[0], -1, -stride)[:size]:
            row = range(start, world, stride)[:size]
            if len(row) == size and all(rank in row for rank in users):
                yield row


def _digests(ranks: Sequence[int]) -> tuple[str, str]:
    dashed, underscored = (mark.join(map(str, ranks)).encode() for mark in "-_")
    return str(_std_hash(dashed)), hashlib.sha1(underscored, usedforsecurity=False).hexdigest()


def _std_hash(text: bytes) -> int:
    """`std::hash<std::string>` of libstdc++: MurmurHash64A, with that library's seed."""
    factor, modulus = 0xC6A4A7935BD1E995, 2**64
    whole = len(text) // 8 * 8
    state = 0xC70F6907 ^ len(text) * factor % modulus
    for (word,) in struct.iter_unpack("<Q", text[:whole]):
        mixed = word * factor % modulus
        state = (state ^ (mixed ^ mixed >> 47) * factor) * factor % modulus
    if text[whole:]:
        state = (state ^ int.from_bytes(text[whole:], "little")) * factor % modulus
    state = (state ^ state >> 47) * factor % modulus
    return state ^ state >> 47
