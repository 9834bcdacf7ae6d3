"""Arrays of any size in a little room: on one line, or as a window around one element."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.view import markup
from tensorlab.view.palette import MUTED, translucent
from tensorlab.view.text.listing import shortened

Index = tuple[int, ...]

DIGITS = 4
"""Few enough that machines whose last bits differ print the same."""

_IN_FULL, _EXCEPTIONS = 8, 3
_ROWS, _COLUMNS = 4, 5
_CELL = "padding:0 6px;text-align:right;white-space:pre"


def _as_array(value: Any) -> Any:
    """`None` for what is not numbers, such as a token, or an output that one program lacks."""
    items = value if isinstance(value, tuple | list) else [value]
    is_numbers = isinstance(value, np.ndarray) or all(isinstance(item, np.generic | int | float) for item in items)
    return np.asarray(value) if is_numbers else None


def _number(element: Any, digits: int) -> str:
    if element.dtype.kind in "biuOSU":
        return shortened(str(element), 40)
    return format(complex(element) if element.dtype.kind == "c" else float(element), f".{digits}g")


def element_text(value: Any, index: Index, digits: int) -> str:
    return _number(np.asarray(np.asarray(value)[index]), digits)


def digits_to_tell(first: Any, second: Any, index: Index) -> int:
    """How many it takes for two elements to read differently."""
    enough = (n for n in range(DIGITS, 18) if element_text(first, index, n) != element_text(second, index, n))
    return next(enough, DIGITS)


def farthest(first: Any, second: Any) -> Index | None:
    """Where two arrays differ most, if they have one shape. A NaN on one side is as far as can be."""
    a, b = np.asarray(first), np.asarray(second)
    if a.shape != b.shape or not a.size:
        return None
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(a.astype(complex) - b.astype(complex)), nan=np.inf)
        is_same = (a == b) | ((a != a) & (b != b))
        signs_differ = (a == 0) & (np.signbit(a.astype(complex).real) != np.signbit(b.astype(complex).real))
    return tuple(map(int, np.unravel_index(np.argmax(np.where(is_same, signs_differ - 2.0, gaps)), a.shape)))


def type_text(value: Any) -> str:
    return f"{value.dtype}{list(value.shape) or ''}" if isinstance(value, np.ndarray | np.generic) else ""


def _unlike(flat: Any, position: int) -> Any:
    """The positions whose bits are not those of this one: -0.0 is unlike 0.0, and a NaN is like itself."""
    bits = np.frombuffer(flat.tobytes(), np.uint8).reshape(flat.size, -1)
    return np.flatnonzero((bits != bits[position]).any(axis=1))


def is_uniform(value: Any) -> bool:
    array = _as_array(value)
    return array is not None and array.size > 1 and not _unlike(array.ravel(), 0).size


def one_line(value: Any, digits: int = DIGITS) -> str:
    """`[1, 2]`, `all 0`, `all 0 but [2, 3] = 1`, or the first few elements."""
    if (array := _as_array(value)) is None:
        return "missing" if value is None else f"a {type(value).__name__}"
    if not array.size:
        return "[]"
    if array.size <= _IN_FULL:
        return _nested(array, digits)
    flat = array.ravel()
    for common in range(_EXCEPTIONS + 1):  # One of these is not an exception.
        if (others := _unlike(flat, common)).size <= _EXCEPTIONS:
            indices = [tuple(map(int, np.unravel_index(at, array.shape))) for at in others]
            exceptions = ", ".join(f"{list(index)} = {element_text(array, index, digits)}" for index in indices)
            return f"all {element_text(flat, (common,), digits)}" + (exceptions and f" but {exceptions}")
    return f"{_nested(flat[: _IN_FULL - 2], digits)[:-1]}, …]"


def _nested(array: Any, digits: int) -> str:
    if not array.ndim:
        return _number(array, digits)
    return f"[{', '.join(_nested(np.asarray(row), digits) for row in array)}]"


def window_html(value: Any, index: Index | None, digits: int, colour: str) -> str:
    """The last two axes around an element, which is framed and bold. Rows and columns carry their indices."""
    array = _as_array(value)
    if array is None or index is None:
        return markup.div(markup.MONOSPACE, markup.escape(f"{type_text(value)} {one_line(value, digits)}"))
    marked = f"{_CELL};font-weight:700;border:1px solid {colour};border-radius:4px"
    marked += f";background-color:{translucent(colour, 0.18)}"

    def cell(at: Index) -> str:
        style = marked if at == index else f"{_CELL};border:1px solid transparent"
        return markup.div(style, markup.escape(element_text(array, at, digits)))

    def label(text: str) -> str:
        return markup.div(f"{_CELL};border:1px solid transparent;color:{MUTED};font-size:10px", text)

    if not index:
        return markup.div(f"display:flex;{markup.MONOSPACE}", cell(()))
    rows: list[Index] = [()]
    if array.ndim > 1:
        rows = [(*index[:-2], row) for row in _around(index[-2], array.shape[-2], _ROWS)]
    columns = [
        markup.div("", label(str(column)), *(cell((*row, column)) for row in rows))
        for column in _around(index[-1], array.shape[-1], _COLUMNS)
    ]
    if array.ndim > 1:
        columns.insert(0, markup.div("", label(" "), *(label(", ".join(map(str, row))) for row in rows)))
    return markup.div(f"display:flex;overflow:auto;{markup.MONOSPACE}", *columns)


def _around(position: int, length: int, most: int) -> range:
    start = max(0, min(position - most // 2, length - most))
    return range(start, min(length, start + most))
