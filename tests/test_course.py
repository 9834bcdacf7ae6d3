"""The tutorials are one course, and nbval's comparison of their outputs can fail."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from support.course import exercise_of

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "notebooks"
NAMES = sorted(path.name for path in FOLDER.glob("*.ipynb"))

each_tutorial = pytest.mark.parametrize("name", NAMES)


def read(name):
    return nbformat.read(FOLDER / name, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def links(text):
    return re.findall(r"\]\(([\w./-]+)[#)]", text)


def plain_text(cell):
    return "".join(each.get("text") or each.get("data", {}).get("text/plain", "") for each in cell.outputs)


def test_the_index_lists_the_tutorials_in_order():
    found = links((FOLDER / "README.md").read_text(encoding="utf-8"))
    assert [link for link in found if link.endswith(".ipynb")] == NAMES


@each_tutorial
def test_it_asks_a_question_and_shows_a_picture_within_three_cells(name):
    notebook = read(name)
    assert "?" in notebook.cells[0].source
    assert any("text/html" in each.get("data", {}) for cell in code_cells(notebook)[:3] for each in cell.outputs)


@each_tutorial
def test_it_ends_with_links_to_the_next_and_to_the_index(name):
    cells, following = read(name).cells, NAMES[NAMES.index(name) + 1 :]
    assert {"README.md", *following[:1]} <= set(links(cells[-1].source))
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert [link for link in links(prose) if not (FOLDER / link).exists()] == []


@each_tutorial
def test_it_has_an_exercise_that_check_marks(name):
    starter, solution = exercise_of(read(name))
    assert plain_text(starter).startswith("Differ")
    check = starter.source.splitlines()[-1]
    assert check.startswith("tl.check(")
    assert solution.splitlines()[-1] == check


@each_tutorial
def test_it_is_saved_after_one_run_with_outputs_that_nbval_compares(name):
    cells = code_cells(read(name))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    # nbval overlooks a marker in a comment that says anything more, so cells are marked by tags.
    assert not any("NBVAL" in cell.source for cell in cells)
    compared = [cell for cell in cells if "nbval-ignore-output" not in cell.metadata.get("tags", [])]
    assert sum(bool(plain_text(cell)) for cell in compared) >= 3


def test_nbval_fails_when_a_pass_gives_another_result(tmp_path):
    """The tour's first program runs twice, and `cse` stops working in between. The program stays right."""
    tour = read(NAMES[0])
    load, program = code_cells(tour)[:2]
    sabotage = "from tensorlab.passes import cse\ncse._Eliminator.inside = lambda self, op, available: op"
    tour.cells = [load, program, nbformat.v4.new_code_cell(sabotage), program.copy()]
    tour.cells[-1].id = "again"
    nbformat.write(tour, tmp_path / "tour.ipynb")

    command = [sys.executable, "-m", "pytest", "-c", "pyproject.toml", "-p", "conftest", "--noconftest"]
    command += ["-p", "no:cacheprovider", "-o", "pythonpath=. tests", "--nbval", "--nbval-current-env"]
    settings = os.environ | {"PYTEST_ADDOPTS": ""}
    report = subprocess.run([*command, tmp_path], cwd=ROOT, env=settings, capture_output=True, text=True).stdout
    assert "1 failed" in report and "3 passed" in report
    assert "Cell 3: Cell outputs differ" in report and "cse: no change" in report
