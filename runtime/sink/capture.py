"""What a sink that was recorded from a PyTorch program knows of that program."""

from typing import Literal, TypeAlias

from msgspec import Struct

from runtime.graph.groups import Rank
from runtime.sink.info import Id, TaskInfo

# `internal`: a library's own, which the program cannot name.
StreamRole: TypeAlias = Literal["host", "default", "user", "internal"]


class CapturedStream(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    role: StreamRole
    # A Python expression for it; for an internal one, words.
    name: str = ""
    # For a branch of a graph: that graph.
    graph: Id | None = None
    # Each `file:line` at which the program can name it, and with what expression.
    aliases: tuple[tuple[str, str], ...] = ()

    def label(self, stream: int) -> str:
        if self.role == "user":
            words = f"stream {self.name!r}" if self.name else f"stream {stream}"
        elif self.role == "internal":
            words = self.name or f"stream {stream}"
        else:
            words = "the host" if self.role == "host" else "the default stream"
        return words if self.graph is None else f"{words} in graph {self.graph}"


class SourceLine(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    text: str = ""
    # The `file:line` before which new code would run each time that this line does, if any.
    statement: str = ""


class Capture(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Each rank's tasks are listed in the order in which its host issued them."""

    module: str = "torch.cuda"
    streams: dict[Id, CapturedStream]
    # By `file:line`.
    lines: dict[str, SourceLine] = {}
    # Why it is not the whole of the program's work.
    gaps: tuple[str, ...] = ()
    # The ranks that were stopped, and would have gone on.
    cut_ranks: tuple[Rank, ...] = ()

    def stream_label(self, stream: int) -> str:
        return self.streams[stream].label(stream) if stream in self.streams else f"stream {stream}"


class SetStreamTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="set_stream"):
    """On the host: the stream that later work goes to."""

    node_type, type_number = "SetStream", 0
    wording = "make {current} current"

    current: Id
    # It leaves a `with` block.
    is_exit: bool = False


class GraphLaunchTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="graph_launch"):
    """On the host: the first task of a replay."""

    node_type, type_number = "GraphLaunch", 0
    wording = "replay graph {graph} on {current}"

    graph: Id
    current: Id


class FreeTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="free"):
    """Where a stream stood when a block was freed. Only blocks that others can use have one."""

    node_type, type_number = "Free", 0
    wording = "free {tensor}"

    tensor: str
    # It is on a stream of `record_stream`: the block is not reused until this is done.
    is_held: bool = False
