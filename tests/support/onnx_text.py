"""ONNX models from text, and onnxruntime's answer for them."""

import numpy as np
import onnx
import onnxruntime

from tests.support.documents import read_bytes


def parsed(text, opsets='"" : 18, "l" : 1', ir_version=10):
    return onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{opsets}]>\n{text}")


def graph_of(model):
    return read_bytes(model.SerializeToString())


def onnxruntime_outputs(model, inputs):
    """`model` is a proto or a path."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-4, atol=1e-5, strict=True)
