"""A trace as one HTML file that needs no kernel and no network: the stepper, with its pictures drawn in advance."""

from __future__ import annotations

import html
import json
import os
import platform
from importlib.metadata import version
from importlib.resources import files
from itertools import chain

from tensorlab.ir import Error, counted
from tensorlab.ir.limits import without_collection
from tensorlab.rewrite import Trace
from tensorlab.syntax.saving import destination, write
from tensorlab.view.reports.page.eliding import ElidingPrinter
from tensorlab.view.widgets.base import script, styles
from tensorlab.view.widgets.timeline import Position, Timeline

MOST_REWRITES = 100
MOST_OPS = 50_000
"""In all the programs that are rebuilt to show single rewrites in their places."""
MOST_BYTES = 10_000_000
"""Of pictures."""
MOST_CONSTANT_BYTES = 250_000
"""Of the input's constants. All its ops are kept, since a bug cannot be reproduced without them."""

_PACKAGES = ("tensorlab", "jax", "jaxlib", "numpy")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def save(
    trace: Trace,
    path: str | os.PathLike[str],
    *,
    rewrites: int = MOST_REWRITES,
    title: str = "Trace",
    text: str | None = None,
    pipeline: str | None = None,
) -> None:
    """`text` and `pipeline` are what the user wrote, where that is known."""
    file = destination(path, "report")
    if not isinstance(rewrites, int) or rewrites < 0:
        raise Error(f"the number of rewrites to draw is 0 or more, not {rewrites!r}.")
    timeline = Timeline(trace)
    with without_collection():
        pictures = _pictures(timeline, rewrites)
    printer = ElidingPrinter(trace.before, MOST_CONSTANT_BYTES)
    if text is None or printer.abridged:
        text = printer.node(trace.before)
    elided = counted(len(printer.abridged), "large constant")
    facts = {
        "Pipeline": pipeline or ",".join(step.spelling for step in trace.steps) or "none",
        "Check": "" if trace.verdict is None else f"{trace.verdict.status.capitalize()}: {trace.verdict.reason}",
        "Versions": _versions(),
        "Left out": _left_out(timeline, pictures),
        "Elided": f"{elided} of the input, shown as dense<...> or by name, to keep this file small"
        if printer.abridged
        else "",
    }
    data = {"outline": timeline.outline(), "pictures": {json.dumps(key): each for key, each in pictures.items()}}
    page = _page(title, facts, text, data)
    write(file, page.encode(errors="replace"))


def _pictures(timeline: Timeline, rewrites: int) -> dict[Position, str]:
    """Whole passes have the first claim on the room, and then the earliest rewrites."""
    wholes = [position for position in timeline.positions() if position.rewrite is None]
    singles = [position for position in timeline.positions() if position.rewrite is not None]
    pictures, room = {}, MOST_BYTES
    drawn = chain(map(timeline.html, wholes), timeline.html_of_rewrites(singles[:rewrites], MOST_OPS))
    for position, picture in zip(wholes + singles, drawn, strict=False):
        if (room := room - len(picture)) < 0:
            break
        pictures[position] = picture
    return pictures


def _left_out(timeline: Timeline, pictures: dict[Position, str]) -> str:
    missing = [position for position in timeline.positions() if position not in pictures]
    steps = sum(position.rewrite is None for position in missing)
    parts = [counted(number, noun) for number, noun in ((steps, "step"), (len(missing) - steps, "rewrite")) if number]
    return f"The pictures of the last {' and '.join(parts)}" if parts else ""


def _versions() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return f"{packages}, Python {platform.python_version()} on {platform.system()} {platform.machine()}"


def _page(title: str, facts: dict[str, str], text: str, data: object) -> str:
    rows = "".join(f"<dt>{name}</dt><dd>{html.escape(value)}</dd>" for name, value in facts.items() if value)
    payload = json.dumps(data).replace("<", "\\u003c")  # So that nothing in it can end the script.
    lines = counted(len(text.splitlines()), "line")
    return f"""\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)} · tensorlab</title>
<style>{styles("stepper.css")}{_read("page.css")}</style>
<header><h1>{html.escape(title)}</h1><button id="theme" type="button">Light / dark</button></header>
<dl>{rows}</dl>
<details><summary>Input <span class="tl-muted">{lines}</span></summary><pre id="input">
{html.escape(text)}</pre></details>
<noscript>Stepping through the passes needs JavaScript.</noscript>
<main></main>
<script type="application/json" id="trace">{payload}</script>
<script type="module">{script("stepper.js")}{_read("page.js")}</script>
</html>
"""


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
