"""The `CHECK` lines of MLIR's integration tests for `linalg` and `vector`, against `tensorlab run`."""

import re
import subprocess
import sys

import pytest
from support import BACKENDS, corpus

from tensorlab.cli import main

pytestmark = pytest.mark.tool


def anchored(checks):
    """For a lone `[`, LLVM's FileCheck takes the first in the line and Python's the last. This asks for the first."""
    return re.sub(r"(?m)CHECK-NEXT: +\[$", "CHECK-NEXT: {{^ *}}[", checks)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dialect", ["Linalg", "Vector"])
def test_a_program_prints_what_its_check_lines_expect(dialect, backend, capsys, tmp_path):
    paths, failures = sorted(corpus("structured/programs").glob(f"{dialect}-*.mlir")), []
    for path in paths:
        status, output = main(["run", str(path), "--backend", backend]), capsys.readouterr()
        (checks := tmp_path / path.name).write_text(anchored(path.read_text()))
        command = [sys.executable, "-m", "filecheck", str(checks)]
        done = subprocess.run(command, input=output.out, capture_output=True, text=True)
        if status or done.returncode:
            failures.append(f"{path.name}\n{output.err or done.stdout + done.stderr}")
    assert len(paths) > 10
    assert not failures, "\n".join(failures)
