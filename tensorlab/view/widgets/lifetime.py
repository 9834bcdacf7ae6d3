"""Which widgets stay open. ipywidgets keeps a widget, and so its program, until it is closed.

A cell holds the widgets that it makes or shows until it runs again or is deleted. Only that cell's own widgets, and
never those of another, can crowd one out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from functools import cache
from itertools import count
from threading import RLock
from typing import Any, Protocol

from IPython.core.getipython import get_ipython

MOST_OPEN = 24
"""For each cell. A script, a console and the callbacks of widgets count as one cell together."""

MOST_REPLACED = 4
"""Of those that no cell holds any more. A variable may still name one, so they are not closed at once."""


class Closable(Protocol):
    def close(self) -> None: ...


class _NoCell(Enum):
    UNKNOWN, REPLACED = 1, 2


_held: defaultdict[str | _NoCell, set[Closable]] = defaultdict(set)
_last_used: dict[Closable, int] = {}
_clock = count()
_lock = RLock()  # The kernel may answer widgets on another thread than the one that runs cells.


def hold(widget: Closable) -> None:
    """The cell that is running keeps this widget open."""
    _watch(get_ipython())
    with _lock:
        _last_used[widget] = next(_clock)
        _held[_NoCell.REPLACED].discard(widget)
        _add([widget], _request().get("cellId") or _NoCell.UNKNOWN, MOST_OPEN)


def touch(widget: Closable) -> None:
    """An open widget is now the last to be closed. If it is a cell that uses it, that cell holds it too."""
    with _lock:
        if widget in _last_used and _request().get("cellId"):
            hold(widget)
        elif widget in _last_used:
            _last_used[widget] = next(_clock)


def forget(widget: Closable) -> None:
    with _lock:
        if _last_used.pop(widget, None) is not None:
            for widgets in _held.values():
                widgets.discard(widget)


def _add(widgets: Iterable[Closable], holder: str | _NoCell, most: int) -> None:
    held = _held[holder]
    held.update(widgets)
    surplus = sorted(held, key=_last_used.__getitem__)[:-most]
    held.difference_update(surplus)
    for widget in _unheld(surplus):
        widget.close()


def _unheld(widgets: Iterable[Closable]) -> list[Closable]:
    return [widget for widget in widgets if not any(widget in held for held in _held.values())]


def _release(_: object) -> None:
    """Running a cell clears its output. The request also names the cells that were deleted since the last one."""
    request = _request()
    with _lock:
        for cell in request.get("cellId", ""), *request.get("deletedCells", ()):
            _add(_unheld(_held.pop(cell, ())), _NoCell.REPLACED, MOST_REPLACED)


def _request() -> dict[str, Any]:
    """What the front end says about the code that is running. Only a kernel's shell has a request."""
    return dict(getattr(get_ipython(), "parent_header", {}).get("metadata") or {})


@cache
def _watch(shell: Any) -> None:
    if shell is not None:
        shell.events.register("pre_run_cell", _release)
