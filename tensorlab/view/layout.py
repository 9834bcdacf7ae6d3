"""Running Graphviz. It gets a process of its own, where it can be interrupted, time out, crash and complain."""

from __future__ import annotations

import shutil
import subprocess
import sys
from functools import lru_cache

from tensorlab.ir import Error

TIMEOUT_SECONDS = 20.0

_WITH_PYGRAPHVIZ = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format="svg", prog="dot"))
"""


@lru_cache(maxsize=16)
def to_svg(source: str) -> str:
    """Lays out DOT with the system's `dot`, or with pygraphviz if there is none or it fails."""
    commands = [[dot, "-Tsvg"]] if (dot := shutil.which("dot")) else []
    commands.append([sys.executable, "-P", "-c", _WITH_PYGRAPHVIZ])
    complaint = ""
    for command in commands:
        try:
            done = subprocess.run(command, input=source.encode(), capture_output=True, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise Error(f"Graphviz did not finish the layout in {TIMEOUT_SECONDS:g} seconds.") from None
        except OSError as error:
            complaint = str(error)
            continue
        output = done.stdout.decode(errors="replace")
        if done.returncode == 0 and "<svg" in output:
            return output[output.index("<svg") :]
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise Error(f"Graphviz could not lay out the graph. {complaint}".strip())
