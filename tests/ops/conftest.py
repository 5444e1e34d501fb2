"""Runs one operator here and in onnxruntime, on random operands."""

import zlib
from dataclasses import replace
from itertools import compress

import numpy as np
import onnxruntime
import pytest
from onnx import ValueInfoProto, helper, numpy_helper

from runtime.graph.types import ValueType
from runtime.ops.dispatch import concrete_call, evaluate, infer, prepare
from runtime.ops.kernel import Buffers, ComputeDependentKernel, OpCall

TOLERANCES = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-6}


class Draw:
    """Random shapes, choices and tensors."""

    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.generator.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def pick(self, *options):
        return options[self.int(0, len(options) - 1)]

    def shape(self, fewest=0, most=4, smallest=1):
        return tuple(self.ints(self.int(fewest, most), smallest, 5))

    def broadcastable(self, shape):
        return tuple(self.pick(size, size, 1) for size in shape[self.int(0, len(shape)) :])

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank):
        chosen = self.generator.permutation(rank)[: self.int(1, rank)]
        return [int(axis) - self.pick(0, rank) for axis in chosen]

    def tensor(self, shape, dtype="float32", low=-4, high=4):
        kind = np.dtype(dtype).kind
        if kind == "f":
            return np.array(self.generator.uniform(low, high, shape), dtype)
        low, high = {"b": (0, 1), "u": (max(0, low), high), "i": (low, high)}[kind]
        return np.array(self.generator.integers(low, high + 1, shape), dtype)


@pytest.fixture(params=range(2))
def draws(request):
    """Twelve sources of random cases, the same in every run of a test."""
    return [Draw([zlib.crc32(request.node.name.encode()), case]) for case in range(12)]


def _call(op, inputs, *, opset=21, outputs=1, attrs=(), **more):
    """`attrs` holds those whose names are taken."""
    attrs = dict(attrs, **more)
    wanted = outputs if isinstance(outputs, tuple) else (True,) * outputs
    blank = OpCall(op=op, opset=opset, attrs=attrs, inputs=(), values=(), wanted=wanted)
    return concrete_call(blank, inputs)


def _arrays(inputs):
    return [np.array(value, np.int64) if isinstance(value, list) else value for value in inputs]


def _onnxruntime(call, inputs):
    # onnxruntime crashes on some nodes whose last input has an empty name.
    while inputs[-1] is None:
        inputs = inputs[:-1]
    feeds = {f"in{index}": value for index, value in enumerate(inputs) if value is not None}
    domain, _, op_type = call.op.rpartition(".")
    node = helper.make_node(
        op_type,
        ["" if value is None else f"in{index}" for index, value in enumerate(inputs)],
        [f"out{index}" for index in range(len(call.wanted))],
        domain=domain,
        **{
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in call.attrs.items()
        },
    )
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
        )
        for name, value in feeds.items()
    ]
    results = [ValueInfoProto(name=name) for name in compress(node.output, call.wanted)]
    model = helper.make_model(
        helper.make_graph([node], "case", declared, results),
        opset_imports=[
            helper.make_opsetid("", call.opset),
            helper.make_opsetid("com.microsoft", 1),
        ],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def _fill(array, byte):
    array.reshape(-1).view(np.uint8)[:] = byte


def _launch_twice(kernel, inputs):
    """Binds to junk, as the device does, and gives the outputs of two launches."""
    views = [None if value is None else np.empty_like(value, order="C") for value in inputs]
    outputs = [output and np.empty(output.dims, output.dtype) for output in kernel.outputs]
    workspaces = [np.empty(space.type.dims, space.type.dtype) for space in kernel.workspaces]
    written = [output for output in outputs if output is not None]
    given = [(view, value) for view, value in zip(views, inputs, strict=True) if view is not None]
    for view, _ in given:
        _fill(view, 0xFF)
    launch = kernel.bind(Buffers(views, outputs, workspaces, np.random.default_rng))
    for view, value in given:
        view[...] = value
        view.flags.writeable = False
    for junk in (0xFF, 0x3C):
        for output in written:
            _fill(output, junk)
        for view, space in zip(workspaces, kernel.workspaces, strict=True):
            _fill(view, 0 if space.atomic else junk)
        with np.errstate(all="ignore"):
            launch()
        yield written


def _assert_equal(call, actual, expected, within=0):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ValueType.of(ours) == ValueType.of(theirs), call
        assert ours.flags.c_contiguous
        if within:
            np.testing.assert_allclose(ours * 1.0, theirs * 1.0, 0, within, err_msg=str(call))
        elif tolerance := TOLERANCES.get(ours.dtype.name):
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1).item()
            np.testing.assert_allclose(ours, theirs, 0, tolerance * largest, err_msg=str(call))
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=str(call))


def _assert_inference_holds(call, expected):
    """With the first input's leading size unknown, what is inferred must still be true."""
    first = call.inputs[0]
    if first.shape and call.value(0) is None:
        vague = replace(first, shape=("batch", *first.shape[1:]))
        inferred = infer(replace(call, inputs=(vague, *call.inputs[1:])))
        for found, actual in zip(filter(None, inferred), expected, strict=True):
            assert (found.dtype, found.admits(actual.shape)) == (actual.dtype, True), (call, found)


@pytest.fixture
def call_of():
    """Makes the call for some inputs. A list stands for an int64 tensor."""
    return lambda op, *inputs, **options: _call(op, _arrays(inputs), **options)


@pytest.fixture
def run():
    def evaluate_once(op, *inputs, **options):
        arrays = _arrays(inputs)
        return evaluate(_call(op, arrays, **options), arrays)

    return evaluate_once


@pytest.fixture
def compare():
    """Asserts that an operator gives onnxruntime's result, on the tier that `engine` names.

    `within` is an absolute tolerance. onnxruntime gets the inputs `like`, if it lacks our form.
    """

    def check(op, *inputs, engine="aicore", constants=False, within=0, like=None, **options):
        arrays = _arrays(inputs)
        call = _call(op, arrays, **options)
        if constants:
            call = replace(call, values=(None, *arrays[1:]))
        reference = (_call(op, like, **options), like) if like else (call, arrays)
        expected, kernel = _onnxruntime(*reference), prepare(call)
        assert kernel.engine == engine
        _assert_inference_holds(call, expected)
        if isinstance(kernel, ComputeDependentKernel):
            results = evaluate(call, arrays)
            _assert_equal(call, [value for value in results if value is not None], expected)
            for value, largest in zip(results, kernel.largest, strict=False):
                assert value is None or np.less_equal(value.shape, largest).all()
            return
        for outputs in _launch_twice(kernel, arrays):
            _assert_equal(call, outputs, expected, within)

    return check
