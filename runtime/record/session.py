"""One recording: a device, the listeners on it, and the file that they write."""

import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

try:
    import torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "Recording needs PyTorch. Install it with: pip install torch", name="torch"
    ) from None

from .calls import Calls
from .device import Cuda, Device
from .hooks import Hooks
from .operators import Operators
from .patches import Patches
from .recorder import Recorder
from .sources import as_typed
from .writer import Writer


@contextmanager
def recording(
    path: str | os.PathLike[str], *, simulate: bool, max_operators: int | None
) -> Iterator[None]:
    modes = torch.utils._python_dispatch._get_current_dispatch_mode_stack()
    if any(hasattr(mode, "is_recorder") for mode in modes):
        warnings.warn(f"{path} is not written: this is being recorded already.", stacklevel=3)
        yield
        return
    session = Session(Path(path), simulate=simulate, max_operators=max_operators)
    try:
        yield
    except BaseException as error:
        session.explain(error)
        session.close(failure_of(error))
        raise
    session.close("")


def failure_of(error: BaseException) -> str:
    """What went wrong, or nothing if the program only left."""
    if isinstance(error, SystemExit) and not error.code:
        return ""
    return "".join(traceback.format_exception_only(type(error), error)).strip()


class Session:
    def __init__(
        self,
        path: Path,
        *,
        simulate: bool,
        max_operators: int | None,
        on_stop: Callable[[], None] = lambda: None,
        broker: Any = None,
    ) -> None:
        self._start: dict[str, Any] = {"script": as_typed(sys.argv[0], Path.cwd())}
        if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
            self._start.update(rank=int(os.environ["RANK"]), ranks=int(os.environ["WORLD_SIZE"]))
            path.mkdir(exist_ok=True)
            path /= f"rank_{self._start['rank']}.jsonl"
        self.writer = Writer(path, max_operators, on_stop)
        self._is_simulated = simulate or not torch.cuda.is_available()
        with Patches() as patches:
            self._listen(patches, self._device(patches, broker))
            self._patches = patches.pop_all()

    def _device(self, patches: Patches, broker: Any) -> Device:
        if not self._is_simulated:
            return Cuda()
        from .standin import StandIn

        return StandIn(patches, self.writer, broker)

    def _listen(self, patches: Patches, device: Device) -> None:
        self._start["device"] = device.name
        self.writer.start(**self._start)
        recorder = self._recorder = Recorder(self.writer, device)
        calls = Calls(recorder, self._start)
        calls.install(patches)
        Hooks(recorder, calls).install(patches)
        mode = Operators(recorder, calls)

        def run_thread(run: Callable[..., None], thread: threading.Thread) -> None:
            # PyTorch keeps its modes for each thread. They end with this one.
            leave = device.enter_thread()
            torch._C._push_on_torch_dispatch_stack(mode)
            try:
                run(thread)
            finally:
                torch._C._pop_torch_dispatch_stack(None)
                leave()

        patches.wrap(threading.Thread, "_bootstrap_inner", run_thread)
        patches.callback(device.enter_thread())
        patches.enter_context(mode)

    def explain(self, error: BaseException) -> None:
        """Say so where the fault is the stand-in's, and not the program's."""
        if self._is_simulated:
            from .standin.errors import explanation

            if text := explanation(error):
                self.writer.notice(text)
                print(text, file=sys.stderr)

    def close(self, failure: str) -> None:
        self._recorder.arrays.close()
        if not self.writer.operators and not failure:
            self.writer.notice("The program gave the device no work.")
        self.writer.end("error" if failure else "finished", failure)
        self._patches.close()
