"""Reading a program from a file."""

from __future__ import annotations

import os

from tensorlab.ir import Module
from tensorlab.syntax import parse, read_text


def load(path: str | os.PathLike[str]) -> Module:
    """The verified module in an `.mlir` file."""
    return parse(read_text(path), filename=path)
