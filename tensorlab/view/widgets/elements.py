"""A window onto the elements of an array, which `elements.js` lays out as a table."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from tensorlab.ir import Error
from tensorlab.ir.machine import Array
from tensorlab.view.text.arrays import element_text

_ROWS, _COLUMNS = 8, 8
_DIGITS = 5


def window(array: Array, place: str) -> dict[str, Any]:
    """The last two axes around an index, as the user typed it. Without one, around the first NaN or infinity."""
    data, undefined = np.ma.getdata(array), np.ma.getmaskarray(array)
    if not data.size:
        raise Error("this value has no elements.")
    index = _parsed(place, data.shape) if place.strip() else _worst(data)
    rows = [(*index[:-2], row) for row in _page(index[-2], data.shape[-2], _ROWS)] if data.ndim > 1 else [()]
    columns = [(column,) for column in _page(index[-1], data.shape[-1], _COLUMNS)] if data.ndim else [()]

    def cell(at: tuple[int, ...]) -> dict[str, Any]:
        return {"text": "undefined" if undefined[at] else element_text(data, at, _DIGITS), "isChosen": at == index}

    def moved(axis: int, by: int) -> str | None:
        """The start of the next page along an axis, if there is one."""
        if data.ndim < -axis or not 0 <= (start := (index[axis] // abs(by)) * abs(by) + by) < data.shape[axis]:
            return None
        return _text((*index[:axis], start, *index[data.ndim + axis + 1 :]))

    return {
        "index": _text(index),
        "shape": list(data.shape),
        "columns": [_text(column) for column in columns],
        "rows": [{"label": _text(row), "cells": [cell(row + column) for column in columns]} for row in rows],
        "moves": {
            "left": moved(-1, -_COLUMNS),
            "right": moved(-1, _COLUMNS),
            "up": moved(-2, -_ROWS),
            "down": moved(-2, _ROWS),
        },
    }


def _text(index: tuple[int, ...]) -> str:
    return ", ".join(map(str, index))


def _page(position: int, length: int, size: int) -> range:
    start = position // size * size
    return range(start, min(length, start + size))


def _worst(data: Array) -> tuple[int, ...]:
    mask = nans if (nans := data != data).any() else ~np.isfinite(data)
    return tuple(map(int, np.unravel_index(np.argmax(mask), data.shape)))


def _parsed(place: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    """As in NumPy, a negative subscript counts from the end. Missing ones are 0."""
    words = place.strip("[]() ").replace(",", " ").split()
    if len(words) <= len(shape) and all(re.fullmatch(r"-?\d{1,18}", word) for word in words):
        pairs = list(zip([*map(int, words), *[0] * (len(shape) - len(words))], shape, strict=True))
        if all(-size <= at < size for at, size in pairs):
            return tuple(at % size for at, size in pairs)
    raise Error(f"{place[:40]!r} is not an index into the shape {list(shape)}.")
