"""Our errors as the exceptions that the plain function would have raised."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from tensorlab.ir import Error, Location, RunError, UnsupportedError

_KINDS: dict[str, type[Exception]] = {
    r"out of bounds|has \d+ subscripts? for|has no item": IndexError,
    r"a subscript must|a mask of the shape|subscripts of the shapes": IndexError,
    r"division by zero|divides by zero": ZeroDivisionError,
    r"does not fit in": OverflowError,
    r"is read before it is assigned": UnboundLocalError,
    r"the name '\w+' is not defined": NameError,
    r"in place with": TypeError,
    r"LinAlgError": np.linalg.LinAlgError,
    r"allocates more than|no memory": MemoryError,
    r"broadcast|negative size|cannot reshape|shapes? \(.*\) .*\(.*\)": ValueError,
    r"an empty array has no|an axis must be a constant from": ValueError,
}
"""Machine code reports a failure as text, so the text is what tells its kind."""


def in_python(error: Error, raised: Mapping[str, Callable[[], BaseException]]) -> BaseException:
    """The function's own `raise` gives its own exception. Any other is ours, and also of the kind that Python's is."""
    text = error.message.removeprefix("'cf.assert' failed: ")
    for source, make in raised.items():
        if text != error.message and source[:200] == text[:200]:
            exception = make()
            exception.add_note(str(Error("raised here.", error.location)))
            return exception
    if isinstance(error, UnsupportedError) and error.__cause__:
        found = type(error.__cause__)
    else:
        kinds = (kind for pattern, kind in _KINDS.items() if re.search(pattern, text))
        found = next(kinds, ValueError if isinstance(error, RunError) else Exception)
    return error if isinstance(error, found) else _made(type(error), found, text, error.location)


@cache
def _both(ours: type[Error], theirs: type[BaseException]) -> type[Error]:
    def reduce(error: Error) -> tuple[object, ...]:
        return _made, (ours, theirs, error.message, error.location)

    builtin = next(kind for kind in theirs.__mro__ if kind.__module__ in ("builtins", "numpy.linalg"))
    return type(builtin.__name__, (ours, builtin), {"__module__": builtin.__module__, "__reduce__": reduce})


def _made(ours: Any, theirs: Any, message: str, location: Location | None) -> Error:
    return _both(ours, theirs)(message, location)
