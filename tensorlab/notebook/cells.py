"""Placing a magic's line and body in the cell as the user sees it, so that errors count lines as they do."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from tensorlab.ir.locations import Source


class Call(NamedTuple):
    source: Source
    start: int
    end: int
    """The offsets between which the options stand in `source`."""
    body: str
    """After as many line breaks as come before it in the cell."""


def locate(shell: Any, line: str, body: str | None) -> Call:
    """IPython drops blank lines and indentation before it calls a magic, but its history has the cell as typed."""
    magic = "%tensorir" if body is None else "%%tensorir"
    pattern = re.compile(rf"^[^#\n]*?{magic}[ \t]*({re.escape(line.strip())})[ \t]*$", re.MULTILINE)
    history = shell.history_manager.input_hist_raw if shell.history_manager else []
    cell = history[-1] if history else ""
    if found := pattern.search(cell):
        name, (start, end) = f"cell {shell.displayhook.prompt_count}", found.span(1)
    else:  # Called from a function, or by code that leaves no history.
        name, cell = "", f"{magic} {line}"
        start, end = len(magic), len(cell)
    return Call(Source(name, cell), start, end, "\n" * (cell.count("\n", 0, end) + 1) + (body or ""))
