"""The lines of a capture, in the order in which the host made its calls.

Ids are the recorder's own. Frames, streams, blocks and groups are declared before they are used.
Where a `stream` may be null, that is the host.
"""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from runtime.graph.groups import Rank
from runtime.sink.calls import CollectiveOp

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**62)]
Dims: TypeAlias = Annotated[tuple[Count, ...], Meta(max_length=64)]


class Header(Struct):
    format: Literal["tasksink.capture"]
    version: int


class Operand(Struct, frozen=True, array_like=True):
    """A strided view of a block."""

    block: Count
    # In bytes, from the start of the block.
    offset: Count
    # PyTorch's name for it, without `torch.`.
    dtype: str
    itemsize: Literal[1, 2, 4, 8, 16]
    shape: Dims
    # In elements.
    strides: Dims


class Record(Struct, frozen=True, kw_only=True, tag_field="type", gc=False):
    # The innermost frame of the user's own code.
    frame: Count | None = None


class Start(Record, frozen=True, tag="start"):
    script: str = ""
    torch: str = ""
    # The name of the real device, or nothing for the stand-in.
    device: str = ""
    # What the script calls for its streams.
    module: str = "torch.cuda"
    # These two are given once the script is known to be one rank of a job. The line may repeat.
    rank: Rank | None = None
    ranks: Rank | None = None


class Frame(Record, frozen=True, tag="frame"):
    """A line of the user's code. Its own `frame` is its caller."""

    id: Count
    file: str
    line: Count
    text: str = ""
    # The line before which new code would run each time that this one does, or 0 if there is none.
    statement: Count = 0


class Stream(Record, frozen=True, tag="stream"):
    """The line may repeat, to give a name that was learnt later."""

    id: Count
    # `internal`: one of a library, which the script cannot name.
    role: Literal["default", "user", "internal"] = "user"
    # A Python expression for it; for an internal one, words.
    name: str = ""


class Alias(Record, frozen=True, tag="alias"):
    """A Python expression for a stream in its frame. If none is given, names hold everywhere."""

    stream: Count
    name: str


class Block(Record, frozen=True, tag="block"):
    """One allocation. A later one may get the same address, but never the same id."""

    id: Count
    address: Count
    size: Count
    # The stream that was current. Pinned memory is the host's.
    stream: Count | None
    # The graph whose capture took it from a private pool.
    graph: Count | None = None


class Name(Record, frozen=True, tag="name"):
    """A Python expression for a tensor in a block, in its frame."""

    block: Count
    name: str


class Free(Record, frozen=True, tag="free"):
    """The script let go of a block, whether or not `record_stream` holds it back."""

    block: Count


class RecordStream(Record, frozen=True, tag="record_stream"):
    block: Count
    stream: Count


class Operator(Record, frozen=True, tag="op"):
    """An operand that is updated in place is among both its reads and its writes."""

    name: str
    stream: Count | None
    reads: tuple[Operand, ...] = ()
    writes: tuple[Operand, ...] = ()


class EventRecord(Record, frozen=True, tag="record"):
    event: Count
    stream: Count


class EventWait(Record, frozen=True, tag="wait"):
    """It is for the event's latest record. On the host it is a `synchronize` or a true `query`."""

    event: Count
    stream: Count | None


class Synchronize(Record, frozen=True, tag="synchronize"):
    """The host waits for all that it has issued on these streams."""

    streams: tuple[Count, ...]


class SetStream(Record, frozen=True, tag="set_stream"):
    """The script changes its current stream, which at first is the first default one."""

    stream: Count
    # It leaves a `with` block.
    is_exit: bool = False


class CaptureBegin(Record, frozen=True, tag="capture_begin"):
    """Until its end, work on `stream`, and on streams that wait for that work, joins the graph."""

    graph: Count
    stream: Count


class CaptureEnd(Record, frozen=True, tag="capture_end"):
    graph: Count


class Replay(Record, frozen=True, tag="replay"):
    graph: Count
    stream: Count


class Group(Record, frozen=True, tag="group"):
    """A process group. Its name is the same on every rank."""

    name: str
    ranks: Annotated[tuple[Rank, ...], Meta(min_length=1)]


class Call(Record, frozen=True, tag="call"):
    """A collective or a transfer. The waits that PyTorch puts around it are lines of their own."""

    op: CollectiveOp | Literal["send", "recv"]
    group: str
    stream: Count
    reads: tuple[Operand, ...] = ()
    writes: tuple[Operand, ...] = ()
    # What its members must agree on. The count is 0 where theirs may differ.
    count: Count = 0
    dtype: str = ""
    reduction: str = "sum"
    # These count within the group.
    root: Rank = 0
    peer: Rank = 0


class Unseen(Record, frozen=True, tag="unseen"):
    """Work whose operands or order the recorder could not see. It stands in the way of a proof."""

    # A noun phrase, such as "the Triton kernel add_kernel".
    text: str


class Notice(Record, frozen=True, tag="notice"):
    text: str


class End(Record, frozen=True, tag="end"):
    """A capture that lacks it is that of a script that was killed."""

    # `error`: the script raised, or left with another status than 0. `stopped`: it would go on.
    status: Literal["finished", "error", "stopped"]
    message: str = ""


AnyRecord: TypeAlias = (
    Start
    | Frame
    | Stream
    | Alias
    | Block
    | Name
    | Free
    | RecordStream
    | Operator
    | EventRecord
    | EventWait
    | Synchronize
    | SetStream
    | CaptureBegin
    | CaptureEnd
    | Replay
    | Group
    | Call
    | Unseen
    | Notice
    | End
)
