"""ONNX's own node test cases, through the real compiler and device."""

import json
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from runtime import InputError, onnx_backend

KNOWN_FAILURES = json.loads(Path(__file__).with_name("known_failures.json").read_text())


def is_in_scope(model):
    types = [value.type for value in (*model.graph.input, *model.graph.output)]
    are_numbers = all(t.tensor_type.elem_type not in (0, onnx.TensorProto.STRING) for t in types)
    return are_numbers and all(entry.domain in ("", "ai.onnx") for entry in model.opset_import)


def as_array(value):
    return (
        onnx.numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else np.asarray(value)
    )


def is_close(found, expected, case):
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return False
    # ONNX's own runner allows bfloat16 two units in the last place.
    rtol = max(case.rtol, 2**-6) if found.dtype.name == "bfloat16" else case.rtol
    wide = complex if found.dtype.kind == "c" else float
    return np.allclose(found.astype(wide), expected.astype(wide), rtol, case.atol, equal_nan=True)


def passes(case):
    for inputs, outputs in case.data_sets:
        try:
            found = onnx_backend.run_model(case.model, list(map(as_array, inputs)))
        except (InputError, RuntimeError):
            return False
        if not all(
            is_close(one, as_array(other), case) for one, other in zip(found, outputs, strict=True)
        ):
            return False
    return True


def test_the_cases_that_fail_are_few_and_are_those_on_the_list():
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if is_in_scope(case.model)]
        failing = sorted(case.name for case in cases if not passes(case))
    assert failing == sorted(name for names in KNOWN_FAILURES.values() for name in names)
    assert len(cases) > 2000
    assert len(failing) < 0.05 * len(cases)
