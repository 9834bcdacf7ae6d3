"""The convention by which a tutorial ends: a cell that `tl.check` marks as wrong, and then its folded solution."""

import re

_SOLUTION = re.compile(r"<details>\n<summary>Solution</summary>\n\n```python\n(.*?)\n```\n", re.DOTALL)


def exercise_of(notebook):
    """The starter, which is the last code cell, and the solution that can be pasted over it."""
    at = max(at for at, cell in enumerate(notebook.cells) if cell.cell_type == "code")
    found = _SOLUTION.match("".join(cell.source for cell in notebook.cells[at + 1 :]))
    return notebook.cells[at], found and found[1]


def marking(solution):
    """A cell to run straight after the starter. It fails unless that was marked wrong, and the solution is right."""
    work, _, check = solution.rpartition("\n")
    starter = "get_ipython().last_execution_result.result"
    return f"assert {starter}.status == 'differ'\n{work}\nverdict = {check}\nassert verdict, verdict"
