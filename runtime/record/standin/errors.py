"""Messages for what the stand-in cannot do."""

import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from ..sources import as_typed, is_users, user_line

_CURE = "Record on a GPU, or leave that call out."
# How PyTorch says that its own build or kernels lack CUDA.
_LACKS_CUDA = re.compile(
    r"compiled with(out)? CUDA|linked with support for cuda|ATen_cuda|dummy base class"
    r"|'torch\._C' has no attribute|Cannot access accelerator|from the 'CPU' backend|CUDA_HOME"
    r"|NVIDIA driver|active drivers|nvidia-ml-py|libcudart|not implemented for '\w+'"
    r"|No backend type associated with device type cpu",
    re.IGNORECASE,
)


def refuse(call: str, cure: str = _CURE) -> NoReturn:
    raise NotImplementedError(
        f"{user_line()}: the stand-in device cannot run {call}. {cure}"
    ) from None


def refusing(call: str) -> Callable[..., NoReturn]:
    def refused(*args: Any, **kwargs: Any) -> NoReturn:
        refuse(call)

    return refused


def explanation(error: BaseException) -> str:
    """For an error of PyTorch's that a GPU would not have given. Otherwise it is empty."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    if not frames or not _LACKS_CUDA.search(str(error)):
        return ""
    place = f"{as_typed(frames[-1].filename, Path.cwd())}:{frames[-1].lineno}"
    return f"{place}: the stand-in device cannot run `{frames[-1].line}`. {_CURE}"
