"""Builds small .om files from the description of the format, with a protobuf writer of its own."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

import pytest

REAL = Path(__file__).parents[3] / "shared" / "samples" / "ascend"
needs_real_files = pytest.mark.skipif(
    not REAL.is_dir(),
    reason="Real .om files belong to others, and are not in ../shared/samples/ascend.",
)

KERNEL, RECORD, WAIT, FUSION_START, HCCL, STREAM_SWITCH, ACTIVE, LABEL_SET = 0, 1, 2, 3, 6, 7, 8, 9
END_GRAPH, SWITCH_N, LABEL_SWITCH, LABEL_GOTO, CMO = 19, 20, 23, 24, 31
NOTIFY_RECORD, NOTIFY_WAIT, FFTS_PLUS, VECTOR_KERNEL, VECTOR_ALL_KERNEL = 14, 15, 29, 39, 40
PREPROCESS_KERNEL, MEM_RECORD, MEM_WAIT = 43, 45, 46
# The task's field that holds the op's id, and the field within it.
_PAYLOADS = {RECORD: (26, 1), WAIT: (26, 1), HCCL: (25, 8), STREAM_SWITCH: (32, 1), ACTIVE: (33, 1)}
_PAYLOADS |= {SWITCH_N: (36, 1), LABEL_SET: (37, 1), LABEL_GOTO: (38, 1), LABEL_SWITCH: (39, 1)}
_PAYLOADS |= {MEM_RECORD: (26, 1), MEM_WAIT: (26, 1), VECTOR_ALL_KERNEL: (40, 0), 26: (40, 0)}
_PAYLOADS |= {28: (41, 1), FFTS_PLUS: (42, 1), 30: (43, 1), 33: (46, 4), 34: (47, 2), 35: (48, 1)}
_PAYLOADS |= {36: (49, 4), 37: (50, 2), 38: (51, 2), 41: (52, 1), 47: (53, 1)}


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def put(number, *values):
    def one(value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        value = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(value)) + value

    return b"".join(map(one, values))


def attrs(number, given):
    def value(item):
        many = isinstance(item, list)
        items = item if many else [item]
        encoded = put({str: 2, int: 3, bool: 5}[type(items[0])], *items)
        return put(1, encoded) if many else encoded

    return put(number, *(put(1, key) + put(2, value(item)) for key, item in given.items()))


def descriptor(elements):
    """Of float32, with the padded size that real files have."""
    return put(2, 1) + put(3, put(1, elements)) + put(10, (4 * elements + 31) // 32 * 32 + 32)


def payload(task, op_id, more=b""):
    outer, inner = _PAYLOADS.get(task, (20, 0))
    return put(outer, (put(inner, op_id) if inner else put(1, put(1, 2) + put(4, op_id))) + more)


@dataclass
class OmBuilder:
    compressed: bool = False
    ops: list = field(default_factory=list)
    tasks: list = field(default_factory=list)
    outputs: dict = field(default_factory=dict)
    streams: set = field(default_factory=set)
    attr_names: list = field(default_factory=list)
    facts: dict = field(default_factory=dict)
    # An op called "g/x" lies in the subgraph "g". `calls` gives each op's subgraphs.
    calls: dict = field(default_factory=dict)
    # By the op's name: its workspace's offset and size, and the attributes of its output.
    workspaces: dict = field(default_factory=dict)
    output_attrs: dict = field(default_factory=dict)

    def op(self, name, kind, reads="", at=None, *, size=8, stream=0, task=KERNEL, event=0, **given):
        """It writes `size` floats at offset `at`. With `task` None it has no task."""
        sources = [self.outputs[source] for source in reads.split()]
        op = put(1, name) + put(2, kind) + put(21, len(self.ops)) + put(22, stream)
        op += put(5, *(f"{source}:0" for source in reads.split())) + attrs(10, self._keys(given))
        op += put(28, *(offset for offset, _ in sources)) + put(
            33, *(descriptor(n) for _, n in sources)
        )
        if at is not None:
            op += put(29, at) + put(
                34, descriptor(size) + attrs(5, self._keys(self.output_attrs.get(name, {})))
            )
            self.outputs[name] = at, size
        if name in self.workspaces:
            op += put(30, self.workspaces[name][0]) + put(31, self.workspaces[name][1])
        if task is not None:
            self.bare(task, stream, put(11, event) + payload(task, len(self.ops)))
        graph = name.rpartition("/")[0]
        self.ops.append((graph, op + put(35, *self.calls.get(name, ()))))
        return self

    def bare(self, task, stream=0, payload=b""):
        self.tasks.append(put(2, task) + put(10, stream) + payload)
        self.streams.add(stream)
        return self

    def again(self, task, stream=0, more=b""):
        """One more task for the last op."""
        return self.bare(task, stream, payload(task, len(self.ops) - 1, more))

    def signal(self, task, number, stream=0):
        """A record or a wait with no op."""
        field = 12 if task in (NOTIFY_RECORD, NOTIFY_WAIT) else 11
        return self.bare(task, stream, put(field, number))

    def _keys(self, given):
        if not self.compressed:
            return given
        self.attr_names += [key for key in given if key not in self.attr_names]
        return {bytes([0, self.attr_names.index(key) + 1]): item for key, item in given.items()}

    def build(self, *, version=0x20000000, wide=False, flags=None, with_tasks=True):
        facts = {"stream_num": len(self.streams), "memory_size": 4096, "soc_version": "Ascend310"}
        facts |= {"attr_name_enum": self.attr_names} if self.attr_names else {}
        graphs = (
            put(1, graph) + put(6, *(op for home, op in self.ops if home == graph))
            for graph in sorted({home for home, _ in self.ops})
        )
        model = put(1, "tiny") + put(7, *graphs) + attrs(11, facts | self.facts)
        parts = [(6, b"skip me"), (2, put(10, *self.tasks)), (0, model)][0 if with_tasks else 2 :]
        table, offset = struct.pack("<I4x" if wide else "<I", len(parts)), 0
        for kind, content in parts:
            table += struct.pack("<I4xQQ" if wide else "<III", kind, offset, len(content))
            offset += len(content)
        body, header = table + b"".join(content for _, content in parts), bytearray(256)
        struct.pack_into("<4sII", header, 0, b"IMOD", 256, version)
        struct.pack_into("<Q" if wide else "<I", header, 184 if wide else 76, len(body))
        for position, value in (flags or {}).items():
            header[position] = value
        return bytes(header) + body


def two_streams():
    """Two producers fill adjacent halves of a concatenation that has no task."""
    model = OmBuilder().op("x", "Data", at=2048, task=None).bare(FUSION_START)
    model.op("left", "Relu", "x", 0).op("right", "Neg", "x", 32, stream=1)
    model.op("send", "Send", stream=1, task=RECORD, event=3).op("recv", "Recv", task=WAIT, event=3)
    model.op("both", "ConcatD", "left right", 0, size=16, task=None).bare(CMO)
    model.op("refresh", "CacheUpdate", "both", 0, size=16).op("y", "Exp", "refresh", 512)
    return model.op("out", "NetOutput", "y", task=None).bare(END_GRAPH)


def branches(second_offset):
    model = OmBuilder(compressed=True).op("pick", "Data", at=2048, size=1, task=None)
    model.op("switch", "StreamSwitchN", "pick", task=SWITCH_N, active_stream_list=[2, 1])
    model.op("steady", "Fill", at=512)
    return model.op("small", "Fill", at=0, stream=1).op("large", "Fill", at=second_offset, stream=2)
