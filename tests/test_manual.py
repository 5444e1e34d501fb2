"""The manual's commands and examples work, and it names every option."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from app.cli import main, tasksink
from runtime import Graph, check, compile_graph, read_model
from tests.support import operator_table
from tests.support.documents import EXAMPLES, outputs_of, read_bytes, sink_json, task, tensor

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    lines = [line for block in blocks("sh", page) for line in block.splitlines()]
    return [line for line in lines if line.startswith("tasksink ") and " serve" not in line]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_its_commands_end_as_it_says(page):
    for line in commands(page):
        stated = re.search(r"# exit status (\d)", line)
        assert main(shlex.split(line, comments=True)[1:]) == (int(stated[1]) if stated else 0), line


@pytest.mark.usefixtures("checkout")
def test_its_python_example_runs():
    exec("".join(blocks("python", "python.md")), {})
    assert Path("task_info_graph_3.ir").is_file()


@pytest.mark.usefixtures("checkout")
def test_its_planner_is_faulty_then_cured_and_prints_what_it_shows(capsys):
    exec("".join(blocks("python", "planners.md")), {})
    printed = capsys.readouterr().out
    assert printed == "".join(blocks("text", "planners.md"))
    assert re.match(r"faulty .*\nverdict +proved +proved\n", printed, re.DOTALL)


def test_its_graph_runs():
    graph = read_bytes(blocks("json", "formats.md")[0].encode())
    assert isinstance(graph, Graph)
    assert outputs_of(compile_graph(graph))["y"].shape == (1, 4)


def test_its_sink_runs_and_is_proved():
    [text] = [block for block in blocks("json", "formats.md") if "tasksink.sink" in block]
    sink = read_bytes(text.encode())
    assert outputs_of(sink)["y"].tolist() == [-1, 2]
    assert check(sink).verdict == "proved"


def documented_findings():
    """Each row of the checker's two tables: the severity, the kind and the example's file."""
    tables = re.findall(r"^\| (Error|Warning) \|.*\n.*\n((?:\|.*\n)+)", PAGES["checker.md"], re.M)
    assert len(tables) == 2
    for severity, rows in tables:
        for row in rows.splitlines():
            kind, *_, example = (cell.strip(" `") for cell in row.strip("|").split("|"))
            yield severity.lower(), kind, example


@pytest.mark.parametrize(("severity", "kind", "example"), list(documented_findings()))
def test_each_kind_of_finding_has_an_example_that_gives_it(severity, kind, example):
    model = read_model(EXAMPLES / "hazards" / example)
    report = check(compile_graph(model) if isinstance(model, Graph) else model)
    assert (severity, kind) in {(finding.severity, finding.kind) for finding in report.findings}


def apply_guide():
    """A section's unmarked lines say where its added ones go. Without any, they go at the end."""
    for section in "".join(blocks("diff", "extending.md")).split("+++ ")[1:]:
        name, *lines = section.splitlines(keepends=True)
        path = Path(name.strip())
        text = path.read_text("utf-8") if path.exists() else ""
        old = "".join(line[1:] for line in lines if line.startswith(" "))
        new = "".join(line[1:] for line in lines)
        assert not old or text.count(old) == 1, path
        path.write_text(text.replace(old, new) if old else text + new, "utf-8")


@pytest.mark.usefixtures("checkout")
def test_its_guide_adds_an_operator_a_task_type_a_format_and_a_check():
    def extended(*args):
        program = "from app.cli import main; main()"
        return json.loads(subprocess.check_output([sys.executable, "-c", program, *args, "--json"]))

    shutil.copytree(ROOT / "runtime", "runtime")
    apply_guide()
    Path("chain").write_text("CHAIN Neg Cube")
    Path("inputs").write_text("[[2, 3]]")
    assert extended("run", "chain", "--inputs", "inputs")["outputs"][0]["head"] == [-8, -27]

    tasks = [task("fill", tensor="a", value=7), task("memcpy", 1, src="a", dst="a")]
    Path("sink").write_text(json.dumps(sink_json({"a": tensor([1])}, *tasks, outputs="a")))
    assert extended("run", "sink")["outputs"][0]["head"] == [7]
    found = {(f["kind"], *f["tasks"]) for f in extended("check", "sink")["findings"]}
    assert found == {("race", 0, 1), ("idle_copy", 1)}


@pytest.mark.usefixtures("checkout")
def test_with_its_guide_s_semaphores_the_checker_agrees_with_brute_force():
    shutil.copytree(ROOT / "runtime", "runtime")
    apply_guide()
    # The folder with the changed copy comes first on the path.
    command = [sys.executable, "-m", "tests.support.semaphores"]
    verdicts = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": ROOT}))
    assert min(verdicts["faulty"], verdicts["proved"], verdicts["no_permit"]) >= 3


def test_it_names_every_option():
    options = {p.opts[0] for command in tasksink.commands.values() for p in command.params}
    assert [
        o for o in options if o.startswith("-") and not re.search(rf"{o}\b", PAGES["cli.md"])
    ] == []


def test_its_links_lead_somewhere():
    for page, text in PAGES.items():
        folder = ROOT if page == "README.md" else ROOT / "docs"
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            assert (folder / target).exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[Path(target or page).name], re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, (page, target, anchor)


def test_the_files_and_modules_that_it_names_exist():
    text = "".join(PAGES.values())
    paths = re.findall(r"`((?:app|examples|runtime|static|templates|tests)/[\w./]*)`", text)
    modules = re.findall(r"`((?:compiler|device|eager)\.[a-z_.]+)`", PAGES["mindspore.md"])
    paths += [f"runtime/{module.replace('.', '/')}.py" for module in modules]
    assert modules
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_its_table_of_operators_is_up_to_date():
    assert operator_table.PAGE.read_text("utf-8") == operator_table.table()
