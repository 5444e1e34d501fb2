"""A check leaves out only the values that can show nothing."""

import numpy as np
import pytest

from runtime import check
from runtime.checker.engine.task_risks import FINITE_OPS, TOTAL_FLOAT_OPS, TOTAL_OPS
from runtime.errors import OperandError
from runtime.graph.types import ValueType
from runtime.ops import dispatch
from runtime.ops.kernel import OpCall
from tests.support.documents import constant, kernel, read, sink_json, task, tensor

# Ways from `a` to `b`.
ROUTES = {
    "a kernel": [kernel("Max", "a a", "b")],
    "a copy": [task("memcpy", src="a", dst="b")],
    "an alias": [kernel("Identity", "a_again", "b")],
    "a queue": [
        task("queue_put", queue="q", inputs=["a"]),
        task("queue_get", queue="q", outputs=["b"]),
    ],
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("dtype", "first", "last", "kind"),
    [
        ("float32", ("Neg", "x"), ("Sqrt", "b"), "non_finite"),
        ("int32", ("Min", "x zero"), ("Div", "x b"), "task_failed"),
    ],
)
def test_a_harmless_kernel_is_computed_for_a_task_that_is_not(route, dtype, first, last, kind):
    tensors = {name: tensor([1], dtype) for name in "aby"}
    tensors |= {"x": constant([3], dtype), "zero": constant([0], dtype)}
    tensors["a_again"] = tensor([1], dtype, alias_of="a")
    queues = {"q": {"size": 1, "dtype": dtype, "shapes": [[1]]}}
    tasks = kernel(*first, "a"), *ROUTES[route], kernel(*last, "y")
    (finding,) = check(read(sink_json(tensors, *tasks, queues=queues))).findings
    assert (finding.kind, finding.tasks) == (kind, [len(tasks) - 1])


def test_a_harmless_kernel_is_computed_for_the_shape_of_a_view_that_is_copied():
    view = {"op": "Reshape", "opset": 17, "inputs": ["shape"]}
    tensors = {"x": tensor(value=1), "two": constant([2], "int64"), "shape": tensor([2], "int64")}
    tensors |= {"grid": tensor(None, alias_of="x", view=view), "y": tensor(None)}
    shape = kernel("Concat", "two two", "shape", attrs={"axis": 0})
    sink = read(sink_json(tensors, shape, task("memcpy", src="grid", dst="y")))
    assert check(sink).verdict == "proved"


def _operand_lists(dtype):
    """Extremes and zeros, in shapes that suit one operator or another."""
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(np.int32)
    odd = [np.nan, np.inf, -np.inf] * (dtype.kind == "f")
    values = np.array([limits.min, limits.max, 0, -1, *odd]).astype(dtype)
    for shape in (4, 4), (1, 1, 4, 4):
        one, other = np.resize(values, shape), np.resize(values[::-1], shape)
        yield from ([one], [one, other], [one > 0, one, other], [one, np.resize(values, 4)])


@pytest.mark.parametrize("op", sorted(TOTAL_OPS | TOTAL_FLOAT_OPS | FINITE_OPS))
def test_an_operator_that_is_taken_to_be_safe_is_so_for_extreme_values(op):
    attrs = {"Cast": {"to": 6}, "Concat": {"axis": 0}}.get(op, {})
    attrs |= {"kernel_shape": [2, 2]} if op.endswith("Pool") else {}
    dtypes, launched = ["float32", *["int32"] * (op in TOTAL_OPS)], 0
    dtypes += ["bool"] * (op in ("And", "Not", "Or", "Xor"))
    for operands in (operands for dtype in dtypes for operands in _operand_lists(np.dtype(dtype))):
        types, values = tuple(map(ValueType.of, operands)), (None,) * len(operands)
        call = OpCall(op=op, opset=17, attrs=attrs, inputs=types, values=values, wanted=(True,))
        try:
            is_static = dispatch.is_concrete(call) and dispatch.prepare(call).engine == "aicore"
        except OperandError:
            continue
        if is_static:
            launched += 1
            dispatch.evaluate(call, operands)
            if op in FINITE_OPS:
                (result,) = dispatch.evaluate(call, [*map(np.nan_to_num, operands)])
                assert np.isfinite(result).all()
    assert launched
