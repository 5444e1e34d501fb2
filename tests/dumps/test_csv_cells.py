"""A name stays text in every CSV, whichever separator a spreadsheet splits it at."""

import csv
import io
import zipfile

import pytest

from runtime import read_model
from runtime.dumps.exec_order import exec_order_csv
from runtime.dumps.run_dumps import RUN_DUMPS
from tests.support.documents import DATA, constant, kernel, read, run_to_end, sink_json


def test_a_formula_after_a_space_stays_text():
    sink = read_model(DATA / "faults" / "checker" / "odd_names.json")
    assert exec_order_csv(sink).splitlines()[1:] == ["' =SUM(1)"]


@pytest.mark.parametrize(
    "name",
    ["\xa0+1", "\ufeff@A1", "\u3000-A1", "\t=1", "\r=1", "a;=1", "a,=1", ' ="1"', "x-" + "A" * 79],
)
def test_no_cell_of_a_dump_begins_a_formula(name):
    sink = read(sink_json({"x": constant([1])}, kernel("Abs", "x", "x", name=name)))
    dump = zipfile.ZipFile(io.BytesIO(RUN_DUMPS["tensors"].render(run_to_end(sink))))
    texts = [dump.read(file).decode() for file in dump.namelist() if file.endswith(".csv")]
    assert len(texts) == 2
    for text in texts:
        for separator in ",;\t":
            for row in csv.reader(io.StringIO(text), delimiter=separator):
                assert not any(cell.strip().lstrip("\ufeff")[0] in "=+-@" for cell in row)
