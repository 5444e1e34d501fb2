import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from runtime.errors import OperandError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import DTYPE_NAMES, ValueType, dtype_named
from runtime.ops import dispatch
from runtime.ops.kernel import Buffers, OpCall
from runtime.ops.onnx_types import dtype_of, elem_type_of


def floats(*shape):
    return np.ones(shape, np.float32)


def test_element_types_are_onnx_s():
    for dtype in map(dtype_named, DTYPE_NAMES):
        assert elem_type_of(dtype) == helper.np_dtype_to_tensor_dtype(dtype)
        assert dtype_of(elem_type_of(dtype)) == dtype


def test_native_operators_import_neither_onnx_nor_ml_dtypes():
    script = """
import sys
import numpy as np
from runtime.ops import dispatch
from runtime.ops.kernel import OpCall
for op, count in ("Add", 2), ("Relu", 1), ("Less", 2):
    attrs = dispatch.checked_attrs(op, 21, {})
    call = OpCall(op=op, opset=21, attrs=attrs, inputs=(), values=(), wanted=(True,))
    dispatch.evaluate(call, [np.ones(2)] * count)
print(sorted({"onnx", "ml_dtypes"} & set(sys.modules)))
"""
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"[]"


def test_the_bridge_runs_the_long_tail(draws, compare):
    x = draws[0].tensor((2, 3, 3))
    compare("Det", x, engine="aicpu")
    compare("CenterCropPad", x, [2, 4, 2], engine="aicpu")
    compare("MeanVarianceNormalization", x[..., None], engine="aicpu")
    box = np.float32([[0, 0, 2, 1]])
    for opset in (10, 16):
        compare("RoiAlign", x[None], box, [0], mode="max", opset=opset, engine="aicpu")


def test_results_never_alias_inputs(run):
    x = floats(2, 3)
    (sequence,) = run("SequenceConstruct", x, floats(1))
    (longer,) = run("SequenceInsert", sequence, x)
    assert [element.shape for element in longer] == [(2, 3), (1,), (2, 3)]
    assert longer[0] is sequence[0]
    (picked,) = run("SequenceAt", longer, np.array(2))
    for result in (*longer, picked, *run("Identity", x), *run("Reshape", x, [6])):
        assert not np.shares_memory(result, x)
    assert not np.shares_memory(picked, longer[2])
    assert run("SequenceLength", TensorSequence())[0].item() == 0


@pytest.mark.parametrize(
    ("op", "shapes", "expected"),
    [
        ("Add", [("batch", 3), (3,)], "float32[?, 3]"),
        ("Less", [None, (3,)], "bool[...]"),
        ("Shape", [("batch", None)], "int64[2]"),
        ("NonZero", [(2, 3)], "int64[2, ?]"),
        ("SequenceConstruct", [(2, 3), (2, 4)], "sequence of float32[2, ?]"),
    ],
)
def test_inference_from_partial_shapes(op, shapes, expected):
    inputs = tuple(ValueType(np.dtype("float32"), shape) for shape in shapes)
    call = OpCall(op=op, opset=21, attrs={}, inputs=inputs, values=(), wanted=(True,))
    assert [str(found) for found in dispatch.infer(call)] == [expected]


def test_inference_needs_depend_values_and_allocates_nothing(call_of):
    call = call_of("Expand", floats(1), [2**30, 2**30])
    assert dispatch.infer(call)[0].shape == (2**30, 2**30)
    assert not dispatch.infer(replace(call, values=()))[0].is_static


def test_an_unwanted_output_goes_to_a_workspace(run):
    values, indices = run("TopK", np.float32([1, 9, 5]), [2], outputs=(False, True))
    assert (values, indices.tolist()) == (None, [1, 2])


def test_reduce_mean_is_wrong_without_its_clean(call_of):
    x, out, total = np.float32([1, 3]), floats(1), np.zeros(1, np.float32)
    kernel = dispatch.prepare(call_of("ReduceMean", x))
    assert [space.atomic for space in kernel.workspaces] == [True]
    launch = kernel.bind(Buffers([x], [out], [total], np.random.default_rng))
    launch()
    assert out.item() == 2
    launch()
    assert out.item() == 4


def test_known_operators():
    assert dispatch.is_known("ai.onnx.ml.Scaler", 1)
    assert dispatch.is_known("Det", 11)
    assert not dispatch.is_known("Det", 10)
    assert not dispatch.is_known("Rellu", 21)
    assert {"Relu", "Det", "ai.onnx.ml.Scaler"} <= set(dispatch.known_operators())


def test_attributes_from_json_are_converted():
    checked = dispatch.checked_attrs("Gemm", 21, {"alpha": 2, "transA": True})
    assert repr(checked) == "{'alpha': 2.0, 'transA': 1}"
    assert dispatch.checked_attrs("Cast", 21, {"to": "float16"}) == {"to": 10}


@pytest.mark.parametrize(
    ("op", "attrs", "message"),
    [
        ("Softmax", {"axes": 1}, "no attribute 'axes' in opset 21. Did you mean 'axis'?"),
        ("ReduceSum", {"axes": [1]}, "Pass it as input 1."),
        ("Softmax", {"axis": 1.5}, "'axis' is 1.5. Make it an integer."),
        ("Transpose", {"perm": [0, "1"]}, "Make it a list, each item an integer."),
        ("Cast", {"to": "flaot32"}, "Did you mean 'float32'?"),
        ("LpPool", {}, "'kernel_shape' is missing"),
        ("Einsumm", {}, "Did you mean 'Einsum'?"),
    ],
)
def test_bad_attributes_are_explained(op, attrs, message):
    with pytest.raises(OperandError) as caught:
        dispatch.checked_attrs(op, 21, attrs)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        ("Add", [floats(2)], {}, "it has 1 input, but the operator takes 2"),
        ("Add", [floats(2), None], {}, "input 1 is missing"),
        ("Relu", [floats(2)], {"outputs": 2}, "it has 2 outputs, but the operator takes 1"),
        ("Add", [floats(2), [1, 2]], {}, "input 0 is float32[2] but input 1 is int64[2]"),
        ("Add", [floats(2, 3), floats(4)], {}, "[2, 3] and [4] do not broadcast"),
        ("Sqrt", [[4]], {}, "takes float tensors there. Convert it with a Cast node."),
        (
            "Relu",
            [TensorSequence([floats(2)])],
            {},
            "is a sequence of float32[2], but Relu takes",
        ),
        ("MatMul", [floats(2, 3), floats(4, 5)], {}, "has 3 columns but [4, 5] has 4 rows"),
        ("Reshape", [floats(2, 3), [4, -1]], {}, "6 elements, which do not fill the shape [4, -1]"),
        ("Softmax", [floats(2, 3)], {"axis": 2}, "Use an axis from -2 to 1."),
        ("Concat", [floats(2), floats(2)], {}, "'axis' is missing"),
        ("Concat", [floats(2, 3), floats(2, 4)], {"axis": 0}, "agree on every axis but 0"),
        ("Conv", [floats(1, 3, 5), floats(2, 4, 3)], {}, "do not fit the 3 channels"),
        ("MaxPool", [floats(1, 1, 2)], {"kernel_shape": [3]}, "window [3] does not fit"),
        ("Gather", [floats(3), [3]], {}, "index 3 is out of range for axis 0"),
        ("ScatterND", [floats(3), [[-4]], floats(1)], {}, "Keep the indices from -3 to 2."),
        ("Div", [[1], [0]], {}, "divided by zero"),
        ("Cast", [floats(1)], {"to": 8}, "does not hold strings"),
        ("Det", [floats(2, 3)], {}, "Det cannot run on float32[2, 3]"),
        ("MaxRoiPool", [floats(1, 1, 4, 4), floats(1, 5)], {"pooled_shape": [2, 2]}, "no kernel"),
        ("Det", [floats(2, 2)], {"opset": 9}, "Use opset 11 or later."),
    ],
)
def test_bad_operands_are_explained(op, inputs, options, message, run):
    with pytest.raises(OperandError) as caught:
        run(op, *inputs, **options)
    assert message in str(caught.value)
