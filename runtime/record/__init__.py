"""Records what a PyTorch program does with its streams and memory.

It needs only PyTorch and the standard library. Its imports are relative, since it also runs under
another name, apart from tasksink.
"""

import os
from contextlib import AbstractContextManager

__all__ = ["capture"]


def capture(
    path: str | os.PathLike[str], *, simulate: bool = False, max_operators: int | None = None
) -> AbstractContextManager[None]:
    """Record a `with` block to `path`, which under torchrun is a folder with a file for each rank.

    With `simulate`, or with no GPU, a stand-in `torch.cuda` serves until the block ends. After
    `max_operators` the block goes on unrecorded.
    """
    from .session import recording

    return recording(path, simulate=simulate, max_operators=max_operators)
