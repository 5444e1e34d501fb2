"""A damaged file gives a result or an `InputError`. FUZZ_CASES=2000 makes a longer search of it."""

import io
import json
import os
import pickle
import random
import re
import zipfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import onnx
import pytest

from runtime import InputError, Run, Sink, check, compare_reference, compile_graph, read_model
from runtime.checker.rank_grid import rank_grid
from runtime.dumps.arrays import npy_bytes, write_arrays
from runtime.dumps.run_dumps import RUN_DUMPS
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.dumps.sink_json import write_sink_archive
from runtime.ops.cost import Profile
from runtime.readers.arrays import arrays_in
from runtime.readers.bundle import File
from runtime.readers.detect import read_files
from runtime.readers.flight_recorder.plain_pickle import load_plain
from runtime.readers.given_logs import read_logs
from runtime.readers.json_files.profile import parse_profile
from runtime.readers.plan_csv import read_assignment, read_offsets
from runtime.views.describe import summarize, task_page
from runtime.views.explanation import explain
from tests.support import device_logs, flight_dumps, om_files
from tests.support.captures import Script, view
from tests.support.documents import DATA, EXAMPLES, graph_json, node, read, sample_sink, tensor
from tests.support.fuzzing import LIMITS

CASES = int(os.environ.get("FUZZ_CASES", "20"))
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
    (holder, key), (other, other_key) = rng.choices(places, k=2)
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
    word = rng.choice(words := list(re.finditer(rb"\w+|\n", content)))
    other = rng.choice([b"", b"0", b"-1", b"9" * 30, b"x", b"\n", rng.choice(words)[0]])
    return content[: word.start()] + other + content[word.end() :]


def with_a_line_changed(content, rng, change=with_a_word_changed):
    """It is damaged, lost, repeated or moved."""
    lines = content.splitlines(keepends=True)
    at, to = (rng.randrange(len(lines)) for _ in range(2))
    if (chance := rng.random()) < 0.7:
        lines[at] = change(lines[at], rng).rstrip(b"\n") + b"\n"
    elif chance < 0.8:
        del lines[at]
    else:
        lines.insert(to, lines[at] if chance < 0.9 else lines.pop(at))
    return b"".join(lines)


def with_a_record_changed(content, rng):
    return with_a_line_changed(content, rng, with_a_value_changed)


def with_a_pickled_value_changed(content, rng):
    return pickle.dumps(json.loads(with_a_value_changed(as_json(content), rng)))


def with_a_member_changed(content, rng):
    """A damaged byte of the zip itself would only fail its checksum."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = rng.choice(sorted(members))
    if name.endswith(".json"):
        members[name] = with_a_value_changed(members[name], rng)
    elif rng.random() < 0.5:
        members[name] = with_a_byte_changed(members[name], rng)
    else:
        members[with_a_word_changed(name.encode(), rng).decode() or "x"] = members.pop(name)
    with zipfile.ZipFile(target := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return target.getvalue()


def in_one_file(change):
    """For a job: one rank's file is damaged or missing."""

    def mutate(files, rng):
        name = rng.choice(sorted(files))
        others = {other: content for other, content in files.items() if other != name}
        return others if rng.random() < 0.03 else others | {name: change(files[name], rng)}

    return mutate


def as_json(pickled):
    return json.dumps(load_plain(pickled, "")).encode()


def folder(path, pattern="*", convert=bytes):
    return lambda: {file.name: convert(file.read_bytes()) for file in sorted(path.glob(pattern))}


def om_job():
    def rank(transfer, at, **peer):
        model = om_files.OmBuilder().op("x", "Data", at=2048, task=None).op("a", "Relu", "x", 0)
        call = partial(model.op, task=om_files.HCCL, group="hccl_world_group")
        call("sum", "HcomAllReduce", "a", 512, reduction="sum")
        return call("pass", transfer, "" if at else "a", at, **peer).build()

    sender, receiver = rank("HcomSend", None, dest_rank=1), rank("HcomReceive", 1024, src_rank=0)
    return {"rank_0.om": sender, "rank_1.om": receiver}


def captured_job():
    """Nothing waits for the all-reduce."""

    def rank(own):
        script = Script(own, 2)
        buffer = [view(script.block(0, name="x"))]
        script.add("group", name="0", ranks=[0, 1])
        script.op(1, 0, writes=buffer)
        script.wait_stream(2, 1, 0)
        call = partial(script.add, "call", group="0", stream=1, count=16, dtype="float32")
        call(2, op="all_reduce", reads=buffer, writes=buffer)
        call(
            3, op="recv" if own else "send", peer=1 - own, **{"writes" if own else "reads": buffer}
        )
        script.op(4, 0, reads=buffer)
        return script.text().encode()

    return {f"rank_{own}.jsonl": rank(own) for own in range(2)}


def entry_logs():
    return {
        f"plog-{100 + rank}.log": (
            device_logs.joins(rank, 100 + rank)
            + device_logs.entries(rank, [8, 16, 32][: 3 - (rank == 2)])
            + device_logs.timeout(rank) * (rank != 2)
        ).encode()
        for rank in range(4)
    }


@cache
def branches():
    return read_model(EXAMPLES / "parallel_branches.json")


def tensor_dump():
    with Run(compile_graph(branches())) as run:
        run.resume()
        return RUN_DUMPS["tensors"].render(run, [], None, weights=False)


@cache
def dump(kind):
    return SINK_DUMPS[kind].render(compile_graph(read_model(EXAMPLES / "collatz.json"), streams=1))


def written(write, content):
    write(content, target := io.BytesIO())
    return target.getvalue()


def use_sink(sink, inputs=None):
    summary = summarize(sink)
    task_page(sink, offset=0, limit=200)
    if summary.is_runnable:
        for kind in SINK_DUMPS.values():
            kind.render(sink)
        with Run(sink, inputs) as run:
            run.resume(max_steps=200)
            run.state()
    rank_grid(sink, check(sink, inputs, max_steps=200))


def given(files):
    return [File.of(name, content) for name, content in files.items()]


def use_files(files):
    model = read_files(given(files))
    use_sink(model if isinstance(model, Sink) else compile_graph(model))


def use_model(content, *others):
    use_files({str(n): part for n, part in enumerate((content, *others))})


def use_error_logs(files):
    log = read_logs(given(files))
    explain(log, None)
    explain(log, read_files(given({"model.om": device_logs.model()})))


def use_error_log(content):
    use_error_logs({"log": content})


def on_disk(use):
    def use_content(content):
        with TemporaryDirectory() as scratch:
            (path := Path(scratch, "given")).write_bytes(content)
            use(path)

    return use_content


@on_disk
def use_offsets(path):
    use_sink(compile_graph(branches(), streams=2, offsets=read_offsets(path)))


@on_disk
def use_streams(path):
    use_sink(compile_graph(branches(), assign=read_assignment(path)))


@on_disk
def use_reference(path):
    for isolate in False, True:
        compare_reference(branches(), path, isolate=isolate)


def use_log(content):
    use_model(content, dump("task-info"))


def use_inputs(content):
    inputs = arrays_in(File.of("inputs", content))
    use_sink(compile_graph(read(DOUBLING), inputs=inputs), inputs)


def use_profile(content):
    use_sink(compile_graph(read(DOUBLING), profile=parse_profile(content.decode())))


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
    "offsets": ((EXAMPLES / "plans/offsets.csv").read_bytes, with_a_line_changed, use_offsets),
    "streams": ((EXAMPLES / "plans/streams.csv").read_bytes, with_a_line_changed, use_streams),
    "reference": (tensor_dump, with_a_member_changed, use_reference),
    "reference as bytes": (tensor_dump, with_a_byte_changed, use_reference),
    "acl graph": ((EXAMPLES / "acl_graph.json").read_bytes, with_a_value_changed, use_model),
    "acl graph as text": ((EXAMPLES / "acl_graph.json").read_bytes, with_a_word_changed, use_model),
    "job": (
        folder(EXAMPLES / "jobs/tensor_parallel"),
        in_one_file(with_a_value_changed),
        use_files,
    ),
    "mindir job": (
        folder(DATA / "ranks/mindir/pipeline", "*.mindir"),
        in_one_file(with_a_byte_changed),
        use_files,
    ),
    "om job": (om_job, in_one_file(with_a_byte_changed), use_files),
    "kernel's log": (
        lambda: device_logs.fault(f"1_0_1_widen/{device_logs.CAST}").encode(),
        with_a_line_changed,
        use_error_log,
    ),
    "timeout logs": (
        folder(EXAMPLES / "logs/timeout"),
        in_one_file(with_a_line_changed),
        use_error_logs,
    ),
    "entry logs": (entry_logs, in_one_file(with_a_line_changed), use_error_logs),
    "capture": ((EXAMPLES / "torch/prefetch.jsonl").read_bytes, with_a_record_changed, use_model),
    "capture of a graph": (
        (EXAMPLES / "hazards/stale_input.jsonl").read_bytes,
        with_a_record_changed,
        use_model,
    ),
    "capture as text": (
        (EXAMPLES / "hazards/early_free.jsonl").read_bytes,
        with_a_byte_changed,
        use_model,
    ),
    "captured job": (
        captured_job,
        in_one_file(with_a_record_changed),
        use_files,
    ),
    "dumps": (folder(flight_dumps.HUNG), in_one_file(with_a_pickled_value_changed), use_files),
    "dumps as bytes": (folder(flight_dumps.HUNG), in_one_file(with_a_byte_changed), use_files),
    "dumps as json": (
        folder(flight_dumps.OWN / "in_recv", convert=as_json),
        in_one_file(with_a_value_changed),
        use_files,
    ),
}


@pytest.mark.parametrize("kind", ORIGINALS)
def test_damage_is_survived(kind, monkeypatch):
    for variable, value in LIMITS.items():
        monkeypatch.setenv(variable, value)
    load, mutate, use = ORIGINALS[kind]
    original, crashes = load(), {}
    use(original)
    for seed in range(CASES):
        try:
            with suppress(InputError):
                use(mutate(original, random.Random(seed)))
        except Exception as error:
            crashes[seed] = repr(error)
    assert crashes == {}
