"""A progress bar for a notebook or a terminal: it appears only if the work lasts, and is gone when the work ends."""

from __future__ import annotations

import html
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event, Thread
from typing import Any, TextIO
from uuid import uuid4

_DELAY, _INTERVAL = 1.0, 0.25
_WIDTH = 20


@dataclass
class Progress:
    """What the work says of itself. `done` runs from 0 to 1, and is `None` where the end is not in sight."""

    task: str = ""
    done: float | None = None

    def report(self, task: str, done: float | None = None) -> None:
        self.task, self.done = task, done

    def html(self) -> str:
        value = "" if self.done is None else f' value="{min(self.done, 1):.2f}"'
        return f'<progress{value}></progress> <span style="font-size:13px">{html.escape(self.task)}</span>'

    def line(self) -> str:
        filled = round(_WIDTH * min(self.done or 0, 1))
        return f"[{'#' * filled:{_WIDTH}}] {self.task}"


@contextmanager
def showing_progress(*, in_terminal: bool = False) -> Iterator[Progress]:
    """Another thread draws the bar, since this one may be inside XLA for a long while."""
    progress = Progress()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None and hasattr(shell, "kernel"):
        show = partial(_publish, shell, uuid4().hex)
    elif in_terminal and sys.stderr and sys.stderr.isatty():
        show = partial(_write, sys.stderr)
    else:
        yield progress
        return
    finished = Event()

    def draw() -> None:
        is_shown = False
        while not finished.wait(_INTERVAL if is_shown else _DELAY):
            show(progress, is_shown)
            is_shown = True
        if is_shown:
            show(None, is_shown)

    painter = Thread(target=draw, name="tensorlab.progress", daemon=True)
    painter.start()
    try:
        yield progress
    finally:
        finished.set()
        painter.join()


def _publish(shell: Any, identity: str, progress: Progress | None, is_shown: bool) -> None:
    bundle = {"text/html": progress.html() if progress else ""}
    shell.display_pub.publish(bundle, transient={"display_id": identity}, update=is_shown)


def _write(terminal: TextIO, progress: Progress | None, is_shown: bool) -> None:
    """Over the last bar. A line that wrapped could not be taken back."""
    width = shutil.get_terminal_size().columns - 1
    print(f"\r{progress.line() if progress else '':{width}.{width}}\r", end="", file=terminal, flush=True)
