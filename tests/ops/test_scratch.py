"""A kernel's own temporaries count against the device's memory, before they are made."""

import tracemalloc

import pytest

from runtime import compile_graph
from tests.support.modes import finished, in_both_modes
from tests.support.onnx_text import graph_of, parsed

LIMIT, LIMIT_BYTES = "TASKSINK_MAX_DEVICE_BYTES", 16 * 2**20
OPSETS = '"" : 29, "ai.onnx.preview.training" : 1'
# Inputs, constants and a node. Each has small operands, and would take several times the limit.
GREEDY = [
    ("float[262144] x", "", f"SequenceConstruct ({', '.join('x' * 200)})"),
    ("float[1,1000000] x", "", "Unique <axis = 0> (x)"),
    ("float[1,1,4096,1] x", "", "Attention <softmax_precision = 11> (x, x, x)"),
    ("float[1,8,1] x", "int64 n = {1500007}", "DFT <onesided = 1> (x, n)"),
    ("float[1,1,4] x", "", 'LpPool <kernel_shape = [30000000], auto_pad = "SAME_UPPER"> (x)'),
    (
        "float[1,1,4] x",
        "",
        "LpPool <kernel_shape=[2], dilations=[30000000], pads=[0,30000000]> (x)",
    ),
    (
        "float[1,1,1,4000] x",
        "int64[4] s = {1, 1, 4000, 1}",
        'Resize <mode = "linear", antialias = 1> (x, "", "", s)',
    ),
    (
        "float[1,1,4,4] x",
        "float[1,4] box = {0, 0, 900, 900}, int64[1] i = {0}",
        'RoiAlign <mode = "max"> (x, box, i)',
    ),
    ("float[1,4] x, float[1,1] s", "", "QuantizeLinear <block_size = 50000000> (x, s)"),
    ("float[500,2,3] x", "int64[4] s = {1, 1, 100, 100}", "AffineGrid (x, s)"),
    (
        "float[1,1,32000] q, float[1,1,500] x",
        "",
        'LinearAttention <q_num_heads=64, kv_num_heads=1, update_rule="linear"> (q, x, x)',
    ),
    ("float[500,200] x, float[2,200,200] w, int64[500,1] i", "", "GroupedMatMul (x, w, i)"),
    ("float[1,1,4] x, float[1,1,2] w", "", "CausalConvWithState <dilation = 1500000> (x, w)"),
    (
        "float r, int64 t, float[4000,1] x, float[1,4000] g",
        "",
        "ai.onnx.preview.training.Adagrad (r, t, x, g, g)",
    ),
]
SECOND_OUTPUTS = ("LinearAttention", "CausalConvWithState", "Adagrad")


@pytest.fixture(autouse=True)
def small_device(monkeypatch):
    monkeypatch.setenv(LIMIT, str(LIMIT_BYTES))


def model(inputs, constants, node, opsets=OPSETS):
    outputs = "y, z" if any(op in node for op in SECOND_OUTPUTS) else "y"
    return parsed(f"g ({inputs}) => (y) <{constants}> {{ {outputs} = {node} }}", opsets)


def peak_of(run):
    tracemalloc.start()
    try:
        run.resume()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@in_both_modes
@pytest.mark.parametrize("case", GREEDY, ids=lambda case: case[2].split()[0])
def test_a_kernel_whose_temporaries_would_pass_the_limit_fails_its_task(start, case):
    run = start(graph_of(model(*case)))
    assert peak_of(run) < LIMIT_BYTES
    assert LIMIT in run.failure.message


@in_both_modes
def test_temporaries_share_the_limit_with_the_tensors(start):
    node = "Shrink (x)"
    assert finished(start(graph_of(model("float[100000] x", "", node))))["y"].size == 100000
    run = start(graph_of(model("float[100000] x, float[2000000] ballast", "", node)))
    run.resume()
    assert LIMIT in run.failure.message


@in_both_modes
@pytest.mark.parametrize(("shape", "made"), [("0,268435456", 0), ("3,0,1048576,1048576", 1)])
def test_unique_slices_of_a_huge_empty_tensor_cost_nothing(start, shape, made):
    run = start(graph_of(model(f"float[{shape}] x", "", "Unique <axis = 0> (x)")))
    assert peak_of(run) < 2**20
    assert finished(run)["y"].shape == (made, *map(int, shape.split(",")[1:]))


def test_folding_leaves_a_greedy_kernel_to_its_task():
    node = 'LpPool <kernel_shape = [30000000], auto_pad = "SAME_UPPER"> (x)'
    sink = compile_graph(graph_of(model("", "float[1,1,2] x = {1, 2}", node)))
    assert sink.tasks[0].op_type == "LpPool"
