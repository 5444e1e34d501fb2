import io
import zipfile

import numpy as np
import pytest

from runtime import InputError, compile_graph, read_model
from runtime.dumps.run_dumps import RUN_DUMPS
from runtime.readers.arrays import read_arrays
from tests.support.documents import (
    DATA,
    constant,
    kernel,
    outputs_of,
    read,
    run_to_end,
    sample_sink,
    sink_json,
    tensor,
)


def dumped(run, *patterns, kind="tensors"):
    return zipfile.ZipFile(io.BytesIO(RUN_DUMPS[kind].render(run, patterns)))


def tensor_files(archive):
    return [name for name in archive.namelist() if name.endswith(".npy")]


def test_files_and_statistics_have_the_originals_layout():
    tensors = {
        "a": constant([[1, -2], [0, 4]]),
        "b": constant(np.eye(2)),
        "y": tensor([2, 2]),
        "z": tensor([2, 2]),
    }
    tasks = (
        kernel("MatMul", "a b", "y", name="Default/MatMul-op1", dump=True),
        kernel("Neg", "y", "z"),
    )
    archive = dumped(run_to_end(read(sink_json(tensors, *tasks, name="Net"))))
    stem = "rank_0/Net/0/0/MatMul.MatMul-op1.0.0.0"
    assert tensor_files(archive) == [
        f"{stem}.{part}.DefaultFormat.npy" for part in ("input.0", "input.1", "output.0")
    ]
    content = archive.read(tensor_files(archive)[2])
    assert content[10:].startswith(b"{'descr': '<f4', 'fortran_order': False, 'shape': (2,2,), }")
    assert (len(content) - 16) % 64 == 0
    assert np.load(io.BytesIO(content)).tolist() == [[1, -2], [0, 4]]
    rows = archive.read("rank_0/Net/0/0/statistic.csv").decode().splitlines()
    assert rows[0].startswith("Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,")
    assert rows[3] == 'MatMul,MatMul-op1,0,0,0,output,0,16,float32,"(2,2)",4,-2,0.75,4,1,2,0,0,0,1'


def test_each_pass_has_a_folder_and_the_run_stays_where_it_was():
    run = run_to_end(sample_sink("label_loop"))
    archive = dumped(run, "Add-op1")
    sums = [np.load(archive.open(name))[0] for name in tensor_files(archive) if ".output." in name]
    assert (sums, run.status) == ([1, 2, 3], "finished")
    with pytest.raises(InputError, match="Did you mean 'Less'"):
        dumped(run, "Lss")


def test_the_zip_reproduces_the_run(tmp_path):
    run = run_to_end(
        compile_graph(read_model(DATA / "onnx" / "branches_cnn" / "model.onnx")), seed=5
    )
    dumped(run, "*Conv*").extractall(tmp_path)
    sink = read_model(tmp_path / "sink.json")
    assert {task.op_type for task in sink.tasks if task.dump} == {"Conv"}
    np.testing.assert_equal(
        outputs_of(sink, read_arrays(tmp_path / "inputs.npz"), 5), run.outputs()
    )
    assert "--seed 5" in (tmp_path / "README.txt").read_text()


def test_a_failed_run_offers_the_failing_tasks_tensors():
    tensors = {"x": constant([1, 2]), "i": constant([9], "int64"), "y": tensor([1])}
    archive = dumped(
        run_to_end(read(sink_json(tensors, kernel("Gather", "x i", "y")))), kind="failure"
    )
    index = "task_error_dump/0/Gather.Gather-op0.0.0.0.input.1.DefaultFormat.npy"
    assert np.load(archive.open(index)).tolist() == [9]
    assert "task_error_debug0.ir" in archive.namelist()


def test_a_dump_that_is_too_large_is_refused(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_DUMP_BYTES", "9000")
    with pytest.raises(InputError, match="TASKSINK_MAX_DUMP_BYTES"):
        dumped(run_to_end(sample_sink("label_loop")), "all")
