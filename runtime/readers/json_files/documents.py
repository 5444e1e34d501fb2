"""The structure of graph JSON and sink JSON. Their JSON Schemas are generated from it."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct, field

from runtime.graph.groups import CommGroup, Rank
from runtime.graph.model import DEFAULT_OPSET
from runtime.ops.cost import DEFAULT_PROFILE, Duration, Profile
from runtime.sink.calls import CollectiveTaskInfo, RecvTaskInfo, SendTaskInfo
from runtime.sink.capture import Capture
from runtime.sink.info import Id, TaskInfo
from runtime.sink.recording import Recording
from runtime.sink.sink import NonTask, Omission, SinkLoop, StreamInfo

VERSION = 1
Size = Annotated[int, Meta(ge=0, le=2**62)]
Opset = Annotated[int, Meta(ge=1, le=1000)]
Shape = Annotated[list[Size | str | None], Meta(max_length=32)]
if TYPE_CHECKING:
    AnyTaskInfo: TypeAlias = TaskInfo
else:
    _LOCAL_TASKS = (kind for kind in TaskInfo.__subclasses__() if not kind.is_call)
    AnyTaskInfo = reduce(or_, _LOCAL_TASKS) | CollectiveTaskInfo | SendTaskInfo | RecvTaskInfo


class Entry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class ViewEntry(Entry, frozen=True, kw_only=True):
    """A nop node that gives `alias_of` a shape which is known only at run time."""

    op: Literal["Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"]
    opset: Opset | None = None
    inputs: tuple[str, ...] = ()
    attrs: dict[str, Any] = {}


class TensorEntry(Entry, frozen=True, kw_only=True):
    """A name or null in `shape` is a dimension that is not fixed; a null shape has unknown rank."""

    dtype: str
    shape: Shape | None
    value: Any = None
    # The key of its value in the document's `constants` file.
    stored: str | None = None
    offset: Size | None = None
    alias_of: str | None = None
    view: ViewEntry | None = None
    sequence: bool = False
    unknown: bool = False
    address: Size | None = None
    strides: tuple[Size, ...] | None = None
    graph: Id | None = None
    variable: str = ""
    named_at: str = ""


class QueueEntry(Entry, frozen=True, kw_only=True):
    """A ring of `size` entries, each with one tensor of every shape."""

    size: Annotated[int, Meta(ge=1, le=2**20)]
    dtype: str
    shapes: Annotated[list[Annotated[list[Size], Meta(max_length=31)]], Meta(min_length=1)]
    drain: bool = False
    host_interval_us: Duration = 0.0


class NodeEntry(Entry, frozen=True, kw_only=True):
    """One operator, with ONNX's operator and attribute names."""

    op: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    name: str = ""
    attrs: dict[str, Any] = {}
    stream: Id | None = None
    dump: bool = False
    after: tuple[str, ...] = ()


class SubgraphEntry(Entry, frozen=True, kw_only=True):
    """A branch, a loop body or a function."""

    name: str = ""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...]
    nodes: list[NodeEntry]
    tensors: dict[str, TensorEntry] = {}


class Document(Entry, frozen=True, kw_only=True):
    # For editors, which check the file against it.
    schema: str = field(default="", name="$schema")
    version: Annotated[int, Meta(ge=1, le=VERSION)]
    name: str = ""
    opset: Opset = DEFAULT_OPSET
    # An .npz beside this file, which holds the values that are `stored`.
    constants: str | None = None
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    queues: dict[str, QueueEntry] = {}
    groups: dict[str, CommGroup] = {}
    tensors: dict[str, TensorEntry] = {}


class GraphDocument(Document, frozen=True, kw_only=True):
    """A graph for tasksink to compile."""

    format: Literal["tasksink.graph"]
    nodes: list[NodeEntry]
    functions: dict[str, SubgraphEntry] = {}


class SinkDocument(Document, frozen=True, kw_only=True):
    """A task list, which is taken exactly as written."""

    format: Literal["tasksink.sink"]
    graph_id: Id = 0
    profile: Profile = DEFAULT_PROFILE
    notices: tuple[str, ...] = ()
    default_dims: dict[str, Size] = {}
    facts: dict[str, str] = {}
    omits: tuple[Omission, ...] | None = None
    uncheckable: str = ""
    has_unread_arrays: bool = False
    # For a whole job: the ranks whose files it was made of.
    ranks: tuple[Rank, ...] = ()
    recording: Recording | None = None
    # The groups whose members are not known, each with its size or 0.
    unlisted_groups: dict[str, Rank] = {}
    streams: tuple[StreamInfo, ...] = ()
    non_tasks: tuple[NonTask, ...] = ()
    loop: SinkLoop | None = None
    capture: Capture | None = None
    tasks: list[AnyTaskInfo]
