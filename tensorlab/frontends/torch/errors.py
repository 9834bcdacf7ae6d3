"""What PyTorch or a model raises, as an error at the model's own line."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from traceback import extract_tb
from typing import Any, TypeVar

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from tensorlab.ir import UNKNOWN, Error, Location, UnsupportedError
from tensorlab.ir.locations import FileLocation

T = TypeVar("T")

_OURS = f"{Path(__file__).parent}{os.sep}"
_NOT_THE_MODELS = f"{Path(torch.__file__).parent}{os.sep}", _OURS, "<s", "<e"
"""The last two begin the names of generated code: `<string>` and `<eval_with_key>`."""


def call_theirs(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Calls a model or a library. If that calls us back, what our code raises is a bug, and is not blamed on them."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        frames = [(frame.filename, frame.lineno or 0) for frame in extract_tb(error.__traceback__)[1:]]
        if isinstance(error, Error) or any(file.startswith(_OURS) for file, _ in frames):
            raise
        if isinstance(error, GuardOnDataDependentSymNode | DataDependentOutputException):
            raise UnsupportedError(
                "Python branches here on the value of a tensor, so torch.export cannot make one graph of the model. "
                "Use torch.where or torch.cond.",
                own_line(frames),
            ) from error
        message = f"torch.export cannot trace the model with these arguments: {first_line(error)}"
        raise Error(message, own_line(frames)) from error


def own_line(frames: Iterable[tuple[str, int]]) -> Location:
    """Of a stack's files and lines, the innermost that is the model's own, and not PyTorch's."""
    for file, row in reversed([*frames]):
        if not file.startswith(_NOT_THE_MODELS) and file != contextlib.__file__:
            line = FileLocation(file, row, 1).source_line()
            return FileLocation(file, row, 1 + len(line) - len(line.lstrip()))
    return UNKNOWN


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0][:400]
