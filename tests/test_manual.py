"""The manual's commands and examples work, and it names every option."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from app.cli import main, tasksink
from runtime import Graph, compile_graph
from tests.support import operator_table
from tests.support.documents import EXAMPLES, outputs_of, read_bytes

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
    exec(blocks("python", "python.md")[0], {})
    assert Path("task_info_graph_3.ir").is_file()


def test_its_graph_runs():
    graph = read_bytes(blocks("json", "formats.md")[0].encode())
    assert isinstance(graph, Graph)
    assert outputs_of(compile_graph(graph))["y"].shape == (1, 4)


def test_it_names_every_option():
    options = {p.opts[0] for command in tasksink.commands.values() for p in command.params}
    assert [
        o for o in options if o.startswith("-") and not re.search(rf"{o}\b", PAGES["cli.md"])
    ] == []


def test_its_links_lead_somewhere():
    for page, text in PAGES.items():
        folder = ROOT if page == "README.md" else ROOT / "docs"
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (folder / target).exists(), (page, target)


def test_its_table_of_operators_is_up_to_date():
    assert operator_table.PAGE.read_text("utf-8") == operator_table.table()
