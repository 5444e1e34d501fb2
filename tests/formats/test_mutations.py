"""A damaged file gives a result or an `InputError`. FUZZ_CASES=2000 makes a longer search of it."""

import json
import os
import random
import re
from contextlib import suppress

import pytest

from runtime import Graph, InputError, Run, check, compile_graph
from runtime.formats.sink_dumps import SINK_DUMPS
from tests.support import om_files
from tests.support.documents import DATA, EXAMPLES, read_bytes, sample_sink

CASES = int(os.environ.get("FUZZ_CASES", "60"))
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


def task_dump():
    return SINK_DUMPS["task-info"].render(sample_sink("diamond"))


ORIGINALS = {
    "graph": ((EXAMPLES / "collatz.json").read_bytes, with_a_value_changed),
    "graph with views": ((EXAMPLES / "eager_views.json").read_bytes, with_a_value_changed),
    "sink": ((EXAMPLES / "switch_loop.json").read_bytes, with_a_value_changed),
    "sink with queues": ((EXAMPLES / "queue_pipeline.json").read_bytes, with_a_value_changed),
    "onnx": ((EXAMPLES / "while_if.onnx").read_bytes, with_a_byte_changed),
    "mindir": ((DATA / "mindir" / "while_loop" / "model.mindir").read_bytes, with_a_byte_changed),
    "om": (om_files.two_streams().build, with_a_byte_changed),
    "om with branches": (om_files.branches(0).build, with_a_byte_changed),
    "task dump": (task_dump, with_a_word_changed),
}


def use(content):
    model = read_bytes(content)
    sink = compile_graph(model) if isinstance(model, Graph) else model
    for dump in SINK_DUMPS.values():
        dump.render(sink)
    with Run(sink) as run:
        run.resume(max_steps=200)
        run.state()
    return check(sink, max_steps=200).verdict


@pytest.mark.parametrize("kind", ORIGINALS)
def test_damage_is_survived(kind):
    load, mutate = ORIGINALS[kind]
    original, crashes = load(), {}
    assert use(original) != "faulty"
    for seed in range(CASES):
        try:
            with suppress(InputError):
                use(mutate(original, random.Random(seed)))
        except Exception as error:
            crashes[seed] = repr(error)
    assert crashes == {}
