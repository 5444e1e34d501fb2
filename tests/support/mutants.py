"""Seeded changes to a model that keep its file well formed, so that they reach the deep layers."""

import copy

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

NUMBERS = [0, 0, 1, 1, 2, 3, 4, 7, -1, -2, 512, 2**20, 2**31 - 1, 2**32 - 1, 2**40, 2**62]
SHAPES = [[], [], [0], [1], [1], [4], [1, 1], [0, 4], [4, 4], [2, 2], [2**40], [0, 2**62, 2**62]]
OPEN_SHAPES = [None, ["n"], [None], ["n", 4], [None, None]]
DTYPES = ["float32", "int64", "bool", "int32", "float16", "float64", "uint8", "bfloat16"]
ONNX_OPS = """
    Abs Add And ArgMax Cast CastLike Clip Compress Concat Constant ConstantOfShape CumSum Div
    Dropout Equal Expand EyeLike Flatten Gather GatherElements Greater Identity If Less Loop MatMul
    Max Mod Mul Neg NonZero Not OneHot Pad Range ReduceMean ReduceSum Reshape Scan SequenceAt
    SequenceConstruct SequenceEmpty SequenceInsert SequenceLength Shape Size Slice Softmax Split
    SplitToSequence Squeeze Sum Tile TopK Transpose Unique Unsqueeze Where
""".split()  # noqa: SIM905
OWN_OPS = """
    Assign AssignAdd AtomicAddrClean Call Depend Fail GetNext RandomUniformLike ScanAppend ScanEnd
    ScanStart TensorsQueueClear TensorsQueueGet TensorsQueuePut TensorsQueueSize custom.Op
""".split()  # noqa: SIM905
ATTRS = ["axis", "axes", "keepdims", "to", "perm", "start", "end", "num_outputs", "pop"]
ATTRS += ["atomic_output_clean_indexs", "atomic_workspace_clean_indexs"]
_NAME_LISTS = ("inputs", "outputs", "tensors", "workspaces", "frees")
_NAME_FIELDS = ("src", "dst", "index", "left", "right", "output", "alias_of", "counter")


def _objects(value):
    """Every object in a JSON document, outermost first."""
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key != "value"]
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)


def _change_list(rng, items, new):
    """Replace, insert, drop, repeat or swap an item, or drop them all."""
    how = rng.choice(["replace"] * 6 + ["insert", "drop", "repeat", "swap", "swap", "clear"])
    if how == "insert" or not items:
        items.insert(rng.randint(0, len(items)), new)
        return
    one, other = rng.randrange(len(items)), rng.randrange(len(items))
    if how == "replace":
        items[one] = new
    elif how == "drop":
        del items[one]
    elif how == "repeat":
        items.insert(other, copy.deepcopy(items[one]))
    elif how == "swap":
        items[one], items[other] = items[other], items[one]
    else:
        items.clear()


class JsonMutator:
    """Changes graph JSON or sink JSON in place."""

    def __init__(self, rng, document):
        self.rng, self.document = rng, document
        self.objects = list(_objects(document))
        self.tensors = [entry for entry in self.objects if "dtype" in entry and "shape" in entry]
        self.bodies = [entry for entry in self.objects if "nodes" in entry or "tasks" in entry]
        self.steps = [step for body in self.bodies for step in self._steps_of(body)]
        self.name_lists = [
            entry[key]
            for entry in self.objects
            for key in _NAME_LISTS
            if isinstance(entry.get(key), list)
        ]
        listed = {name for names in self.name_lists for name in names}
        self.names = sorted({"", *listed, *document["tensors"]})
        self.is_sink = "tasks" in document

    def mutate(self):
        changes = [self.rewire] * 4 + [self.swap_op, self.retype, self.reshape, self.revalue]
        changes += [self.renumber, self.set_attr, self.rearrange, self.flag_step, self.expose]
        changes += [self.place] * 3 if self.is_sink else [self.splice] * 3
        if self.steps and self.tensors:
            self.rng.choice(changes)()

    def _steps_of(self, body):
        return body["tasks"] if "tasks" in body else body["nodes"]

    def name(self):
        return self.rng.choice(self.names)

    def number(self):
        return self.rng.choice(NUMBERS)

    def operator_step(self):
        return self.rng.choice([step for step in self.steps if "op" in step] or [{}])

    def rewire(self):
        fields = [(entry, key) for entry in self.objects for key in _NAME_FIELDS if key in entry]
        if fields and self.rng.random() < 0.3:
            entry, key = self.rng.choice(fields)
            entry[key] = self.name()
        else:
            _change_list(self.rng, self.rng.choice(self.name_lists), self.name())

    def expose(self):
        self.document.setdefault(self.rng.choice(["inputs", "outputs"]), []).append(self.name())

    def swap_op(self):
        step = self.operator_step()
        step["op"] = self.rng.choice(ONNX_OPS + OWN_OPS)
        if self.rng.random() < 0.7:
            step["attrs"] = {}

    def splice(self):
        """Put a new node between a node and one of its inputs."""
        nodes = self._steps_of(self.rng.choice(self.bodies))
        if readers := [node for node in nodes if node.get("inputs")]:
            inputs, made = self.rng.choice(readers)["inputs"], f"new_{len(self.names)}"
            position = self.rng.randrange(len(inputs))
            operands = [inputs[position], *(self.name() for _ in range(self.rng.randint(0, 1)))]
            op = self.rng.choice(ONNX_OPS + OWN_OPS)
            nodes.append({"op": op, "inputs": operands, "outputs": [made]})
            inputs[position] = made

    def retype(self):
        entry = self.rng.choice([entry for entry in self.objects if "dtype" in entry])
        entry["dtype"] = self.rng.choice(DTYPES)

    def reshape(self):
        entry = self.rng.choice([entry for entry in self.objects if "dtype" in entry])
        if "shapes" in entry:
            _change_list(self.rng, entry["shapes"], self.rng.choice(SHAPES))
            return
        if entry["shape"] and self.rng.random() < 0.4:
            _change_list(self.rng, entry["shape"], self.rng.choice([abs(self.number()), None]))
        else:
            entry["shape"] = copy.copy(self.rng.choice(SHAPES + OPEN_SHAPES))
        if "value" in entry:
            entry["value"] = 1

    def revalue(self):
        entry = self.rng.choice(self.tensors)
        if entry.pop("value", None) is None or self.rng.random() < 0.8:
            entry["value"] = self.number()

    def renumber(self):
        """Any stream, event, label, offset, size, opset or attribute that is a number."""
        places = [(entry, key) for entry in self.objects for key in entry if key != "version"]
        places += [(e[k], i) for e, k in places if type(e[k]) is list for i in range(len(e[k]))]
        entry, key = self.rng.choice([(e, key) for e, key in places if type(e[key]) is int])
        entry[key] = self.rng.choice([self.number(), entry[key] + 1, entry[key] - 1])

    def set_attr(self):
        attrs = self.operator_step().setdefault("attrs", {})
        key = self.rng.choice([*attrs] * 5 + ATTRS)
        attrs[key] = self.rng.choice([self.number(), [self.number()], [0], [], 0.5, self.name()])

    def rearrange(self):
        """Also moves a node into another scope."""
        moved = self.rng.choice(self.steps)
        _change_list(self.rng, self._steps_of(self.rng.choice(self.bodies)), copy.deepcopy(moved))

    def flag_step(self):
        step = self.rng.choice(self.steps)
        flags = [{"stream": abs(self.number())}, {"stream": 1}, {"dump": True}]
        if self.is_sink:
            flags += [{"frees": [self.name()]}, {"cost_us": 0}]
        if self.is_sink and "op" in step:
            flags += [{"atomic": True}, {"opaque": True}, {"unsupported": True}]
            flags += [{"workspaces": [self.name()]}, {"atomic_workspaces": [0]}]
        step.update(self.rng.choice(flags))

    def place(self):
        entry = self.rng.choice(self.tensors)
        op = self.rng.choice(["Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"])
        view = {"op": op, "inputs": [self.name() for _ in range(self.rng.randint(0, 1))]}
        choices = [{"offset": abs(self.number())}, {"alias_of": self.name()}, {"unknown": True}]
        choices += [{"alias_of": self.name(), "view": view}, {"sequence": True}]
        entry.update(self.rng.choice(choices))
        if self.rng.random() < 0.3:
            entry.pop(self.rng.choice(["offset", "alias_of", "view"]), None)


def _graphs(graph):
    yield graph
    for node in graph.node:
        for attr in node.attribute:
            if attr.type == AttributeProto.GRAPH:
                yield from _graphs(attr.g)


class OnnxMutator:
    """Changes a ModelProto in place."""

    def __init__(self, rng, model):
        self.rng, self.model = rng, model
        self.graphs = list(_graphs(model.graph))
        self.nodes = [node for graph in self.graphs for node in graph.node]
        given = {info.name for graph in self.graphs for info in (*graph.input, *graph.initializer)}
        self.names = sorted({"", *given, *(name for node in self.nodes for name in node.output)})

    def mutate(self):
        changes = [self.rewire] * 3 + [self.swap_op, self.revalue] * 2
        changes += [self.set_attr, self.rearrange, self.redeclare, self.rename, self.reface]
        if self.nodes:
            self.rng.choice(changes)()

    def rewire(self):
        node = self.rng.choice(self.nodes)
        field = node.input if self.rng.random() < 0.85 else node.output
        names = list(field)
        _change_list(self.rng, names, self.rng.choice(self.names))
        field[:] = names

    def swap_op(self):
        node = self.rng.choice(self.nodes)
        node.op_type = self.rng.choice(ONNX_OPS)
        del node.attribute[:]

    def revalue(self):
        tensors = [tensor for graph in self.graphs for tensor in graph.initializer]
        tensors += [a.t for node in self.nodes for a in node.attribute if a.HasField("t")]
        if not tensors:
            return
        tensor = self.rng.choice(tensors)
        array = numpy_helper.to_array(tensor).copy()
        if self.rng.random() < 0.3:
            array = np.resize(array, self.rng.choice([[], [0], [1], [2], [1, 1], [4]]))
        elif array.size:
            array.flat[self.rng.randrange(array.size)] = np.int64(self.rng.choice(NUMBERS))
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    def set_attr(self):
        attrs = [attr for node in self.nodes for attr in node.attribute]
        attrs = [attr for attr in attrs if attr.HasField("i") or attr.ints]
        number = self.rng.choice(NUMBERS)
        if not attrs or self.rng.random() < 0.2:
            added = helper.make_attribute(self.rng.choice(ATTRS), number)
            self.rng.choice(self.nodes).attribute.append(added)
        elif (attr := self.rng.choice(attrs)).ints:
            attr.ints[self.rng.randrange(len(attr.ints))] = number
        else:
            attr.i = number

    def rearrange(self):
        self._change_messages(self.rng.choice(self.graphs).node, self.rng.choice(self.nodes))

    def reface(self):
        """Changes the inputs or the outputs of a graph or a subgraph."""
        graph = self.rng.choice(self.graphs)
        new = helper.make_empty_tensor_value_info(self.rng.choice(self.names))
        self._change_messages(self.rng.choice([graph.input, graph.output, graph.output]), new)

    def redeclare(self):
        infos = [info for graph in self.graphs for info in (*graph.input, *graph.output)]
        kind = self.rng.choice([TensorProto.FLOAT] * 3 + [TensorProto.INT64, TensorProto.BOOL])
        declared = helper.make_tensor_type_proto(kind, self.rng.choice(SHAPES + OPEN_SHAPES))
        if infos:
            self.rng.choice(infos).type.CopyFrom(declared)

    def rename(self):
        """Gives a value the name of another, which in a subgraph shadows an outer one."""
        graph, new = self.rng.choice(self.graphs), self.rng.choice(self.names)
        old = self.rng.choice([name for node in graph.node for name in node.output] or [""])
        for node in graph.node:
            for field in (node.input, node.output):
                field[:] = [new if name == old else name for name in field]
        for info in graph.output:
            info.name = new if info.name == old else info.name

    def _change_messages(self, field, new):
        messages = [copy.deepcopy(message) for message in field]
        _change_list(self.rng, messages, copy.deepcopy(new))
        del field[:]
        field.extend(messages)
