"""Writes lines in the formats of CANN's and HCCL's logs, and a small .om for them to be about."""

from runtime.logs.parser import parse_text
from runtime.views.explanation import explain
from tests.support import om_files as om

CAST = "te_cast_" + "a1" * 32
ADD = "te_add_" + "b2" * 32


def model():
    """Tasks: 0 FusionStart, 1 widen, 2 Cmo, 3 Add_35, 4 Add_3, 5 narrow, 6 EndGraph."""
    built = om.OmBuilder().op("x", "Data", at=2048, task=None).bare(om.FUSION_START)
    built.op("widen", "Cast", "x", 0, widen_kernelname=f"{CAST}__kernel0").bare(om.CMO)
    built.op("Add_35", "Add", "widen", 512, task=None, _kernelname=f"{ADD}_1__kernel0")
    built.again(om.KERNEL, more=om.put(10, "-1_0_1_Add_35"))
    built.op("Add_3", "Add", "Add_35", 1024, task=None)
    built.again(om.KERNEL, more=om.put(17, f"{ADD}_16__kernel0"))
    built.op("narrow", "Cast", "Add_3", 1536, narrow_kernelname=f"{CAST}__kernel0")
    names = ["widen", "widen", "Add_35", "Add_35", "Add_3", "narrow", "out"]
    built.facts["task_index_op_name"] = names
    return built.op("out", "NetOutput", "narrow", task=None).bare(om.END_GRAPH).build()


def line(text, pid=100, level="ERROR", module="RUNTIME", time="10:30:00"):
    return (
        f"[{level}] {module}({pid},python):2025-03-01-{time}.404.618 [task.cc:1021]{pid} {text}\n"
    )


def fault(names, **header):
    ids = "device_id=0, stream_id=23, report_stream_id=20, task_id=24, flip_num=0"
    return "".join(
        line(text, **header)
        for text in (
            "Task exception! device_id=0, stream_id=20, task_id=1, type=13, retCode=0x91.",
            f"Aicore kernel execute failed, {ids}, fault kernel_name={names}, program id=22.",
            "model execute task failed, model stream_id=20, model task_id=1, first_task_id=65535",
            "Stream Synchronize failed, stream_id=20, retCode=0x91.",
            "rtModelExecute:ErrCode=507011, desc=[the model stream execute failed]",
        )
    )


def timeout(rank, *, size=4, group="world_0", op="AllReduce", count=256, index=21, **more):
    """`rank` counts within the group."""
    peer = more.pop("peer", (rank + 1) % size)
    parts = (
        f"base information is streamID:[2], taskID[21], tag[{op}_{group}], AlgType(0):[ring].",
        f"para information is notify id:[0x58], stage:[ffffffff], remote rank:[{peer}].",
        f"groupRank information is group:[{group}], rankSize[{size}], rankId[{rank}].",
        f"opData information is deviceId[0], index[{index}], count[{count}], dataType[float32].",
    )
    header = {"pid": 100 + rank, "module": "HCCL"} | more
    return "".join(line(f"Task run failed, {part}", **header) for part in parts)


def joins(rank, pid, size=4, group="world_0"):
    text = f"Entry-HcclCommInitRootInfoInner:ranks[{size}], rank[{rank}], identifier[{group}]"
    return line(text, pid, "INFO", "HCCL")


def entries(rank, counts):
    text = "Entry-HcclAllReduce: tag[AllReduce_world_0], sendBuf[0x{:x}], count[{}], localRank[{}]"
    calls = (text.format(rank + n, count, rank) for n, count in enumerate(counts))
    return "".join(line(call, 100 + rank, "INFO", "HCCL") for call in calls)


def explained(text, sink=None):
    return explain(parse_text(text), sink)
