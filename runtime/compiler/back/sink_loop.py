"""The sink loop: runs the graph N times in one launch, prefetching each batch of data.

A stream is activated only by a task that happens after that stream's last task, and each counter is
written by one stream. So, unlike MindSpore's loop, this one is correct under any timing.
"""

from collections import Counter
from itertools import count

from msgspec.structs import replace

from runtime.compiler.back.events import Ordering
from runtime.compiler.back.kernel_graph import MAIN_STREAM, KernelGraph, KernelNode, runtime_node
from runtime.graph.op_traits import QUEUE_OPS
from runtime.sink.sink import SinkLoop


def take_fetches(graph: KernelGraph) -> list[KernelNode]:
    """Take out each GetNext that surely runs once an iteration, and has its queue to itself."""
    uses = Counter(node.attrs["queue"] for node in graph.nodes() if node.op in QUEUE_OPS)
    entry = next(iter(graph.blocks.values()))
    fetches = [n for n in entry.nodes if n.op == "GetNext" and uses[n.attrs["queue"]] == 1]
    taken = set(fetches)
    entry.nodes = [node for node in entry.nodes if node not in taken]
    graph.persistent.update(name for node in fetches for name in node.outputs)
    return fetches


def insert_sink_loop(
    graph: KernelGraph, ordering: Ordering, fetches: list[KernelNode], size: int
) -> None:
    limit, one = graph.constant(size), graph.constant(1)
    new_streams = (stream for stream in count() if stream not in ordering.lanes)

    def new_counter(name: str) -> str:
        return graph.new_tensor(name, graph.tensors[one].type, persistent=True)

    def loop_test(stream: int, counter: str, body: int) -> KernelNode:
        graph.wait_active |= {stream, body}
        return runtime_node("StreamSwitch", stream, counter, limit, cond="<", target=body)

    def increment(stream: int, counter: str) -> KernelNode:
        return KernelNode(op="AssignAdd", stream=stream, inputs=(counter, one), outputs=(counter,))

    # Only `launch` starts with the model. It zeroes the counters, which MindSpore's host does.
    launch, switch = next(new_streams), next(new_streams)
    done = new_counter("cur_loop_count")
    zeroing = KernelNode(op="AtomicAddrClean", stream=launch, outputs=(done,))
    head = [zeroing, runtime_node("StreamActive", launch, target=switch)]
    prologue = []
    if fetches:
        fetch_switch, fetch = next(new_streams), next(new_streams)
        fetched, ready = new_counter("next_loop_count"), next(ordering.event_ids)
        zeroing.outputs += (fetched,)
        head += [
            runtime_node("StreamActive", launch, target=fetch_switch),
            loop_test(fetch_switch, fetched, fetch),
        ]
        prologue.append(runtime_node("StreamRecv", MAIN_STREAM, event=ready))
        for node in fetches:
            ahead = [
                graph.new_tensor(f"{n}/next", graph.tensors[n].type, persistent=True)
                for n in node.outputs
            ]
            head.append(replace(node, stream=fetch, outputs=tuple(ahead)))
            prologue += map(graph.copy, ahead, node.outputs, [node.name] * len(ahead))
        head += [increment(fetch, fetched), runtime_node("StreamSend", fetch, event=ready)]
        prologue.append(runtime_node("StreamActive", MAIN_STREAM, target=fetch_switch))
    head += [loop_test(switch, done, MAIN_STREAM), runtime_node("EndGraph", switch)]
    epilogue = [
        increment(MAIN_STREAM, done),
        runtime_node("StreamActive", MAIN_STREAM, target=switch),
    ]
    graph.execution_order = head + prologue + graph.execution_order + epilogue
    graph.loop = SinkLoop(size, done)
