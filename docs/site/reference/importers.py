"""The page on what the front ends can read, from their tables."""

import numpy as np

from reference.markup import code_list, paragraphs
from tensorlab.frontends.onnx.ops import OPS
from tensorlab.frontends.python import routines
from tensorlab.frontends.torch.ops.table import ROWS


def numpy_functions():
    for prefix, space in {"np": np, "np.linalg": np.linalg, "np.fft": np.fft}.items():
        yield from (f"{prefix}.{name}" for name in space.__all__ if is_read(getattr(space, name)))


def is_read(thing):
    return callable(thing) and thing is not np.ndarray and routines.is_routine(thing)


def page():
    return paragraphs(
        "# What can be imported",
        "## NumPy",
        "[A kernel](../python.md) can call these functions. An argument that is not supported is an error at its line.",
        code_list(numpy_functions()),
        f"Arrays have these methods, among others: {code_list(routines.METHODS)}.",
        "## PyTorch",
        "[`tl.from_torch`](../models.md) reads these ATen ops, and any that PyTorch can decompose into them.",
        code_list(ROWS),
        "## ONNX",
        "[`tl.from_onnx`](../models.md) reads these ops, and any that ONNX defines as a function of them.",
        code_list(OPS),
    )
