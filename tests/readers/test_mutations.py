"""A damaged file gives a result or an `InputError`. FUZZ_CASES=2000 makes a longer search of it."""

import io
import json
import os
import random
import re
from contextlib import suppress
from functools import cache, partial

import msgspec
import numpy as np
import onnx
import pytest

from runtime import Graph, InputError, Run, check, compile_graph, read_model
from runtime.dumps.arrays import npy_bytes, write_arrays
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.dumps.sink_json import write_sink_archive
from runtime.ops.cost import Profile
from runtime.readers.arrays import arrays_in
from runtime.readers.bundle import File
from runtime.readers.detect import read_files
from runtime.readers.json_files.profile import parse_profile
from tests.support import om_files
from tests.support.documents import DATA, EXAMPLES, graph_json, node, read, sample_sink, tensor

CASES = int(os.environ.get("FUZZ_CASES", "40"))
MINDIR = DATA / "mindir"
DOUBLING = graph_json({"x": tensor(["n", 2])}, "x", "y", node("Add", "x x", "y"))
ODD_VALUES = [None, True, -1, 0, 1, 3, 2**31, 2**70, 0.5, "", "x", [], [0], [[]], {}]


def with_a_value_changed(content, rng):
    document = json.loads(content)
    places, holders = [], [document]
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                holders.append(holder[key])
    (holder, key), (other, other_key) = rng.sample(places, 2)
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice([rng.choice(ODD_VALUES), json.loads(json.dumps(other[other_key]))])
    return json.dumps(document).encode()


def with_a_byte_changed(content, rng):
    at = rng.randrange(len(content))
    if rng.random() < 0.1:
        return content[:at]
    byte = rng.choice([content[at] ^ 1 << rng.randrange(8), rng.randrange(256)])
    return content[:at] + bytes([byte]) + content[at + 1 :]


def with_a_word_changed(content, rng):
    word = rng.choice(list(re.finditer(rb"\w+|\n", content)))
    other = rng.choice([b"", b"0", b"-1", b"9" * 30, b"x", b"\n"])
    return content[: word.start()] + other + content[word.end() :]


@cache
def dump(kind):
    return SINK_DUMPS[kind].render(compile_graph(read_model(EXAMPLES / "collatz.json"), streams=1))


def written(write, content):
    write(content, target := io.BytesIO())
    return target.getvalue()


def use_sink(sink, inputs=None):
    for kind in SINK_DUMPS.values():
        kind.render(sink)
    with Run(sink, inputs) as run:
        run.resume(max_steps=200)
        run.state()
    return check(sink, inputs, max_steps=200).verdict


def use_model(content, *others):
    model = read_files([File.of(str(n), part) for n, part in enumerate((content, *others))])
    return use_sink(compile_graph(model) if isinstance(model, Graph) else model)


def use_log(content):
    return use_model(content, dump("task-info"))


def use_inputs(content):
    inputs = arrays_in(File.of("inputs", content))
    return use_sink(compile_graph(read(DOUBLING), inputs=inputs), inputs)


def use_profile(content):
    return use_sink(compile_graph(read(DOUBLING), profile=parse_profile(content.decode())))


# For each reader: a valid file, how to damage it, and how to use it.
ORIGINALS = {
    "graph": ((EXAMPLES / "collatz.json").read_bytes, with_a_value_changed, use_model),
    "graph as text": ((EXAMPLES / "decoder.json").read_bytes, with_a_byte_changed, use_model),
    "views": ((EXAMPLES / "eager_views.json").read_bytes, with_a_value_changed, use_model),
    "sink": ((EXAMPLES / "switch_loop.json").read_bytes, with_a_value_changed, use_model),
    "queues": ((EXAMPLES / "queue_pipeline.json").read_bytes, with_a_value_changed, use_model),
    "zip": (
        lambda: written(write_sink_archive, sample_sink("diamond")),
        with_a_byte_changed,
        use_model,
    ),
    "onnx": ((EXAMPLES / "while_if.onnx").read_bytes, with_a_byte_changed, use_model),
    "onnx text": (
        lambda: onnx.printer.to_text(onnx.load(EXAMPLES / "mask_select.onnx")).encode(),
        with_a_word_changed,
        use_model,
    ),
    "mindir": ((MINDIR / "while_loop" / "model.mindir").read_bytes, with_a_byte_changed, use_model),
    "om": (om_files.two_streams().build, with_a_byte_changed, use_model),
    "om with branches": (om_files.branches(0).build, with_a_byte_changed, use_model),
    "atc json": ((DATA / "atc.json").read_bytes, with_a_value_changed, use_model),
    "task dump": (partial(dump, "task-info"), with_a_word_changed, use_model),
    "order log": (partial(dump, "exec-log"), with_a_word_changed, use_log),
    "npz": (
        partial(written, write_arrays, {"x": np.ones((2, 2))}),
        with_a_byte_changed,
        use_inputs,
    ),
    "npy": (partial(npy_bytes, np.ones((2, 2))), with_a_byte_changed, use_inputs),
    "json inputs": (lambda: b'{"x": [[1, 2], [3, "nan"]]}', with_a_value_changed, use_inputs),
    "profile": (
        partial(msgspec.json.encode, msgspec.structs.asdict(Profile())),
        with_a_value_changed,
        use_profile,
    ),
}


@pytest.mark.parametrize("kind", ORIGINALS)
def test_damage_is_survived(kind):
    load, mutate, use = ORIGINALS[kind]
    original, crashes = load(), {}
    assert use(original) != "faulty"
    for seed in range(CASES):
        try:
            with suppress(InputError):
                use(mutate(original, random.Random(seed)))
        except Exception as error:
            crashes[seed] = repr(error)
    assert crashes == {}
