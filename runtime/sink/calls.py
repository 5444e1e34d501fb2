"""Communication tasks: collectives, send and receive. Each is a post and a completion."""

from typing import Annotated, ClassVar, Literal, TypeAlias

from msgspec import Meta

from runtime.graph.groups import WORLD, Rank
from runtime.ops.cost import Profile
from runtime.sink.channels import Channel
from runtime.sink.info import Channels, Id, Names, TaskInfo

CollectiveOp: TypeAlias = Literal[
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "broadcast",
    "reduce",
    "all_to_all",
    "barrier",
    "gather",
    "scatter",
]
Reduction: TypeAlias = Literal["sum", "max", "min", "prod"]
REDUCING_OPS = ("all_reduce", "reduce_scatter", "reduce")
ROOTED_OPS = ("broadcast", "reduce", "gather", "scatter")


class CallTaskInfo(TaskInfo, frozen=True, kw_only=True):
    """A call on a communicator."""

    # The number of Ascend's HCCL tasks in MindSpore.
    type_number = 11
    is_call = True
    wording = "{op_type}({reads}) in group {group} → {writes}"

    group: str = WORLD
    workspaces: Names = ()
    # In a capture: what its members must agree on, in place of their operands' types.
    count: Annotated[int, Meta(ge=0)] = 0
    dtype: str = ""

    @property
    def scratch(self) -> Names:
        return self.workspaces

    @property
    def operation(self) -> str:
        return self.type

    @property
    def may_finish_early(self) -> bool:
        """Whether a library may complete it on some rank before all its peers have posted."""
        return self.operation in ("send", "recv", *ROOTED_OPS)

    @property
    def waits_on(self) -> Channels:
        return (Channel("communicator", self.group),)

    @property
    def signals(self) -> Channels:
        return self.waits_on


class CollectiveTaskInfo(CallTaskInfo, frozen=True, kw_only=True, tag="collective"):
    op: CollectiveOp
    inputs: Names = ()
    outputs: Names = ()
    reduction: Reduction = "sum"
    # It counts within the group.
    root: Rank = 0

    @property
    def operation(self) -> str:
        return self.op

    @property
    def op_type(self) -> str:
        return self.op.title().replace("_", "")

    @property
    def reads(self) -> Names:
        return self.inputs

    @property
    def writes(self) -> Names:
        return self.outputs


class PeerTaskInfo(CallTaskInfo, frozen=True, kw_only=True):
    """One end of a transfer between two ranks."""

    is_sender: ClassVar[bool]

    # It counts within the group.
    peer: Rank
    tag: Id = 0


class SendTaskInfo(PeerTaskInfo, frozen=True, kw_only=True, tag="send"):
    node_type, is_sender = "Send", True
    wording = "send {reads} to peer {peer} in group {group}"

    inputs: Names

    @property
    def reads(self) -> Names:
        return self.inputs


class RecvTaskInfo(PeerTaskInfo, frozen=True, kw_only=True, tag="recv"):
    node_type, is_sender = "Receive", False
    wording = "receive from peer {peer} in group {group} → {writes}"

    outputs: Names

    @property
    def writes(self) -> Names:
        return self.outputs


def ring_us(profile: Profile, operation: str, members: int, nbytes: int) -> float:
    """A call's simulated time on a ring. `nbytes` is the size of the whole array."""
    hops, latency = members - 1, profile.link_latency_us
    transfer, addition = nbytes / profile.link_bytes_per_us, nbytes / profile.bytes_per_us
    share = hops / members
    one_round = hops * latency + share * transfer
    by_operation = {
        "all_reduce": 2 * one_round + share * addition,
        "reduce_scatter": one_round + share * addition,
        "broadcast": hops * (latency + transfer),
        "reduce": hops * (latency + transfer + addition),
        "barrier": 2 * one_round,
        "send": latency + transfer,
        "recv": latency + transfer,
    }
    return profile.launch_us + by_operation.get(operation, one_round)
