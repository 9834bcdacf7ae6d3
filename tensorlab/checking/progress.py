"""A progress bar for a notebook: it appears only if the work lasts, and is gone when the work ends."""

from __future__ import annotations

import html
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread
from uuid import uuid4

_DELAY, _INTERVAL = 1.0, 0.25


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


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Another thread draws the bar, since this one may be inside XLA for a long while."""
    progress = Progress()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None or not hasattr(shell, "kernel"):
        yield progress
        return
    finished, identity = Event(), {"display_id": uuid4().hex}

    def draw() -> None:
        is_shown = False
        while not finished.wait(_INTERVAL if is_shown else _DELAY):
            shell.display_pub.publish({"text/html": progress.html()}, transient=identity, update=is_shown)
            is_shown = True
        if is_shown:
            shell.display_pub.publish({"text/html": ""}, transient=identity, update=True)

    painter = Thread(target=draw, name="tensorlab.progress", daemon=True)
    painter.start()
    try:
        yield progress
    finally:
        finished.set()
        painter.join()
