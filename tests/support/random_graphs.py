"""Seeded random ONNX models with nested control flow, and onnxruntime's results for them."""

import random
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from tests.support.documents import read_bytes

WIDTH = 4
FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


def onnxruntime_outputs(content, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(content, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


@dataclass
class Scope:
    """Every value is a matrix of WIDTH columns. Those in `ragged` have any number of rows."""

    square: list[str]
    ragged: list[str]
    nodes: list = field(default_factory=list)

    def child(self, square=(), ragged=()):
        return Scope([*self.square, *square], [*self.ragged, *ragged])


class RandomModel:
    def __init__(self, seed, *, dynamic=False, size=14):
        self.rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.dynamic = dynamic
        self._ids = count()
        top = Scope(["a", "b"], ["a"])
        self.fill(top, size, depth=0)
        results = {*top.square[-3:], self.rng.choice(top.square), *top.ragged[-2:]} - {"a", "b"}
        results = sorted(results | {self.emit(top, "Neg", "a")})
        inputs = [helper.make_tensor_value_info(name, FLOAT, [WIDTH, WIDTH]) for name in "ab"]
        graph = helper.make_graph(top.nodes, "random", inputs, self.infos(results))
        self.proto = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9
        )
        self.inputs = {name: self.matrix() for name in "ab"}

    def graph(self):
        return read_bytes(self.proto.SerializeToString())

    def expected(self):
        return onnxruntime_outputs(self.proto.SerializeToString(), self.inputs)

    def assert_matches(self, outputs):
        expected = self.expected()
        assert list(outputs) == list(expected)
        for name, value in expected.items():
            np.testing.assert_allclose(outputs[name], value, 1e-3, 1e-3, err_msg=name, strict=True)

    def matrix(self):
        return self.numbers.uniform(-1, 1, (WIDTH, WIDTH)).astype(np.float32)

    def name(self):
        return f"v{next(self._ids)}"

    def infos(self, names, kind=FLOAT, shape=(None, WIDTH)):
        return [helper.make_tensor_value_info(name, kind, shape) for name in names]

    def emit(self, scope, op, *inputs, results=None, **attrs):
        outputs = [self.name() for _ in range(results or 1)]
        scope.nodes.append(helper.make_node(op, inputs, outputs, **attrs))
        return outputs if results else outputs[0]

    def const(self, scope, value, dtype=np.int64):
        return self.emit(scope, "Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def pick(self, names):
        """Mostly a recent value, so that little of the graph is dead."""
        return self.rng.choice(names[-4:] if self.rng.random() < 0.6 else names)

    def fill(self, scope, size, depth):
        makers = [self.unary, self.binary, self.binary, self.matmul, self.reshaped, self.halves]
        makers += [self.centred, self.weight]
        makers += [self.select_rows, self.append_rows, self.sum_rows, self.reflow] * self.dynamic
        for _ in range(size):
            if depth < 3 and self.rng.random() < 0.22 - 0.04 * depth:
                self.rng.choice([self.branch, self.loop, self.loop, self.scan])(scope, depth + 1)
            else:
                self.rng.choice(makers)(scope)

    def unary(self, scope):
        op = self.rng.choice(["Tanh", "Neg", "Abs", "Sigmoid", "Relu", "Identity", "Transpose"])
        scope.square.append(self.emit(scope, op, self.pick(scope.square)))

    def binary(self, scope):
        op = self.rng.choice(["Add", "Sub", "Mul", "Max"])
        result = self.emit(scope, op, self.pick(scope.square), self.pick(scope.square))
        scope.square.append(self.emit(scope, "Sin", result))

    def matmul(self, scope):
        product = self.emit(scope, "MatMul", self.pick(scope.square), self.pick(scope.square))
        scope.square.append(self.emit(scope, "Tanh", product))

    def weight(self, scope):
        scope.square.append(self.const(scope, self.matrix(), np.float32))

    def reshaped(self, scope):
        source = self.pick(scope.square)
        flat = self.emit(scope, "Reshape", source, self.const(scope, [-1]))
        scope.square.append(self.emit(scope, "Reshape", flat, self.emit(scope, "Shape", source)))

    def halves(self, scope):
        sizes = self.const(scope, [1, WIDTH - 1])
        top, rest = self.emit(scope, "Split", self.pick(scope.square), sizes, results=2)
        scope.square.append(self.emit(scope, "Concat", rest, self.emit(scope, "Neg", top), axis=0))

    def centred(self, scope):
        source, op = self.pick(scope.square), self.rng.choice(["ReduceSum", "ReduceMean"])
        centre = self.emit(scope, op, source, self.const(scope, [1]))
        scope.square.append(self.emit(scope, "Sub", source, self.emit(scope, "Tanh", centre)))

    def select_rows(self, scope):
        source = self.pick(scope.ragged + scope.square[-1:])
        column = self.emit(scope, "Gather", source, self.const(scope, 0), axis=1)
        keep = self.emit(scope, "Greater", column, self.const(scope, 0.0123, np.float32))
        rows = self.emit(
            scope, "Reshape", self.emit(scope, "NonZero", keep), self.const(scope, [-1])
        )
        scope.ragged.append(self.emit(scope, "Gather", source, rows))

    def append_rows(self, scope):
        parts = self.pick(scope.ragged), self.pick(scope.square)
        scope.ragged.append(self.emit(scope, "Concat", *parts, axis=0))

    def sum_rows(self, scope):
        padded = self.emit(scope, "Concat", self.pick(scope.ragged), "b", axis=0)
        row = self.emit(scope, "ReduceMean", padded, self.const(scope, [0]))
        scope.square.append(self.emit(scope, "Add", self.pick(scope.square), row))

    def reflow(self, scope):
        """A chain of nop nodes whose shapes are known only at run time."""
        source = self.pick(scope.ragged)
        lifted = self.emit(scope, "Unsqueeze", source, self.const(scope, [0]))
        shape = self.emit(scope, "Shape", source)
        scope.ragged.append(self.emit(scope, "Reshape", lifted, shape, allowzero=1))

    def condition(self, scope):
        total = self.emit(scope, "ReduceSum", self.pick(scope.square), keepdims=0)
        return self.emit(scope, "Greater", total, self.const(scope, 0.0321, np.float32))

    def results(self, scope, square, ragged):
        """Any visible values: inputs, outer values and repeats test the scope and copy rules."""
        chosen = [self.pick(scope.square) for _ in range(square)]
        chosen += [self.pick(scope.ragged) for _ in range(ragged)]
        return [self.emit(scope, "Identity", name) for name in chosen]

    def branch(self, scope, depth):
        square, ragged = self.rng.randint(1, 2), int(self.dynamic)
        arms = {}
        for attr in ("then_branch", "else_branch"):
            arm = scope.child()
            self.fill(arm, self.rng.randint(0, 5), depth)
            outputs = self.infos(self.results(arm, square, ragged))
            arms[attr] = helper.make_graph(arm.nodes, self.name(), [], outputs)
        made = self.emit(scope, "If", self.condition(scope), results=square + ragged, **arms)
        scope.square += made[:square]
        scope.ragged += made[square:]

    def loop(self, scope, depth):
        square, ragged = self.rng.randint(1, 3), int(self.dynamic)
        counter, going, *formals = (self.name() for _ in range(2 + square + ragged))
        inner = scope.child(formals[:square], formals[square:])
        self.fill(inner, self.rng.randint(0, 6), depth)
        stops_early = self.rng.random() < 0.3
        again = self.condition(inner) if stops_early else self.emit(inner, "Identity", going)
        scanned = self.results(inner, self.rng.randint(0, 1), 0)
        inputs = self.infos([counter], INT64, []) + self.infos([going], BOOL, [])
        outputs = self.infos([again], BOOL, []) + self.infos(self.results(inner, square, ragged))
        outputs += self.infos(scanned, shape=[WIDTH, WIDTH])
        loop_body = helper.make_graph(
            inner.nodes, self.name(), inputs + self.infos(formals), outputs
        )
        first = self.rng.choice(["", self.const(scope, True, bool), self.condition(scope)])
        starts = [self.pick(scope.square) for _ in range(square)]
        starts += [self.pick(scope.ragged) for _ in range(ragged)]
        trips = self.const(scope, self.rng.choice([0, 1, 2, 3, 3]))
        made = self.emit(
            scope, "Loop", trips, first, *starts, results=len(outputs) - 1, body=loop_body
        )
        scope.square += made[:square]
        scope.ragged += made[square : square + ragged]
        for stack in made[square + ragged :]:
            scope.ragged.append(self.emit(scope, "Reshape", stack, self.const(scope, [-1, WIDTH])))

    def scan(self, scope, depth):
        state, row = self.name(), self.name()
        inner = scope.child([state])
        inner.square.append(self.emit(inner, "Add", state, row))
        self.fill(inner, self.rng.randint(0, 3), depth)
        (following,) = self.results(inner, 1, 0)
        item = self.emit(inner, "Gather", self.pick(inner.square), self.const(inner, 1))
        inputs = self.infos([state], shape=[WIDTH, WIDTH]) + self.infos([row], shape=[WIDTH])
        outputs = self.infos([following], shape=[WIDTH, WIDTH]) + self.infos([item], shape=[WIDTH])
        attrs = {
            f"scan_{side}_{what}": [self.rng.randint(0, 1)]
            for side in ("input", "output")
            for what in ("axes", "directions")
        }
        attrs |= {"num_scan_inputs": 1}
        attrs |= {"body": helper.make_graph(inner.nodes, self.name(), inputs, outputs)}
        operands = self.pick(scope.square), self.pick(scope.square)
        scope.square += self.emit(scope, "Scan", *operands, results=2, **attrs)
