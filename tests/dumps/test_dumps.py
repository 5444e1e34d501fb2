import json

from runtime import TaskGenerator, plan_graph
from runtime.dumps.run_dumps import RUN_DUMPS
from runtime.dumps.sink_dumps import SINK_DUMPS
from tests.support.documents import (
    constant,
    graph_json,
    kernel,
    node,
    read,
    run_to_end,
    sample_sink,
    sink_json,
    task,
    tensor,
)


def small_sink():
    tensors = {
        "a": tensor([2, 3]),
        "b": tensor([3, 4]),
        "c": tensor([2, 4], offset=0),
        "w": tensor([256], "uint8", offset=512),
        "d": tensor([]),
        "i": constant(0, "int32"),
        "square": tensor([2, 2], alias_of="c"),
    }
    tasks = [
        kernel("MatMul", "a b", "c", workspaces=["w"], name="Default/MatMul-op1", dump=True),
        task("stream_active", target=3),
        kernel("Det", "square", "d", 3),
        task("clean", 3, tensors=["d"]),
        task("label_switch", 3, index="i", labels=[1, 0]),
        task("label_set", 3, label=0),
        task("label_set", 3, label=1),
        task("event_record", 3, event=4),
    ]
    non_tasks = [{"name": "Default/Split-op2", "before": 1}]
    return read(sink_json(tensors, *tasks, non_tasks=non_tasks, graph_id=7))


def text(kind, sink):
    return SINK_DUMPS[kind].render(sink).decode()


def test_task_info_has_the_originals_layout_with_real_type_numbers():
    assert SINK_DUMPS["task-info"].file_name(small_sink()) == "task_info_graph_7.ir"
    assert text("task-info", small_sink()).startswith(
        "op_name:Default/MatMul-op1\n"
        "task_index:0\ttask_num:1\ttask0_stream_id:0\ttask0_type:1\ttask0_dump_flag:1\n"
        "input address:0x1100000000(24)\t0x1100000200(48)\t\n"
        "output address:0x100000000(32)\t\n"
        "workspace address:0x100000200(256)\t\n"
        "\n"
        "op_name:Default/Split-op2-NonTask\n"
        "task_index:1\ttask_num:0\ttask0_stream_id:0\ttask0_type:0\ttask0_dump_flag:0\n"
        "\n"
        "op_name:Default/StreamActive-op1\n"
        "task_index:2\ttask_num:1\ttask0_stream_id:0\ttask0_type:14\ttask0_dump_flag:0\n"
        "\n"
        "op_name:Default/Det-op2\n"
        "task_index:3\ttask_num:1\ttask0_stream_id:3\ttask0_type:2\ttask0_dump_flag:0\n"
        "input address:0x100000000(16)\t\n"
        "output address:0x1100000400(4)\t\n"
        "\n"
        "op_name:Default/AtomicAddrClean-op3\n"
        "task_index:4\ttask_num:1\ttask0_stream_id:3\ttask0_type:1\ttask0_dump_flag:0\n"
        "input address:0x1100000400(4)\t\n"
        "\n"
    )


def test_the_execution_order_lists_every_node():
    assert text("exec-order", small_sink()).splitlines()[:4] == [
        "NodeExecutionOrder-FullNameWithScope",
        "Default/MatMul-op1",
        "Default/Split-op2",
        "Default/StreamActive-op1",
    ]
    log = text("exec-log", small_sink()).splitlines()
    assert log[0] == "Graph 7 execution order:"
    assert log[3] == (
        "Index[2], node name[Default/StreamActive-op1], logic id[4294967295], stream id[0], "
        "node info[kernel_graph_7:Default/StreamActive-op1{[0]: ValueNode<Primitive> StreamActive}]"
        ", active stream id[3]"
    )
    assert log[6].endswith("], label id[1, 0]")
    assert log[9].endswith("], event id[4]")


def test_a_name_cannot_forge_a_line_or_a_formula():
    sink = read(sink_json({}, task("end_graph", name="=1,2\nop_name:forged")))
    assert text("task-info", sink).count("\n") == 3
    assert text("exec-order", sink).splitlines()[1:] == ['"\'=1,2\\nop_name:forged"']


def test_the_task_generator_gives_one_record_for_each_node(tmp_path):
    nodes = [
        node("Neg", "x", "a", name="neg"),
        node("Split", "a", "p q", name="cut", num_outputs=2),
    ]
    graph = read(graph_json({"x": tensor()}, "x", "y", *nodes, node("Add", "p q", "y", name="add")))
    generator = TaskGenerator()
    sink = generator.gen_tasks(plan_graph(graph), graph_id=3)
    neg, cut, add, _ = generator.get_task_debug_info()
    assert [(r.op_name, r.task_num) for r in (neg, cut, add)] == [
        ("neg", 1),
        ("cut-NonTask", 0),
        ("add", 1),
    ]
    assert [(a.addr - neg.output_addrs[0].addr, a.size) for a in add.input_addrs] == [
        (0, 8),
        (8, 8),
    ]
    written = generator.dump_task_info(tmp_path)
    assert (written.name, written.read_bytes()) == (
        "task_info_graph_3.ir",
        text("task-info", sink).encode(),
    )


def test_the_trace_has_a_slice_for_each_step_and_an_arrow_for_each_event():
    events = json.loads(RUN_DUMPS["trace"].render(run_to_end(sample_sink("diamond"))))[
        "traceEvents"
    ]
    assert sum(event["ph"] == "X" for event in events) == 8
    assert [(e["ph"], e["tid"]) for e in events if e["ph"] in "sf"] == [
        ("s", 0),
        ("f", 1),
        ("s", 1),
        ("f", 0),
    ]
