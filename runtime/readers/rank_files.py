"""Tells which file belongs to which rank of a job."""

import posixpath
import re
from collections.abc import Collection, Sequence

from runtime.errors import InputError, listing
from runtime.graph.groups import MAX_RANKS
from runtime.readers.bundle import File

_NUMBER = re.compile("[0-9]+")
_CURE = "Give one file, or one for each rank of one job, named like rank_0.json or rank_0/trace."


def with_namesakes(found: Sequence[File], files: Sequence[File]) -> list[File]:
    """`found`, and the files named like them: a rank whose file is damaged must not go missing."""
    patterns = {_NUMBER.sub("0", file.name) for file in found}
    return [file for file in files if _NUMBER.sub("0", file.name) in patterns]


def files_by_rank(files: Sequence[File]) -> dict[int, File]:
    """The rank is the last number in a file's name, or else in its folder's."""
    names = {posixpath.basename(file.name) for file in files}
    # The 50 of rank_0/resnet50.om and rank_1/resnet50.om is no rank.
    by_folder = len(names) == 1 < len(files) and "rank" not in min(names).lower()
    found: dict[int, File] = {}
    for file in files:
        numbers = _NUMBER.findall(posixpath.dirname(file.name) if by_folder else file.name)
        if not numbers and len(files) > 1:
            problem = f"they would be the ranks of a job, but no number tells that of {file.name!r}"
            raise InputError(f"Files {listing(file.name for file in files)}", problem, _CURE)
        rank = int(numbers[-1][-99:]) if numbers else 0
        if rank >= MAX_RANKS:
            problem = f"its last number makes it rank {rank}, and ranks end at {MAX_RANKS - 1:,}"
            raise InputError(file.place, problem, _CURE)
        if (other := found.setdefault(rank, file)) is not file:
            problem = f"the last number in their names makes each of them rank {rank}"
            raise InputError(f"Files {other.name!r} and {file.name!r}", problem, _CURE)
    return dict(sorted(found.items()))


def gap_notices(ranks: Collection[int]) -> list[str]:
    missing = [rank for rank in range(max(ranks)) if rank not in ranks]
    noun = "ranks" if len(missing) > 1 else "rank"
    return [f"The job has no file for {noun} {listing(missing)}."] if missing else []


def job_name(files: Collection[File]) -> str:
    """The folder that holds them all, if there is one."""
    folders = posixpath.commonprefix([file.name.split("/")[:-1] for file in files])
    return folders[-1] if folders else ""
