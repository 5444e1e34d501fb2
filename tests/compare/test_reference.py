"""A comparison with a reference names the operator that is wrong, and no other."""

import io
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from runtime import InputError, compare_reference, compile_graph, read_model
from runtime.dumps.run_dumps import RUN_DUMPS
from runtime.readers.arrays import read_arrays
from tests.support.documents import DATA, EXAMPLES, graph_json, node, read, run_to_end, tensor
from tests.support.onnx_text import graph_of, parsed

BERT = DATA / "onnx" / "bert_dynamic_axes"
X = {"x": np.linspace(-2, 2, 16, dtype=np.float32).reshape(4, 4)}
CHAIN = """g (float[4,4] x) => (float[4,4] y) <float two = {2}, int64[2] s = {4,4}> {
  k = Sqrt(two)  k2 = Neg(k)  a = Mul(x, k2)  b = Erf(a)  c = Identity(b)  d = Reshape(c, s)
  e = Exp(d)  f = Sin(b)  y = Add(e, f) }"""
LOOP = """g (float[4,4] x) => (float[4,4] y) <int64 n = {3}, bool go = {1}> {
  z = Loop(n, go, x) <body = b (int64 i, bool c, float[4,4] v) => (bool c2, float[4,4] w) {
    c2 = Identity(c)  t = Sin(v)  w = Add(t, v) }>
  y = Neg(z) }"""


def every_value(model, inputs):
    exposed = onnx.ModelProto.FromString(model.SerializeToString())
    made = [name for n in model.graph.node for name in n.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in made)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(exposed.SerializeToString(), options)
    return dict(zip(made, session.run(None, inputs), strict=True))


def differing(found):
    return [row.tensor for row in found.tensors if not row.agrees]


def chain_against(old="", new=""):
    return graph_of(parsed(CHAIN)), every_value(parsed(CHAIN.replace(old, new)), X)


@pytest.mark.parametrize("dynamic", [False, True])
def test_bert_pairs_all_its_values_and_a_replaced_operator_is_named(dynamic):
    model, inputs = onnx.load(BERT / "model.onnx"), read_arrays(BERT / "inputs_0.npz")
    graph = ours = read_model(BERT / "model.onnx")
    if dynamic:
        ours = compile_graph(graph, inputs=[inputs, read_arrays(BERT / "inputs_1.npz")])
    sound = compare_reference(ours, every_value(model, inputs), inputs)
    assert (sound.agrees, sound.first) == (True, None)
    assert dynamic or sound.unpaired == []
    planted = [n for n in model.graph.node if n.op_type == "Softmax"][-1]
    planted.op_type = "Hardmax"
    reference = every_value(model, inputs)
    found = compare_reference(ours, reference, inputs)
    assert (found.first.name, found.suspects) == (planted.name, [])
    assert len(differing(found)) > 5
    assert differing(compare_reference(ours, reference, inputs, isolate=True)) == planted.output


@pytest.mark.parametrize(
    ("old", "new", "wrong", "has_task"),
    [("Erf", "Tanh", "b", True), ("Sqrt", "Exp", "k", False), ("Identity", "Abs", "c", False)],
)
def test_a_kernel_a_folded_node_and_an_alias_are_each_blamed_alone(old, new, wrong, has_task):
    graph, reference = chain_against(old, new)
    first = compare_reference(graph, reference, X).first
    assert (first.tensor, first.op, first.task is not None) == (wrong, old, has_task)
    assert differing(compare_reference(graph, reference, X, isolate=True)) == [wrong]


def test_a_wrong_shape_is_blamed_on_its_operator_and_not_on_the_folded_shape():
    text = """g (float[4,4] x) => (float y, int64[2] s) {
      a = Concat<axis = 0>(x, x)  s = Shape(a)  y = ReduceSum<keepdims = 0>(a) }"""
    reference = every_value(parsed(text.replace("axis = 0", "axis = 1")), X)
    found = compare_reference(graph_of(parsed(text)), reference, X)
    assert (differing(found), found.first.op) == (["s", "a"], "Concat")


def test_the_figures_are_numpy_s():
    graph, reference = chain_against("Erf", "Tanh")
    ours, theirs = chain_against()[1]["b"].ravel(), reference["b"].ravel()
    row, gaps = compare_reference(graph, reference, X).first, abs(ours - theirs)
    cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
    expected = [gaps.max(), (gaps / abs(theirs)).max(), cosine]
    assert [row.max_abs_error, row.max_rel_error, row.cosine] == pytest.approx(expected, 1e-4)
    assert compare_reference(graph, reference, X, atol=1).agrees
    reference["a"][0, 0] = np.nan
    row = compare_reference(graph, reference, X, atol=1).first
    assert (row.tensor, row.nans, row.reference_nans) == ("a", 0, 1)


def test_where_the_reference_has_a_gap_the_tasks_in_it_are_suspects():
    graph, reference = chain_against("Erf", "Tanh")
    found = compare_reference(graph, {name: reference[name] for name in "aey"}, X)
    tasks = compile_graph(graph).tasks
    assert (found.first.tensor, [tasks[t].op for t in found.suspects]) == ("e", ["Erf"])
    assert sorted(found.uncompared) == ["b", "f"]


def test_other_inputs_are_not_blamed_on_an_operator():
    graph, reference = chain_against()
    assert compare_reference(graph, reference | X).agrees
    assert "no operator can be blamed" in compare_reference(graph, reference).summary
    other = compare_reference(graph, reference | X, {"x": -X["x"]})
    assert (other.first.tensor, other.first.task) == ("x", None)


@pytest.mark.parametrize("isolate", [False, True])
def test_a_loop_s_values_pair_by_occurrence(isolate):
    sines, value = [], X["x"]
    for number in range(3):
        sines.append(np.sin(value) + (number == 1))
        value = sines[-1] + value
    numbered = {f"t#{number}": sine for number, sine in enumerate(sines)}
    for reference in numbered, {"t": np.stack(sines)}:
        reference |= {"z": value, "y": -value}
        found = compare_reference(graph_of(parsed(LOOP)), reference, X, isolate=isolate)
        assert (found.first.tensor, found.first.occurrence, found.unpaired) == ("t", 1, [])
        assert (differing(found) == ["t"]) == isolate
    assert compare_reference(graph_of(parsed(LOOP)), every_value(parsed(LOOP), X), X).agrees


def test_in_float16_a_fault_stands_out_from_the_drift():
    half = parsed(CHAIN.replace("float two = {2}", "float16 two = {16384}").replace("t[", "t16["))
    assert compare_reference(graph_of(half), chain_against()[1], X).agrees
    found = compare_reference(graph_of(half), chain_against("Erf", "Tanh")[1], X, isolate=True)
    assert differing(found) == ["b"]


def test_in_int8_a_fault_stands_out_from_the_drift(tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(BERT / "model.onnx", tmp_path / "int8.onnx")
    inputs = read_arrays(BERT / "inputs_0.npz")
    paths = BERT / "model.onnx", tmp_path / "int8.onnx"
    for ours, theirs in paths, paths[::-1]:
        graph, model = read_model(ours), onnx.load(theirs)
        assert compare_reference(graph, every_value(model, inputs), inputs, isolate=True).agrees
        planted = [n for n in model.graph.node if n.op_type == "Softmax"][-1]
        planted.op_type = "Hardmax"
        found = compare_reference(graph, every_value(model, inputs), inputs, isolate=True)
        assert differing(found) == planted.output


def test_a_folder_and_its_zip_pair_by_the_names_that_files_can_have(tmp_path):
    nodes = node("Neg", "x", "/a/b:0"), node("Abs", "/a/b:0", "y")
    graph = read(graph_json({"x": tensor([4, 4])}, "x", "y", *nodes))
    (folder := tmp_path / "golden").mkdir()
    for name, array in {"_a_b_0": -X["x"], "out": abs(X["x"]), "other": 1, **X}.items():
        np.save(folder / name, array)
    (folder / "notes.txt").write_text("From the device.")
    for path in folder, shutil.make_archive(folder, "zip", tmp_path, "golden"):
        found = compare_reference(graph, path, names={"out": "y"})
        assert [(row.tensor, row.agrees) for row in found.tensors] == [
            (name, True) for name in ("x", "/a/b:0", "y")
        ]
        assert [Path(key).name for key in found.unpaired] == ["other"]
    with pytest.raises(InputError, match="none of its arrays pairs"):
        compare_reference(graph, {"other": 1})
    with pytest.raises(InputError, match="no tensor 'z'"):
        compare_reference(graph, folder, names={"out": "z"})


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize(
    "example", ["while_if.onnx", "label_loop.json", "training.json", "jobs/tensor_parallel"]
)
def test_a_dump_agrees_with_its_model_until_a_file_is_changed(example, has_names, tmp_path):
    model = read_model(EXAMPLES / example)
    given = (EXAMPLES / example).with_suffix(".inputs.npz")
    inputs = read_arrays(given) if given.exists() else None
    sink = model if hasattr(model, "tasks") else compile_graph(model, inputs=inputs)
    dump = RUN_DUMPS["tensors"].render(run_to_end(sink, inputs, seed=3), weights=False)
    zipfile.ZipFile(io.BytesIO(dump)).extractall(tmp_path)
    for names in () if has_names else list(tmp_path.rglob("names.json")):
        names.unlink()
    for isolate in False, True:
        assert compare_reference(model, tmp_path, inputs, isolate=isolate).agrees
    results = (
        p
        for p in tmp_path.rglob("*.output.0.*")
        if p.name.startswith(("Add.", "Mul.", "Gemm.", "MatMul."))
    )
    changed = max(path for path in results if np.load(path).dtype.kind == "f")
    np.save(changed, np.load(changed) + 1)
    found = compare_reference(model, tmp_path, inputs)
    assert (len(differing(found)), found.first.task) == (1, int(changed.name.split(".")[2]))


def test_a_run_that_hangs_does_not_agree():
    sink = read_model(EXAMPLES / "hazards" / "starved_queue.json")
    name, value = next((n, t.value) for n, t in sink.tensors.items() if sink.layout.is_constant(n))
    found = compare_reference(sink, {name: value})
    assert (found.agrees, found.first, found.status) == (False, None, "deadlocked")


def test_arrays_are_read_one_at_a_time(tmp_path):
    nodes = [node("Neg", f"t{at}", f"t{at + 1}") for at in range(60)]
    graph = read(graph_json({"t0": tensor([2**16])}, "t0", "t60", *nodes))
    np.savez(tmp_path / "all", **{f"t{at}": np.full(2**16, (-1.0) ** at) for at in range(61)})
    tracemalloc.start()
    found = compare_reference(graph, tmp_path / "all.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.agrees, len(found.tensors)) == (True, 61)
    assert peak < (tmp_path / "all.npz").stat().st_size / 2
