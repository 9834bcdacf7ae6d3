"""How long a new process takes for a small job, beside `xdsl-opt`. Prints a Markdown table.

Each figure is the least elapsed time of several turns. All commands find their bytecode cached, as after `pip install`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import finish, heading, row

TURNS, MAX_RATIO = 7, 0.8
BIN = Path(sys.executable).parent

PROGRAMS = {
    "integers": """
func.func @main(%x: i32) -> i32 {
  %two = arith.constant 2 : i32
  %four = arith.addi %two, %two : i32
  %y = arith.muli %x, %four : i32
  return %y : i32
}""",
    "floats": """
func.func @main(%x: f32) -> f32 {
  %half = arith.constant 0.5 : f32
  %quarter = arith.mulf %half, %half : f32
  %y = arith.addf %x, %quarter : f32
  return %y : f32
}""",
    "a loop": """
func.func @main(%a: memref<8xf64>, %start: index, %stop: index, %step: index) {
  %zero = arith.constant 0.0 : f64
  scf.for %i = %start to %stop step %step {
    memref.store %zero, %a[%i] : memref<8xf64>
  }
  return
}""",
}
KERNEL = """
import numpy as np
import tensorlab as tl

@tl.jit
def total(x):
    result = 0.0
    for i in range(len(x)):
        result += x[i]
    return result

total(np.ones(8))
"""
PASSES = ["--cse", "--canonicalize"]
OTHER_JOBS = {
    "`import numpy`": ["python", "-c", "import numpy"],
    "`import tensorlab`": ["python", "-c", "import tensorlab"],
    "`tensorlab run --backend reference`": ["tensorlab", "run", "floats.mlir", "1", "--backend", "reference"],
    "`tensorlab check`": ["tensorlab", "check", "floats.mlir", *PASSES],
    "`tensorlab view`": ["tensorlab", "view", "floats.mlir", *PASSES],
    "IPython": ["ipython", "--quick", "--HistoryManager.enabled=False", "-c", "pass"],
    "IPython and `%load_ext`": ["ipython", "--quick", "--HistoryManager.enabled=False", "-c", "%load_ext tensorlab"],
    "A script that calls a `@tl.jit` function": ["python", "kernel.py"],
}


def seconds(command: list[str], folder: Path) -> float:
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    start = time.perf_counter()
    subprocess.run([BIN / command[0], *command[1:]], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def least(commands: list[list[str]], folder: Path) -> list[float]:
    """The commands take turns, so that a busy moment slows them alike. The first turn fills the cache."""
    turns = [[seconds(command, folder) for command in commands] for _ in range(TURNS)]
    return [min(times) for times in zip(*turns, strict=True)]


def main(folder: Path) -> None:
    heading("A new process", "Seconds", "`xdsl-opt`", "Ratio")
    worst = 0.0
    for name, text in PROGRAMS.items():
        (folder / (file := f"{name}.mlir")).write_text(text)
        commands = [["tensorlab", "opt", file, *PASSES], ["xdsl-opt", file, "-p", "cse,canonicalize"]]
        ours, theirs = least(commands, folder)
        row(f"`tensorlab opt` on {name}", ours, theirs, ours / theirs)
        worst = max(worst, ours / theirs)
    (folder / "kernel.py").write_text(KERNEL)
    for name, taken in zip(OTHER_JOBS, least(list(OTHER_JOBS.values()), folder), strict=True):
        row(name, taken, "", "")
    finish(worst <= MAX_RATIO, f"{MAX_RATIO} of the time of xdsl-opt")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
