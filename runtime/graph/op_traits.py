"""Sets of operators that share a trait which the compiler or the checker needs to know."""

import re

# Each writes its first input in place, and its output names that same variable.
ASSIGN_OPS = frozenset({"Assign", "AssignAdd", "AssignSub"})
QUEUE_OPS = frozenset(
    {"GetNext", "TensorsQueueClear", "TensorsQueueGet", "TensorsQueuePut", "TensorsQueueSize"}
)
# Each with the `op` of its task.
COLLECTIVE_OPS = {
    "AllGather": "all_gather",
    "AllReduce": "all_reduce",
    "AlltoAll": "all_to_all",
    "Barrier": "barrier",
    "Broadcast": "broadcast",
    "Reduce": "reduce",
    "ReduceScatter": "reduce_scatter",
}
COMMUNICATION_OPS = frozenset({*COLLECTIVE_OPS, "Receive", "Send"})
# They have side effects.
EFFECT_OPS = ASSIGN_OPS | QUEUE_OPS | COMMUNICATION_OPS | {"Fail"}
CLEAN_OPS = frozenset({"AtomicAddrClean", "MemSet"})
# Positions of the outputs and the workspaces that a kernel adds to, in MindSpore's spelling.
CLEAN_ATTRS = ("atomic_output_clean_indexs", "atomic_workspace_clean_indexs")
CONTROL_OPS = frozenset({"Call", "If", "Loop", "Scan"})
# They only give their first input's bytes another shape.
NOP_OPS = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
# Each element of the result depends only on the same element of every input of its size.
ELEMENTWISE_OPS = ASSIGN_OPS | frozenset({
    "Abs", "Acos", "Acosh", "Add", "And", "Asin", "Asinh", "Atan", "Atanh", "Bernoulli", "BitCast",
    "BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "Cast", "CastLike", "Ceil",
    "Celu", "Clip", "Cos", "Cosh", "DequantizeLinear", "Div", "Dropout", "Elu", "Equal", "Erf",
    "Exp", "Expand", "Expm1", "Floor", "Gelu", "Greater", "GreaterOrEqual", "HardSigmoid",
    "HardSwish", "IsInf", "IsNaN", "LeakyRelu", "Less", "LessOrEqual", "Log", "Log1p", "Max",
    "Mean", "Min", "Mish", "Mod", "Mul", "Neg", "Not", "Or", "PRelu", "Pow", "QuantizeLinear",
    "Reciprocal", "Relu", "Round", "Selu", "Shrink", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus",
    "Softsign", "Sqrt", "Sub", "Sum", "Swish", "Tan", "Tanh", "ThresholdedRelu", "Trilu", "Where",
    "Xor",
})  # fmt: skip
# These have kernels that update their first input, where the output is declared to be that tensor.
IN_PLACE_OPS = frozenset({
    "BatchNormalization", "CumProd", "CumSum", "GroupNormalization", "InstanceNormalization",
    "LayerNormalization", "LogSoftmax", "RMSNormalization", "RotaryEmbedding", "Scatter",
    "ScatterElements", "ScatterND", "Softmax", "TensorScatter",
})  # fmt: skip
# Those that never become a kernel, and so are not in the operator library.
STRUCTURAL_OPS = CONTROL_OPS | QUEUE_OPS | CLEAN_OPS | COMMUNICATION_OPS | {"Constant", "Depend"}
# The position of an input of which only the shape or the dtype is used.
TYPE_ONLY_INPUT = {"CastLike": 1} | dict.fromkeys(
    ("EyeLike", "RandomNormalLike", "RandomUniformLike", "Shape", "Size"), 0
)
# The names in Ascend's graph engine, MindSpore, onnxruntime and PyTorch.
_COLLECTIVE = re.compile(
    r"all_?(reduce|gather|to_?all)|reduce_?scatter|neighbor_?exchange|batch_?isend"
    r"|(^|[.:])(hcom|[hn]ccl|c10d|collective|distcomm|innercomm)"
    r"|(^|[.:])(broadcast|reduce|i?send|i?recv|receive)$",
    re.IGNORECASE,
)


def is_collective_op(op: str) -> bool:
    return bool(_COLLECTIVE.search(op))
