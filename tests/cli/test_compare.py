import zipfile
from pathlib import Path

import numpy as np

from tests.support.documents import DATA, EXAMPLES

MODEL = EXAMPLES / "branches_cnn.onnx"
SAVED = DATA / "onnx" / "branches_cnn"


def test_the_exit_status_says_whether_arrays_agree_differ_or_pair(cli):
    def compared(reference, *options):
        inputs = SAVED / "inputs_0.npz"
        return cli("compare", MODEL, "--inputs", inputs, "--reference", reference, *options)

    assert compared(SAVED / "outputs_0.npz").status == 0
    [(name, value)] = np.load(SAVED / "outputs_0.npz").items()
    np.savez("wrong", golden=value + 1)
    assert compared("wrong.npz").status == compared(MODEL).status == 2
    Path("map").write_text(f'{{"golden": "{name}"}}')
    wrong = compared("wrong.npz", "--names", "map", "--json")
    assert (wrong.status, wrong.json["first"]["tensor"], wrong.json["unpaired"]) == (1, name, [])
    assert "FIRST" in compared("wrong.npz", "--names", "map").out


def test_diff_has_the_same_table_and_sends_arrays_to_compare(cli):
    refused = cli("diff", MODEL, "--against", SAVED / "outputs_0.npz")
    assert (refused.status, "tasksink compare" in refused.err) == (2, True)
    rows = cli("diff", MODEL, "--against-mode", "eager", "--json").json["tensors"]
    assert all(row["agrees"] and row["cosine"] > 0.999 for row in rows)
    assert "Conv" in {row["op"] for row in rows}


def test_a_dump_can_leave_the_weights_out_and_still_be_a_reference(cli):
    cli("dump", MODEL, "--format", "tensors", "--dump", "Conv", "--no-weights", "-o", "dump.zip")
    names = zipfile.ZipFile("dump.zip").namelist()
    assert not [name for name in names if ".input.1." in name or name.startswith("sink.")]
    assert len({name.split(".")[1] for name in names if ".output." in name}) > 2
    found = cli("compare", MODEL, "--reference", "dump.zip", "--json").json
    assert (found["agrees"], found["unpaired"]) == (True, [])
