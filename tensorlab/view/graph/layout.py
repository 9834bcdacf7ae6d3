"""Running Graphviz. It gets a process of its own, where it can be interrupted, time out, crash and complain."""

from __future__ import annotations

import shutil
import subprocess
import sys
from functools import lru_cache
from typing import Literal

from tensorlab.ir import Error

TIMEOUT_SECONDS = 20.0

_OPTIONS = {"svg": [], "png": ["-Gdpi=192"]}
_SIGNATURES = {"svg": b"<svg", "png": b"\x89PNG"}
_WITH_PYGRAPHVIZ = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot", args=" ".join(sys.argv[2:])))
"""


@lru_cache(maxsize=16)
def to_svg(source: str) -> str:
    output = render(source, "svg").decode(errors="replace")
    return output[output.index("<svg") :]


def render(source: str, format: Literal["svg", "png"]) -> bytes:
    """Lays out DOT with the system's `dot`, or with pygraphviz if there is none or it fails."""
    options = _OPTIONS[format]
    commands = [[dot, f"-T{format}", *options]] if (dot := shutil.which("dot")) else []
    commands.append([sys.executable, "-P", "-c", _WITH_PYGRAPHVIZ, format, *options])
    complaint = ""
    for command in commands:
        try:  # Whatever ends the wait, an interrupt included, `run` kills the process.
            done = subprocess.run(command, input=source.encode(), capture_output=True, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise Error(f"Graphviz did not finish the layout in {TIMEOUT_SECONDS:g} seconds.") from None
        except OSError as error:
            complaint = str(error)
            continue
        if done.returncode == 0 and _SIGNATURES[format] in done.stdout:
            return done.stdout
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise Error(f"Graphviz could not lay out the graph. {complaint}".strip())
