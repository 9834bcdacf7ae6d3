"""The `CHECK` lines of MLIR's Toy tutorial, against `tensorlab opt`."""

import re
import subprocess
import sys

import pytest
from support import corpus

from tensorlab.cli import main

pytestmark = pytest.mark.tool

OPTIMISE = "inline,canonicalize,toy-shape-inference,canonicalize,cse"
LOWER = f"{OPTIMISE},convert-toy-to-affine,canonicalize,cse"
PIPELINES = {
    "-emit=mlir": "",
    "-emit=mlir -opt": OPTIMISE,
    "-emit=mlir-affine": LOWER,
    "-emit=mlir-affine -opt": f"{LOWER},affine-loop-fusion,affine-scalrep",
}
RUN = re.compile(r"RUN: (not )?toyc-ch\d %s (-emit=mlir[\w-]*(?: -opt)?) 2>&1(?: \| FileCheck %s(.*))?")


@pytest.mark.parametrize("chapter", range(2, 8))
def test_generated_and_optimised_ir_is_what_the_tutorial_expects(chapter, tmp_path):
    runs = [
        (path, run) for path in sorted(corpus(f"toy/Ch{chapter}").iterdir()) for run in RUN.findall(path.read_text())
    ]
    output = tmp_path / "output.mlir"
    for path, (fails, action, check_flags) in runs:
        # Chapter 3 has neither inlining nor shape inference yet.
        pipeline = "canonicalize" if chapter == 3 and action.endswith("-opt") else PIPELINES[action]
        assert main(["opt", str(path), "-p", pipeline, "-o", str(output)]) == bool(fails), path.name
        if not fails:
            command = [sys.executable, "-m", "filecheck", str(path), *check_flags.split()]
            # Our language is chapter 7's. Functions other than main became private in chapter 4.
            text = output.read_text().replace("toy.func private", "toy.func" if chapter < 4 else "toy.func private")
            done = subprocess.run(command, input=text, capture_output=True, text=True)
            assert done.returncode == 0, f"{path.name} {action}\n{done.stdout}{done.stderr}"
    print(f"chapter {chapter}: {len(runs)} runs")
    assert len(runs) >= 3
