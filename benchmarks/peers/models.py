"""MiniLM and the light networks of the `onnx` package, with inputs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

from runtime.graph.types import Array

LIGHT = sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/light_*.onnx"))
Network = tuple[onnx.ModelProto, dict[str, Array]]


def with_random_weights(model: onnx.ModelProto, rng: np.random.Generator) -> onnx.ModelProto:
    """The light networks fill their weights with one constant, which would hide mistakes."""
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in [node for node in model.graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        noise = rng.random(shape.tolist(), np.float32)
        fan_in = np.prod(shape[1:]) if np.prod(shape[:-2]) > 1 or len(shape) == 2 else shape[-1]
        is_filter = len(shape) > 1 and np.prod(shape[1:]) > 1
        weight = (noise - 0.5) * np.float32(4 / np.sqrt(fan_in)) if is_filter else 0.5 + noise / 4
        model.graph.initializer.append(numpy_helper.from_array(weight, node.output[0]))
        model.graph.node.remove(node)
    # Old files list their weights as inputs too, which would keep them from being folded.
    weights = {tensor.name for tensor in model.graph.initializer}
    for given in [given for given in model.graph.input if given.name in weights]:
        model.graph.input.remove(given)
    model.ir_version = max(model.ir_version, 4)
    return model


def light_network(path: Path) -> Network:
    rng = np.random.default_rng(0)
    model = with_random_weights(onnx.load(path), rng)
    (image,) = model.graph.input
    shape = [dim.dim_value for dim in image.type.tensor_type.shape.dim]
    return model, {image.name: rng.standard_normal(shape, np.float32)}


def minilm(file: str) -> Network:
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    ids = np.random.default_rng(0).integers(1000, 20000, (1, 128))
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return model, inputs


def networks() -> Iterator[tuple[str, Network]]:
    yield "minilm", minilm("model.onnx")
    for path in LIGHT:
        yield path.stem.removeprefix("light_"), light_network(path)
