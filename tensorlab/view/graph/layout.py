"""Running Graphviz. It gets a process of its own, where it can be interrupted, time out, crash and complain."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from tensorlab.ir import Error

TIMEOUT_SECONDS = 20.0

_OPTIONS = {"svg": [], "png": ["-Gdpi=192"]}
_SIGNATURES = {"svg": b"<svg", "png": b"\x89PNG"}
_SVG = re.compile(r"<svg.*?</svg>\n?", re.DOTALL)
_WITH_PYGRAPHVIZ = """
import json, sys, pygraphviz
for source in json.load(sys.stdin):
    graph = pygraphviz.AGraph(string=source)
    sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot", args=" ".join(sys.argv[2:])))
"""


@lru_cache(maxsize=16)
def to_svg(*sources: str) -> tuple[str, ...]:
    """A picture for each graph. They share a process, whose start takes as long as ten to fifty small layouts."""
    return tuple(_SVG.findall(render(sources, "svg").decode(errors="replace")))


def render(sources: Sequence[str], format: Literal["svg", "png"]) -> bytes:
    """Lays out DOT with the system's `dot`, or with pygraphviz if there is none or it fails."""
    options = _OPTIONS[format]
    commands = [([dot, f"-T{format}", *options], "\n".join(sources))] if (dot := shutil.which("dot")) else []
    commands.append(([sys.executable, "-P", "-c", _WITH_PYGRAPHVIZ, format, *options], json.dumps(sources)))
    complaint = ""
    for command, text in commands:
        try:  # Whatever ends the wait, an interrupt included, `run` kills the process.
            done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise Error(f"Graphviz did not finish the layout in {TIMEOUT_SECONDS:g} seconds.") from None
        except OSError as error:
            complaint = str(error)
            continue
        if done.returncode == 0 and done.stdout.count(_SIGNATURES[format]) >= len(sources):
            return done.stdout
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise Error(f"Graphviz could not lay out the graph. {complaint}".strip())
