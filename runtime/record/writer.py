"""Writes the lines of a capture as they come, each with its frame in the user's code."""

import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

from .sources import as_typed, line_text, statement, user_frames

_encode = json.JSONEncoder(separators=(",", ":")).encode
# These can wait for the next line of another type: alone they order and touch nothing.
_UNHURRIED = {"frame", "stream", "alias", "block", "name", "free"}


class Writer:
    def __init__(self, path: Path, max_operators: int | None, on_stop: Callable[[], None]) -> None:
        # Reentrant, since a free can come at any moment.
        self.lock = threading.RLock()
        self.is_open = True
        self.operators = 0
        self.max_operators = max_operators
        self.limit_message = f"The limit of {max_operators} operators was reached."
        # Autograd's threads have no frame of the `backward()` call that they serve.
        self.backward_frame: int | None = None
        self._on_stop = on_stop
        self._folder = Path.cwd()
        self._file = path.open("wb")
        self._lines = [json.dumps({"format": "tasksink.capture", "version": 1})]
        self._instructions: dict[tuple[int | None, int, int], tuple[int, CodeType]] = {}
        self._frames: dict[tuple[int | None, str, int, int], int] = {}
        self._said: set[str] = set()
        os.register_at_fork(after_in_child=self._abandon)

    def frame(self) -> int | None:
        return stack[0][0] if (stack := self.stack()) else self._root()

    def stack(self) -> list[tuple[int, FrameType]]:
        """The user's frames with their ids. The innermost is first."""
        caller, stack = self._root(), []
        for frame in reversed(user_frames()):
            code = frame.f_code
            key = caller, id(code), frame.f_lasti
            if key not in self._instructions:
                place = caller, code.co_filename, frame.f_lineno or 0, statement(frame)
                # The code is kept so that its id stays its own.
                self._instructions[key] = self._declare(place, line_text(frame)), code
            caller = self._instructions[key][0]
            stack.append((caller, frame))
        return stack[::-1]

    def _root(self) -> int | None:
        return self.backward_frame if threading.current_thread().name.startswith("Dummy") else None

    def _declare(self, place: tuple[int | None, str, int, int], text: str) -> int:
        caller, file, line, start = place
        with self.lock:
            if place not in self._frames:
                number = self._frames.setdefault(place, len(self._frames))
                fields = {"file": as_typed(file, self._folder), "line": line, "text": text}
                self.write("frame", frame=caller, id=number, statement=start, **fields)
            return self._frames[place]

    def write(self, kind: str, **fields: Any) -> None:
        with self.lock:
            if not self.is_open:
                return
            if kind in ("op", "call", "replay"):
                if self.max_operators is not None and self.operators >= self.max_operators:
                    self.stop(self.limit_message)
                    return
                self.operators += 1
            if "frame" not in fields:
                fields["frame"] = self.frame()
            self._lines.append(_encode({"type": kind, **fields}))
            if kind not in _UNHURRIED:
                lines, self._lines = self._lines, []
                self._file.write("\n".join([*lines, ""]).encode())
                self._file.flush()

    def notice(self, text: str) -> None:
        self._say_once("notice", text)

    def unseen(self, text: str) -> None:
        self._say_once("unseen", text)

    def _say_once(self, kind: str, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.write(kind, text=text)

    def start(self, **fields: Any) -> None:
        self.write("start", frame=None, torch=str(torch.__version__), **fields)

    def stop(self, message: str) -> None:
        if self.is_open:
            self.end("stopped", message)
            self._on_stop()

    def end(self, status: str, message: str) -> None:
        with self.lock:
            if self.is_open:
                self.write("end", status=status, message=message)
                self.is_open = False
                self._file.close()

    def _abandon(self) -> None:
        """A forked process, such as a DataLoader's worker, writes nothing."""
        self.lock = threading.RLock()
        self.is_open = False
