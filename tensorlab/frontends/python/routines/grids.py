"""`np.mgrid` and `np.ogrid`, which are subscripted rather than called."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tensorlab.frontends.python.arrays import astype, empty
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.values import Object, as_number, describe, is_complex
from tensorlab.frontends.python.varying import assign
from tensorlab.frontends.python.views import in_memory, subscript
from tensorlab.ir import UnsupportedError


def is_grid(x: Object) -> bool:
    return x is np.mgrid or x is np.ogrid


def grid(code: Code, numpy: Callable[..., Object], which: Object, key: Object) -> Object:
    """`numpy(function, *args)` calls one of NumPy's functions."""
    if not isinstance(key, tuple):
        return _line(numpy, key)
    lines = [_line(numpy, part) for part in key]
    dtype = np.result_type(*(line.kind.dtype for line in lines))
    lines = [in_memory(code, astype(code, line, dtype)) for line in lines]
    spread = [
        subscript(code, line, tuple(slice(None) if axis == at else None for axis in range(len(key))))
        for at, line in enumerate(lines)
    ]
    if which is np.ogrid:
        return tuple(spread)
    whole = empty(code, (len(key), *(as_number(line.shape[0]) for line in lines)), dtype)
    for at, line in enumerate(spread):
        assign(code, subscript(code, whole, at), line)
    whole.buffer.has_gaps = False
    return whole


def _line(numpy: Callable[..., Object], part: Object) -> Object:
    """An imaginary step is the number of points, and the last of them is the stop."""
    if not isinstance(part, slice) or part.stop is None:
        raise UnsupportedError(f"a grid needs slices that have a stop, not {describe(part)}.")
    start = 0 if part.start is None else part.start
    if part.step is not None and is_complex(part.step):
        return numpy(np.linspace, start, part.stop, numpy(int, numpy(abs, part.step)))
    return numpy(np.arange, start, part.stop, 1 if part.step is None else part.step)
