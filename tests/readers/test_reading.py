import json
import zipfile

import jsonschema
import ml_dtypes
import numpy as np
import onnx
from onnx import parser

from runtime import compile_graph, onnx_backend, read_model, write_sink
from runtime.readers.json_files.schemas import json_schema
from tests.support.documents import (
    DATA,
    EXAMPLES,
    outputs_of,
    read,
    read_bytes,
    sink_json,
    tensor,
)

CNN = DATA / "onnx" / "branches_cnn"
TEXT = """<ir_version: 9, opset_import: ["" : 18, "local" : 1]>
scaled (float[N] x, float[1] gain) => (float[N] y) <float[1] gain = {3.0}> {
    doubled = local.twice(x)
    y = Mul(doubled, gain)
}
<opset_import: ["" : 18], domain: "local">
twice (a) => (b) { b = Add(a, a) }
"""


def assert_is_the_cnn(model):
    sink = model if hasattr(model, "tasks") else compile_graph(model)
    (found,) = outputs_of(sink, dict(np.load(CNN / "inputs_0.npz"))).values()
    (expected,) = np.load(CNN / "outputs_0.npz").values()
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


def test_onnx_text_with_a_function_and_an_initializer_that_is_also_an_input():
    graph = read_bytes(TEXT.encode())
    for inputs, expected in (({"x": [1.0, 2.0]}, [6, 12]), ({"x": [1.0], "gain": [5.0]}, [10])):
        assert outputs_of(compile_graph(graph, inputs=inputs), inputs)["y"].tolist() == expected


def test_the_onnx_backend_follows_changes_of_shape():
    prepared = onnx_backend.prepare(parser.parse_model(TEXT))
    for x in ([1, 2], [3, 4], [5]):
        assert prepared.run([np.array(x, np.float32)])["y"].tolist() == [6 * value for value in x]


def test_external_weights_are_found_beside_the_model_or_in_a_zip(tmp_path):
    model = tmp_path / "model.onnx"
    onnx.save(onnx.load(CNN / "model.onnx"), model, save_as_external_data=True, location="w.bin")
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for name in ("w.bin", "model.onnx"):
            archive.write(tmp_path / name, f"folder/{name}")
    for paths in ([model], [tmp_path / "w.bin", model], [tmp_path / "both.zip"]):
        assert_is_the_cnn(read_model(*paths))


def test_a_written_sink_names_its_constants_and_fits_the_schema(tmp_path):
    write_sink(compile_graph(read_model(CNN / "model.onnx")), tmp_path / "cnn.json")
    document = json.loads((tmp_path / "cnn.json").read_text())
    assert (tmp_path / document["constants"]).is_file()
    jsonschema.validate(document, json_schema("sink"))
    assert_is_the_cnn(read_model(tmp_path / "cnn.json"))


def test_values_that_json_has_no_numbers_for_survive_writing(tmp_path):
    tensors = {
        "odd": tensor([3], value=["nan", "-inf", 0.1]),
        "wide": tensor([2], "uint64", value=[1, 2**64 - 1]),
        "brain": tensor([300], "bfloat16", value=0.3),
        "none": tensor([0, 2], value=[]),
    }
    write_sink(read(sink_json(tensors, outputs=" ".join(tensors))), tmp_path / "sink.json")
    odd, wide, brain, none = outputs_of(read_model(tmp_path / "sink.json")).values()
    np.testing.assert_array_equal(odd, np.array([np.nan, -np.inf, 0.1], np.float32))
    assert (wide.tolist(), none.shape) == ([1, 2**64 - 1], (0, 2))
    assert (brain == ml_dtypes.bfloat16(0.3)).all()


def test_the_samples_and_examples_fit_their_schemas():
    documents = [
        json.loads(path.read_text("utf-8"))
        for path in (*DATA.glob("sinks/*.json"), *EXAMPLES.rglob("*.json"))
    ]
    models = [document for document in documents if "format" in document]
    assert {model["format"] for model in models} == {"tasksink.graph", "tasksink.sink"}
    for model in models:
        schema = json_schema(model["format"].removeprefix("tasksink."))
        jsonschema.Draft202012Validator(schema).validate(model)
