"""Dimensions named by expressions, and the blame for sizes and values that were made up."""

import re

import numpy as np
import pytest

from app.dims import parse_dims, parse_names
from runtime import InputError, Run, check, compile_graph, read_model, write_sink
from runtime.graph.dims import Dims
from runtime.graph.types import ValueType
from tests.support.documents import DATA, kernel, read, sink_json, tensor
from tests.support.modes import finished, in_both_modes
from tests.support.onnx_text import assert_same, graph_of, onnxruntime_outputs, parsed

PAST, NEW = "past_sequence_length", "sequence_length"
TOTAL = f"{PAST} + {NEW}"
# One attention head with a cache of keys, whose mask covers the old tokens and the new.
DECODER = parsed(f"""decoder (int64[batch,{NEW}] ids, int64[batch,"{TOTAL}"] mask,
                              float[batch,{PAST},2] past)
        => (float[batch,{NEW},2] y, float[batch,"{TOTAL}",2] present)
        <float[3,2] table = {{1, 2, -1, 0.5, 3, -2}}, int64[1] one = {{1}}> {{
    x = Gather (table, ids)
    present = Concat <axis = 1> (past, x)
    keys = Transpose <perm = [0, 2, 1]> (present)
    scores = MatMul (x, keys)
    weights = Cast <to = 1> (mask)
    bias = Unsqueeze (weights, one)
    masked = Add (scores, bias)
    shares = Softmax (masked)
    y = MatMul (shares, present)
}}""")
IDS, MASK, CACHE = np.ones((1, 3), np.int64), np.ones((1, 8), np.int64), np.ones((1, 5, 2), "f")


@in_both_modes
@pytest.mark.parametrize(
    ("inputs", "options", "past", "new"),
    [
        ({}, {}, 8, 8),
        ({}, {"dims": {PAST: 0}}, 0, 8),
        ({}, {"dims": {TOTAL: 20, NEW: 1}}, 19, 1),
        ({}, {"dims": {TOTAL: 8}}, 4, 4),
        ({"ids": IDS, "past": CACHE}, {}, 5, 3),
        ({"ids": IDS, "mask": MASK}, {}, 5, 3),
        ({}, {"dynamic": [PAST]}, 8, 8),
        ({}, {"dynamic": [PAST], "dims": {NEW: 1}}, 8, 1),
        ({}, {"dynamic": [TOTAL]}, 8, 8),
        ({"mask": MASK, "past": CACHE}, {"dynamic": [PAST, NEW]}, 5, 3),
    ],
)
def test_a_decoder_with_a_cache_gets_sizes_that_agree(start, inputs, options, past, new):
    run = start(graph_of(DECODER), inputs, **options)
    assert [run.inputs[name].shape[1] for name in ("past", "ids", "mask")] == [
        past,
        new,
        past + new,
    ]
    assert_same(finished(run), onnxruntime_outputs(DECODER, dict(run.inputs)))


@pytest.mark.parametrize("dynamic", [(), (PAST,), (PAST, NEW, "batch")])
def test_a_decoder_with_a_cache_is_proved(dynamic):
    assert check(compile_graph(graph_of(DECODER), dynamic=dynamic)).verdict == "proved"


def test_a_saved_sink_works_an_open_expression_out(tmp_path):
    write_sink(compile_graph(graph_of(DECODER), dims={NEW: 1}, dynamic=[PAST]), tmp_path / "s")
    sink = read_model(tmp_path / "s")
    assert finished(Run(sink, {"past": CACHE}))["present"].shape == (1, 6, 2)
    assert finished(Run(sink, {"mask": MASK}))["present"].shape == (1, 8, 2)


def test_a_given_size_holds_against_its_expression_with_a_notice():
    model = parsed('g (float[n] a, float["n + 1"] b) => (float[] y) { y = Concat <axis=0> (a, b) }')
    sink = compile_graph(graph_of(model), dims={"n": 2, "n + 1": 7})
    assert sink.tensors["y"].type.shape == (9,)
    assert sink.notices == ("Dimension 'n + 1' is given as 7, which does not agree with n = 2.",)


def sizes_of(shape, given):
    sizes, defaults = Dims([ValueType(np.dtype("f"), (1, *shape))]).sizes(given)
    return [sizes[dim] for dim in shape], list(defaults)


@pytest.mark.parametrize(
    ("shape", "given", "sizes", "defaults"),
    [
        (["2*s0", "3*s0"], {}, [16, 24], ["s0"]),
        (["2*s0", "3*s0"], {"2*s0": 6}, [6, 9], []),
        (["2*s0"], {"2*s0": 7}, [7], []),
        (["a + b"], {"a + b": 7}, [7], []),
        (["h", "w", "h*w"], {"h*w": 12, "w": 4}, [3, 4, 12], []),
        (["n", "floor(n/2) + 1", "ceiling(n/2)", "Max(1, n - 9)"], {"n": 7}, [7, 4, 4, 1], []),
        (["n", "((n - 1)//2) + 1", "n**2", "Mod(n, 4)"], {"n": 7}, [7, 4, 49, 3], []),
        (["n", "10 - n"], {"10 - n": 3}, [7, 3], []),
        # Both 40 and 41 would do, so the choice is a default.
        (["n", "n//2"], {"n//2": 20}, [40, 20], ["n"]),
        (["n", "n - 10"], {}, [16, 6], ["n"]),
        (["n", "n-1"], {}, [8, 7], ["n"]),
        (["batch-size", "N/A", "in put", "7"], {}, [8] * 4, ["batch-size", "N/A", "in put", "7"]),
        (["open('x')", "n.real", "1e999*n"], {}, [8] * 3, ["open('x')", "n.real", "1e999*n"]),
    ],
)
def test_expressions_are_worked_out_and_solved(shape, given, sizes, defaults):
    assert sizes_of(shape, given) == (sizes, defaults)


@pytest.mark.parametrize(
    "name", ["n - 10", "1/(n - 3)", "n**99**99", "(" * 30 + "1/n" + ")**8" * 30]
)
def test_an_expression_with_no_size_is_refused(name):
    with pytest.raises(InputError, match=r"it has no size where n = 3.*--dims"):
        sizes_of(["n", name], {"n": 3})


def test_options_take_names_that_have_commas():
    assert parse_dims("a=1,Max(1, (n//2))=4,b=2", "") == {"a": 1, "Max(1, (n//2))": 4, "b": 2}
    assert parse_names("a,Max(1, n),b") == ["a", "Max(1, n)", "b"]


def test_the_declared_shape_of_an_unsupported_operator_is_worked_out():
    model = parsed('g (float[n] x) => (float["2*n + 1"] y) { y = l.Custom (x) }')
    assert compile_graph(graph_of(model), dims={"n": 3}).tensors["y"].type.shape == (7,)


def test_the_notice_names_only_the_unsupported_operators_that_a_run_meets():
    def notices(result):
        text = f"g (float[2] x) => (float[2] y) <float[2] a> {{ a = l.Dead (x) y = {result} (x) }}"
        return "".join(compile_graph(graph_of(parsed(text))).notices)

    assert notices("Neg") == ""
    assert "not supported: l.Live (1, as in 'y'). " in notices("l.Live")


LONG_WINDOW = DATA / "onnx_corners" / "long_window.onnx"
NAMES_THE_DEFAULT = r"'samples' (was defaulted )?to 8.*--dims"


@in_both_modes
def test_a_node_that_does_not_fit_a_default_size_names_it(start):
    with pytest.raises(InputError, match=NAMES_THE_DEFAULT) as caught:
        start(read_model(LONG_WINDOW))
    assert "pads" not in caught.value.cure
    with pytest.raises(InputError, match="pads") as caught:
        start(read_model(LONG_WINDOW), dims={"batch": 1, "samples": 8})
    assert "--dims" not in str(caught.value)
    assert finished(start(read_model(LONG_WINDOW), dims={"samples": 12}))["y"].shape == (1, 1, 1)


def test_a_node_that_fits_no_size_keeps_its_own_cure():
    model = parsed("g (float[n] a, int64[n] b) => (float[] y) { y = Add (a, b) }")
    with pytest.raises(InputError, match="Cast") as caught:
        compile_graph(graph_of(model))
    assert "--dims" not in str(caught.value)


def test_an_array_that_does_not_fit_a_default_size_names_it():
    with pytest.raises(InputError, match=rf"Input 'ids'.*'{NEW}' to 8.*--dims"):
        Run(compile_graph(graph_of(DECODER)), {"ids": IDS})


ELEVENTH = "g (float[1,samples] x) => (float[] y) <int64 i = {10}> { y = Gather <axis=1> (x, i) }"
IN_A_BRANCH = """g (float[1,samples] x, bool c) => (float[] y) <int64[2] shape = {3, 4}> {
    y = If (c) <then_branch = a () => (float[] r) { r = Reshape (x, shape) },
                else_branch = b () => (float[] s) { s = Neg (x) }>
}"""
DIVIDED = "g (int64[64] a, int64[64] b) => (int64[] y) { c = Abs (b) y = Div (a, c) }"
SPURIOUS = [
    (ELEVENTH, {}, (), NAMES_THE_DEFAULT),
    (ELEVENTH, {}, ["samples"], NAMES_THE_DEFAULT),
    (IN_A_BRANCH, {"c": True}, (), NAMES_THE_DEFAULT),
    (DIVIDED, {}, (), r"depends on 'b', whose values were generated \(integers are 0 or 1\)"),
]
CERTAIN = [
    (ELEVENTH, {"x": np.ones((1, 8), "f")}),
    (ELEVENTH.replace("samples", "8"), {}),
    (DIVIDED, {"b": np.zeros(64, np.int64)}),
]


def failure_of(run):
    run.resume()
    return run.failure


@in_both_modes
@pytest.mark.parametrize(("text", "inputs", "dynamic", "words"), SPURIOUS)
def test_a_failure_names_what_was_made_up(start, text, inputs, dynamic, words):
    failure = failure_of(start(graph_of(parsed(text)), inputs, dynamic=dynamic))
    assert failure.may_be_spurious
    assert re.search(words, failure.message)


@in_both_modes
@pytest.mark.parametrize(("text", "inputs"), CERTAIN)
def test_a_failure_that_nothing_made_up_can_cause_is_the_models(start, text, inputs):
    failure = failure_of(start(graph_of(parsed(text)), inputs))
    assert not failure.may_be_spurious
    assert "may not be at fault" not in failure.message


@pytest.mark.parametrize(("text", "inputs", "dynamic", "words"), SPURIOUS)
def test_a_check_is_inconclusive_about_what_was_made_up(tmp_path, text, inputs, dynamic, words):
    write_sink(compile_graph(graph_of(parsed(text)), dynamic=dynamic), tmp_path / "s")
    report = check(read_model(tmp_path / "s"), inputs)
    assert report.verdict == "inconclusive"
    assert any(re.search(words, finding.message) for finding in report.findings)


@pytest.mark.parametrize(("text", "inputs"), CERTAIN)
def test_a_check_still_finds_a_certain_failure(text, inputs):
    assert check(compile_graph(graph_of(parsed(text)), inputs=inputs), inputs).verdict == "faulty"


def test_a_loop_that_a_default_size_makes_endless_is_inconclusive():
    model = parsed("""g (float[1,samples] x) => (int64 y) <int64 zero = {0}, int64 hop = {16}> {
        size = Size (x)
        step = Div (size, hop)
        y = Loop ("", "", zero) <body = b (int64 i, bool c, int64 at) => (bool d, int64 next) {
            next = Add (at, step)
            d = Less (next, size)
        }>
    }""")
    assert check(compile_graph(graph_of(model), dims={"samples": 8})).verdict == "faulty"
    report = check(compile_graph(graph_of(model)))
    assert report.verdict == "inconclusive"
    assert any(re.search(NAMES_THE_DEFAULT, finding.message) for finding in report.findings)


def test_reading_a_freed_tensor_is_the_sinks_fault_at_any_size():
    tensors = {name: tensor(["n"]) for name in "xay"}
    tasks = kernel("Neg", "x", "a"), kernel("Abs", "a", "y", frees=["a"]), kernel("Neg", "a", "y")
    failure = failure_of(Run(read(sink_json(tensors, *tasks, inputs=["x"], outputs="y"))))
    assert "already freed" in failure.message
    assert not failure.may_be_spurious
