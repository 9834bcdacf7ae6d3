"""Reading a program from a file."""

from __future__ import annotations

import os
from pathlib import Path

from tensorlab.frontends import from_onnx
from tensorlab.frontends.saved import read_mlir
from tensorlab.frontends.toy import from_toy
from tensorlab.ir import Module
from tensorlab.syntax import read_text

READERS = {"mlir": read_mlir, "toy": from_toy}
"""By the name of the language, which is also the suffix of its files."""


def is_onnx(path: object) -> bool:
    return str(path).lower().endswith(".onnx")


def load(path: str | os.PathLike[str]) -> Module:
    """The verified module in an `.mlir`, a `.toy` or an `.onnx` file. Any other file is read as MLIR.

    Text may be UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. A file that `save` wrote is loaded with its
    weights. Loading runs no code.
    """
    if is_onnx(path):
        return from_onnx(path)
    text = read_text(path)
    return READERS.get(Path(path).suffix[1:].lower(), read_mlir)(text, filename=path)
