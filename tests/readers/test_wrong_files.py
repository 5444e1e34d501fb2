"""A file that is given by mistake is named, with what to bring instead."""

import io
import zipfile
from pathlib import Path

import pytest

from runtime import InputError, read_model
from runtime.dumps.tensor_files import STATISTICS_HEADER

PICTURE = (Path(__file__).parents[2] / "docs" / "images" / "diff.png").read_bytes()
# As MindSpore 2.10 begins them.
GRAPH = (
    b'\x08\x01"\xae\x07\nN\n\x0c\n\x08d.weight\x10\x00\n\x08\n\x04cst1\x10\x00\x12\x011\x1a\x04Load'
)
LISTING = b"# IR entry: @1_construct\n# Total subgraphs: 1\n"


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "x")
    return content.getvalue()


FILES = {
    "shot.om": (PICTURE, r"a picture \(PNG\)"),
    "photo": (b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(range(256)), r"a picture \(JPEG\)"),
    "paper": (b"%PDF-1.7\n1 0 obj\n", "a PDF"),
    "libop.so": (b"\x7fELF\2\1\1" + bytes(60), "another kind .*ELF"),
    "report.docx": (zipped("[Content_Types].xml", "word/document.xml"), "an Office document"),
    "train": (b'"""Trains."""\nimport torch\n', "a Python script.*tasksink record"),
    "run.sh": (b"atc --model=m.onnx\n", "a script"),
    "m.pt2": (zipped("m/data/weights/weight_0", "m/archive_format"), "torch.export.*torch.onnx"),
    "ms_output_optimize.pb": (GRAPH, "saved for viewing.*MINDIR"),
    "lenet-graph.meta": (GRAPH, "saved for viewing.*MINDIR"),
    "00_parse.ir": (LISTING, "save_graphs.*MINDIR"),
    "trace.json": (b'{"schemaVersion": 1, "traceEvents": [{"ph": "X"', "a profiler's trace"),
    "order.csv": (b"NodeExecutionOrder-FullNameWithScope\na\n", "execution order.*task_info"),
    "statistic.csv": (STATISTICS_HEADER.encode(), "statistics.*task_info"),
    "out": (b"[rank0]: RuntimeError: error code is 507015\n", "a log.*AI Core.*tasksink explain"),
    "notes": (b"From here on, it is prose.\n", "in no format"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_named_for_what_it_is(name, tmp_path):
    content, words = FILES[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=words) as refusal:
        read_model(tmp_path / name)
    assert not {"encrypted,", "damaged", "again."} & set(str(refusal.value).split())


def test_a_save_graphs_folder_is_no_job(tmp_path):
    for name, content in {
        "00.ir": LISTING,
        "ms_output_0.pb": GRAPH,
        "ms_output_1.pb": GRAPH,
    }.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"none of them is a model.*save_graphs"):
        read_model(tmp_path)
