"""`tasksink record` runs a script as Python would, and leaves a capture however that ends."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import runtime
from app.cli import main
from tests.support.recording import lines_of

START = "import os, sys, torch\nx = torch.ones(2, device='cuda')\n"


def verdict(path):
    return runtime.check(runtime.read_model(Path(path))).verdict


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_script_has_its_own_arguments_and_modules(capfd):
    Path("src").mkdir()
    for name in ("app", "runtime"):
        Path(f"src/{name}.py").write_text(f"NAME = {name!r}")
    tail = "import app, runtime\nprint(__name__, sys.argv, app.NAME, runtime.NAME, x.device)"
    Path("src/a.py").write_text(START + tail)
    assert main(["record", "--simulate", "-o", "a.jsonl", "src/a.py", "-o", "--", "--help"]) == 0
    expected = "__main__ ['src/a.py', '-o', '--', '--help'] app runtime cuda:0\n"
    assert capfd.readouterr() == (expected, "")
    assert lines_of("a.jsonl", "frame")[0]["file"] == "src/a.py"
    assert verdict("a.jsonl") == "proved"


def test_the_single_file_needs_no_tasksink():
    assert main(["record", "--standalone", "recorder.pyz"]) == 0
    assert {name.split("/")[0] for name in zipfile.ZipFile("recorder.pyz").namelist()} == {
        "__main__.py",
        "tasksink_record",
    }
    Path("a.py").write_text(START)
    bare = [sys.executable, "-I", "-S"]
    refusal = subprocess.run([*bare, "recorder.pyz", "a.py"], capture_output=True, text=True)
    assert (refusal.returncode, "pip install torch" in refusal.stderr) == (2, True)
    # PyTorch's folder is put on the path, but not the .pth file there that leads to tasksink.
    packages = Path(pytest.importorskip("torch").__file__).parents[1]
    start = (
        f"import runpy, sys; sys.path.append({str(packages)!r});"
        "sys.modules.update(runtime=None, app=None, msgspec=None, click=None);"
        "runpy.run_path('recorder.pyz', run_name='__main__')"
    )
    subprocess.run([*bare, "-c", start, "--simulate", "a.py"], check=True)
    assert verdict("capture.jsonl") == "proved"


def test_an_error_is_shown_as_python_shows_it(command):
    Path("a.py").write_text("def f():\n    return {}['key']\nf()\n")
    plain = subprocess.run([sys.executable, "a.py"], capture_output=True, text=True)
    assert command("a.py") == (1, "", plain.stderr)
    assert lines_of("capture.jsonl")[-1]["message"] == "KeyError: 'key'"


@pytest.mark.parametrize(
    ("tail", "status", "end"),
    [
        ("sys.exit()", 0, ["finished"]),
        ("os._exit(0)", 0, ["finished"]),
        ("sys.exit(7)", 7, ["error"]),
        ("os.kill(os.getpid(), 9)", -9, []),
        ("while True:\n    try: x += 1\n    except BaseException: pass", 3, ["stopped"]),
    ],
)
def test_the_status_and_the_verdict_tell_whether_the_capture_is_whole(command, tail, status, end):
    Path("a.py").write_text(START + tail)
    assert command("--max-operators", 9, "a.py")[0] == status
    assert [line["status"] for line in lines_of("capture.jsonl", "end")] == end
    assert lines_of("capture.jsonl", "op")[0]["name"] == "ones"
    assert verdict("capture.jsonl") == ("inconclusive" if status else "proved")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["b.py"], "no such file"),
        (["-o", "a.py", "a.py"], "would replace a script"),
        (["-o", "no/a.jsonl", "a.py"], "folder is missing"),
        (["-o", ".", "a.py"], "it is a folder"),
        ([], "Give either"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(capfd, arguments, words):
    Path("a.py").write_text("print('ran')")
    assert main(["record", *arguments]) == 2
    out, err = capfd.readouterr()
    assert (out, words in err) == ("", True)


def test_importing_the_runtime_does_not_import_pytorch():
    program = "import runtime, app.cli, sys; runtime.record.capture; print('torch' in sys.modules)"
    root = Path(runtime.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root) == b"False\n"
