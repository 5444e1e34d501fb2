"""Seeded graph JSON with what ONNX lacks (variables, calls, pinned streams), and its meaning."""

import random
from collections import ChainMap
from itertools import count

import numpy as np

from tests.support.documents import body, constant, graph_json, node, tensor

VARIABLES = ["u", "w"]
_FUNCTIONS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Neg": np.negative,
    "Identity": np.copy,
    "Reshape": lambda value, shape: value.reshape(shape).copy(),
    "Greater": np.greater,
    "ReduceSum": np.sum,
}


class RandomProgram:
    """Every value in a `visible` list is a vector of three integers."""

    def __init__(self, seed, *, dynamic=False):
        self.rng, self._ids, self.functions = random.Random(seed), count(), {}
        for number in range(self.rng.randint(0, 3)):
            self.functions[f"f{number}"] = self.function()
        nodes, visible = [], ["x", "k", *VARIABLES]
        self.fill(nodes, visible, 8, depth=0)
        tensors = {name: constant(self.vector(), "int64") for name in ("k", *VARIABLES)}
        tensors |= {f"n{number}": constant(number, "int64") for number in range(4)}
        tensors |= {"x": tensor(["n" if dynamic else 3], "int64"), "flat": constant([-1], "int64")}
        tensors |= {"yes": constant(True, "bool")}
        outputs = " ".join(dict.fromkeys([*visible[-4:], *VARIABLES]))
        self.document = graph_json(tensors, "x", outputs, *nodes, functions=self.functions)

    def vector(self):
        return [self.rng.randint(-9, 9) for _ in range(3)]

    def names(self, number):
        return [f"v{next(self._ids)}" for _ in range(number)]

    def pick(self, visible, number=1):
        pools = (self.rng.choice([visible[-3:], visible]) for _ in range(number))
        return " ".join(map(self.rng.choice, pools))

    def emit(self, nodes, op, inputs, results=1, **attrs):
        made = self.names(results)
        nodes.append(node(op, inputs, " ".join(made), **attrs))
        return made

    def fill(self, nodes, visible, size, depth):
        for _ in range(self.rng.randint(0, size)):
            if depth < 2 and self.rng.random() < 0.35:
                visible += self.control(nodes, visible, depth + 1)
                continue
            op, inputs = self.rng.choice(
                [
                    (self.rng.choice(["Add", "Sub"]), self.pick(visible, 2)),
                    (self.rng.choice(["Neg", "Identity"]), self.pick(visible)),
                    ("Reshape", f"{self.pick(visible)} flat"),
                    ("Assign", f"{self.pick(VARIABLES)} {self.pick(visible)}"),
                    ("AssignAdd", f"{self.pick(VARIABLES)} {self.pick(visible)}"),
                ]
            )
            visible += self.emit(nodes, op, inputs, stream=self.rng.choice([None] * 3 + [1, 2]))

    def control(self, nodes, visible, depth):
        kind = self.rng.choice(["If", "Loop", *self.functions])
        if kind == "If":
            (total,) = self.emit(nodes, "ReduceSum", self.pick(visible), keepdims=0)
            (test,) = self.emit(nodes, "Greater", f"{total} n0")
            arms = {f"{arm}_branch": self.subgraph(visible, [], depth) for arm in ("then", "else")}
            return self.emit(nodes, "If", test, 2, **arms)
        if kind == "Loop":
            counter, going, *carried = self.names(4)
            step = self.subgraph(visible, carried, depth)
            step["inputs"][:0], step["outputs"][:0] = [counter, going], [going]
            operands = f"n{self.rng.randrange(4)} yes {self.pick(visible, 2)}"
            return self.emit(nodes, "Loop", operands, 2, body=step)
        return self.emit(nodes, "Call", self.pick(visible, 2), 2, function=kind)

    def subgraph(self, outer, formals, depth):
        nodes, visible = [], [*outer, *formals]
        self.fill(nodes, visible, 4, depth)
        ends_in_control = nodes and len(nodes[-1]["outputs"]) == 2 and self.rng.random() < 0.7
        results = " ".join(nodes[-1]["outputs"]) if ends_in_control else self.pick(visible, 2)
        if formals and self.rng.random() < 0.3:
            # The first is overwritten while the second still needs it.
            results = f"{self.pick(visible)} {formals[0]}"
        return body(" ".join(formals), results, *nodes)

    def function(self):
        return self.subgraph(["x", "k", *VARIABLES], self.names(2), depth=0)


def interpret(graph, x, executions):
    """The outputs of the last execution, from running the nodes one by one in their order."""
    # A variable is one array that changes in place. Every other value is a copy.
    everywhere = {name: value.copy() for name, value in graph.values.items()} | {"x": np.array(x)}

    def run(inner, outer, args):
        scope = outer.new_child(dict(zip(inner.inputs, map(np.copy, args), strict=True)))
        for step in inner.nodes:
            results = apply(step, scope, [scope[name] for name in step.inputs])
            scope.update(zip(step.outputs, results, strict=True))
        return [np.copy(scope[name]) for name in inner.outputs]

    def apply(step, scope, given):
        if step.op == "If":
            return run(step.attrs["then_branch" if given[0] else "else_branch"], scope, [])
        if step.op == "Call":
            return run(graph.functions[step.attrs["function"]], ChainMap(everywhere), given)
        if step.op == "Loop":
            carried = list(map(np.copy, given[2:]))
            for number in range(given[0]):
                _, *carried = run(step.attrs["body"], scope, [number, True, *carried])
            return carried
        if step.op in ("Assign", "AssignAdd"):
            given[0][...] = given[1] + given[0] * (step.op == "AssignAdd")
            return given[:1]
        return [_FUNCTIONS[step.op](*given)]

    for _ in range(executions):
        outputs = run(graph, ChainMap(everywhere), [x])
    return {name: value.tolist() for name, value in zip(graph.outputs, outputs, strict=True)}
