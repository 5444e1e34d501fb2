"""Files as people save and type them give the same values, and other files are named."""

import bz2
import gzip
import io
import json
import os
import pickle
import tarfile
import threading
import zipfile

import numpy as np
import onnx
import pytest

from runtime import EagerRun, InputError, Run, compile_graph, read_model, write_sink
from runtime.dumps.arrays import npy_bytes
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.readers.arrays import arrays_in
from runtime.readers.bundle import File
from tests.support import om_files
from tests.support.documents import (
    DATA,
    body,
    constant,
    graph_json,
    kernel,
    node,
    outputs_of,
    read,
    read_bytes,
    sample_sink,
    sink_json,
    task,
    tensor,
)

NAMES = ["输出", "выход", "مخرج", "é\N{SMILING FACE WITH HALO}"]
NEGATION = sink_json(
    {"x": tensor([2]), "y": tensor([2])}, kernel("Neg", "x", "y"), inputs=["x"], outputs="y"
)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def tarred():
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return content.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("escaped", [False, True])
def test_json_opens_in_the_encodings_that_editors_save(encoding, escaped):
    document = sink_json(dict.fromkeys(NAMES, constant([1.5])), outputs=" ".join(NAMES))
    text = json.dumps(document, indent=1, ensure_ascii=escaped).replace("\n", "\r\n")
    assert outputs_of(read_bytes(text.encode(encoding))) == dict.fromkeys(NAMES, 1.5)


def test_onnx_text_opens_as_powershell_saves_it():
    text = '<ir_version: 9, opset_import: ["" : 18]>\r\ng (float[1] x) => (float[1] y) {y = Neg(x)}'
    assert outputs_of(compile_graph(read_bytes(text.encode("utf-16"))), {"x": [2]})["y"] == -2


def test_a_graphs_operators_and_dtypes_may_be_in_any_letter_case():
    document = graph_json(
        {"x": tensor([2], "Float32"), "go": constant(True, "BOOL")},
        "x",
        "y",
        node("MATMUL", "x x", "square"),
        node("cast", "square", "whole", to="Int32"),
        node("bitshift", "bits one", "twice", direction="LEFT"),
        node("Cast", "whole", "bits", to="UINT8"),
        node("constant", "", "one", value=constant(1, "UInt8")),
        node("if", "go", "y", then_branch=body("", "twice"), else_branch=body("", "one")),
    )
    assert outputs_of(compile_graph(read(document)), {"x": [3, 4]})["y"] == 50


def test_a_sink_may_have_other_letter_cases_and_numbers_as_spreadsheets_write_them():
    document = sink_json(
        {"x": tensor([2.0], "FLOAT32", value=[1, -2]), "y": tensor([2], offset=0.0)},
        task("Kernel", 1.0, op="relu", inputs=["x"], outputs=["y"]),
        outputs="y",
        queues={"q": {"size": 1, "dtype": "Int8", "shapes": [[1]]}},
    )
    sink = read(document | {"version": 1.0, "$schema": "sink.schema.json"})
    assert (sink.tasks[0].op, sink.tasks[0].stream) == ("Relu", 1)
    assert (sink.tensors["y"].type.shape, sink.tensors["y"].offset) == ((2,), 0)
    assert outputs_of(sink)["y"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "content",
    [
        npy_bytes(np.array([1, -2], ">f4")),
        npy_bytes(np.array([1, -2], np.int64)),
        zipped(**{"x.npy": npy_bytes(np.array([1, -2], np.float16))}),
        zipped(**{"arr_0.npy": npy_bytes(np.array([1, -2], np.float64))}),
        b"[[1, -2]]",
        '{"x": [1.0, -2e0]}'.encode("utf-16"),
    ],
    ids=["big-endian", "integers", "by name", "savez", "JSON list", "UTF-16"],
)
def test_inputs_open_in_each_of_their_forms(content):
    inputs = arrays_in(File.of("inputs", content))
    assert outputs_of(read(NEGATION), inputs)["y"].tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("dtype", "values"),
    [("int64", [2**53 + 1, 1.0]), ("uint64", [2**63 + 1, 1]), ("uint64", [2**64 - 1, 0.0])],
)
def test_large_integers_in_json_keep_every_digit(dtype, values):
    sink = read(sink_json({"x": tensor([2], dtype, value=values)}, inputs=["x"], outputs="x"))
    inputs = arrays_in(File.of("inputs", json.dumps([values[::-1]]).encode()))
    assert outputs_of(sink)["x"].tolist() == values
    assert outputs_of(sink, inputs)["x"].tolist() == values[::-1]


def test_a_zip_may_have_windows_separators_and_tells_of_arrays_that_are_not_read():
    document = sink_json({"w": tensor([1], stored="0")}, outputs="w", constants="c/w.npy")
    members = {"d\\s": " " * 5000 + json.dumps(document), "d\\c\\w.npy": npy_bytes(np.ones(1))}
    sink = read_bytes(zipped(**members, spare=npy_bytes(np.zeros(1)), readme="{}"))
    assert outputs_of(sink)["w"] == 1
    assert [notice.split()[0] for notice in sink.notices] == ["'spare'"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="This system has no named pipes.")
def test_a_model_may_come_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[json.dumps(NEGATION)], daemon=True).start()
    assert outputs_of(read_model(pipe), {"x": [1, 2]})["y"].tolist() == [-1, -2]


def test_a_computed_tensor_that_is_not_as_declared_gets_a_notice():
    tensors = {"x": tensor([2]), "h": tensor([7], "int8")}
    graph = read(graph_json(tensors, "x", "y", node("Neg", "x", "h"), node("Abs", "h", "y")))
    assert compile_graph(graph).notices == (
        "Tensor 'h' is declared as int8[7], but is float32[2].",
    )


def test_rounding_an_input_gets_a_notice_only_if_digits_are_lost():
    assert Run(read(NEGATION), {"x": [0.1, np.nan]}).notices == []
    assert Run(read(NEGATION), {"0": [0.1, np.pi]}).notices == [
        "Input 'x' is rounded from float64 to float32."
    ]


@pytest.mark.parametrize(
    ("content", "place", "named"),
    [
        (b'{\n "a": 1,\n}', "line 2, column 8", "trailing comma"),
        (b'{"a": [1,\r\n  2 ,\r\n]}', "line 2, column 5", "trailing comma"),
        (b'{"a": 1,\n  // why\n "b": 2}', "line 2, column 3", "comment"),
        (b"# why\n{}", "line 1, column 1", "comment"),
        (b"```json\n{}\n```", "line 1, column 1", "Markdown fence"),
        (b"{'a': 1}", "line 1, column 2", "double quotes"),
        (b'{"a": {"b": "{\\"b\\": "}, "b": 1,\n "\\u0062": 2}', "line 2, column 2", "'b' twice"),
        (b'{"a": "\\\\ud800",\n "b": "\\ud800"}', "line 2, column 7", "surrogate"),
        ('\ufeff{"é":\n "'.encode() + 'é"}'.encode("latin-1"), "line 2, column 3", "UTF-8"),
        (b'{"a": 1}\n{"a": 2}', "line 2, column 1", "follows the first"),
    ],
)
def test_json_that_is_refused_is_refused_with_its_line_and_column(content, place, named):
    with pytest.raises(InputError, match=f"{place}: .*{named}"):
        read_bytes(content)


MISTAKEN = {
    "Git LFS pointer": [LFS_POINTER, LFS_POINTER.decode().encode("utf-16")],
    "saved web page": [
        b"\n<!DOCTYPE html><html>",
        b"<!-- saved from url=(0014)about:internet -->\r\n<HTML>",
        b'<?xml version="1.0"?>\n<html xmlns="">',
        b"From: <Saved by Blink>\r\n",
    ],
    "server's error": [
        b"Entry not found",
        b'<?xml version="1.0"?>\n<Error><Code>',
        b"404: Not Found",
    ],
    "PyTorch checkpoint": [zipped(**{"m/data.pkl": b"", "m/version": b"3"}), pickle.dumps({}, 5)],
    "MindSpore checkpoint": [(DATA / "dense.ckpt").read_bytes()],
    "safetensors checkpoint": [size.to_bytes(8, "little") + b'{"w":' for size in (123, 91, 800)],
    "GGUF checkpoint": [b"GGUF\3\0\0\0"],
    "Keras checkpoint": [b"\x89HDF\r\n\x1a\n"],
    "unfinished download": [bytes(5000)],
    "empty": [b"", b"\xef\xbb\xbf\r\n"],
    "gzip": [gzip.compress(b"{}")],
    "not a zip": [bz2.compress(b"{}"), tarred()],
}


@pytest.mark.parametrize("named", MISTAKEN)
def test_a_file_given_by_mistake_is_named_as_a_model_and_as_inputs(named):
    for content in MISTAKEN[named]:
        with pytest.raises(InputError, match=named):
            read_bytes(content)
        with pytest.raises(InputError, match=named):
            arrays_in(File.of("inputs", content))


WHOLE = {
    "onnx": (DATA / "onnx" / "while_if" / "model.onnx").read_bytes,
    "mindir": (DATA / "mindir" / "while_loop" / "model.mindir").read_bytes,
    "om": om_files.two_streams().build,
    "json": lambda: json.dumps(NEGATION | {"name": "输出" * 9}, ensure_ascii=False).encode(),
    "zip": lambda: zipped(model=json.dumps(NEGATION)),
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_download_is_named_as_cut_short_wherever_it_ends(kind):
    content = WHOLE[kind]()
    for length in range(16, len(content) - 100, 1 + len(content) // 200):
        with pytest.raises(InputError, match="cut short"):
            read_bytes(content[:length])


def test_arrays_and_dumps_are_named_as_cut_short_too():
    array = npy_bytes(np.arange(99))
    for content in array[:40], array[:-1], zipped(**{"x.npy": array})[:-30]:
        with pytest.raises(InputError, match="cut short"):
            arrays_in(File.of("inputs", content))
    with pytest.raises(InputError, match="cut short"):
        read_bytes(SINK_DUMPS["task-info"].render(sample_sink("diamond"))[:90])


@pytest.mark.parametrize(("weights", "named"), [(LFS_POINTER, "LFS"), (b"\x80\x02", "cut short")])
def test_the_file_of_weights_is_named_when_it_is_the_one_at_fault(tmp_path, weights, named):
    model = onnx.load(DATA / "onnx" / "branches_cnn" / "model.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    (tmp_path / "w.bin").write_bytes(weights)
    with pytest.raises(InputError, match=f"'w.bin'.*{named}"):
        read_model(tmp_path / "m.onnx")


def test_a_zip_whose_directory_points_before_its_start_is_named_as_damaged():
    content = bytearray(zipped(**{"x.npy": npy_bytes(np.arange(3))}))
    content[-3] = 0x7F
    with pytest.raises(InputError, match="damaged"):
        arrays_in(File.of("inputs", bytes(content)))


def test_a_pointer_is_named_among_the_files_of_a_repositorys_zip():
    with pytest.raises(InputError, match=r"'model'.*LFS"):
        read_bytes(zipped(README=b"A model.", model=LFS_POINTER))


def test_the_positions_of_a_clean_may_have_a_decimal_point():
    relu = node("Relu", "x", "y", atomic_output_clean_indexs=[0.0])
    sink = compile_graph(read(graph_json({"x": tensor()}, "x", "y", relu)))
    assert [task.type for task in sink.tasks] == ["clean", "kernel", "end_graph"]


def test_unread_arrays_are_remembered_through_compiling_and_storing(tmp_path):
    spare = npy_bytes(np.zeros(1))
    document = graph_json({"x": tensor()}, "x", "y", node("Neg", "x", "y"))
    graph = read_bytes(zipped(g=json.dumps(document), a=spare, b=spare))
    write_sink(compile_graph(graph), tmp_path / "sink.json")
    assert Run(read_model(tmp_path / "sink.json")).has_unread_arrays
    assert EagerRun(graph).has_unread_arrays
    assert not compile_graph(read(document)).has_unread_arrays

    of_release_0_1 = "'a.npy' in the zip is not read. To use it, give it as the inputs."
    assert read(sink_json({}, notices=[of_release_0_1])).has_unread_arrays
