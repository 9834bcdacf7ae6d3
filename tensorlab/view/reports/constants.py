"""Where and by how much two constants differ, if they are too large to compare by eye."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorlab.checking.arrays import is_inexact
from tensorlab.ir import ArrayAttr, Attribute, DenseArrayAttr, DenseAttr, DictAttr, Op, TensorType
from tensorlab.ir.numbers import bits_of
from tensorlab.view.graph.picture import Picture
from tensorlab.view.reports.edits import Edit
from tensorlab.view.text import arrays
from tensorlab.view.text.arrays import Index

_BY_EYE = 16
_SHOWN = 3
_CHUNK = 1 << 18
_LEFT_OUT = "dense<...>"


class Constants:
    """The large constants in some edits, each compared with the one that it replaces."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self.remarks: dict[Op, list[str]] = {}
        """For an added op, a few sentences on each constant that differs."""
        self._places: dict[Op, list[Index]] = {}
        """A few elements that differ, the worst first."""
        for edit in edits:
            for old, new in _holders_paired(edit):
                self._compare(old, new)

    def _compare(self, old: Op, new: Op) -> None:
        olds, news = constants_of(old), constants_of(new)
        for path, first in olds.items():
            second = news.get(path, first)
            if second is first or max(first.type.size, second.type.size) <= _BY_EYE:
                continue
            if first.is_splat and second.is_splat and first.type is not second.type:  # Their text says all.
                continue
            sentences, places = _compared(first, second)
            is_named = len(olds) > 1 or (old.symbol is None and "constant" not in old.decl.traits)
            self.remarks.setdefault(new, []).append(f"{path}: " * is_named + " ".join(sentences))
            if len(olds) == len(news) == 1:
                self._places[old] = self._places[new] = places

    def with_elements(self, text: str, op: Op, most: int = _SHOWN) -> str:
        """Some of the op's text, with elements in place of `dense<...>`: those that differ, or else the first."""
        hidden = [attr for attr in constants_of(op).values() if attr.data.size > _BY_EYE] if _LEFT_OUT in text else []
        if len(hidden) != 1:  # An op's syntax may put several in any order.
            return text
        array, places = hidden[0].value, sorted(self._places.get(op, [])[:most])
        shown = [f"{list(index)} = {array[index]!s}" for index in places] or list(map(str, array.flat[:most]))
        return text.replace(_LEFT_OUT, f"dense<{', '.join(shown)}, …>", 1)

    def write_on(self, before: Picture, after: Picture) -> tuple[Picture, Picture]:
        for node in *before.root.nodes(), *after.root.nodes():
            if node.op and node.change != "kept":
                node.detail = self.with_elements(node.detail, node.op, 1)
        return before, after


def constants_of(op: Op) -> dict[str, DenseAttr]:
    """The arrays in an op's attributes, however deep, by their paths: `value`, `config.tables[1]`."""

    def within(attr: Attribute, path: str) -> Iterator[tuple[str, DenseAttr]]:
        if isinstance(attr, DenseAttr):
            yield path, attr
        elif isinstance(attr, DenseArrayAttr) and len(attr.items) > _BY_EYE:
            yield path, DenseAttr(np.array(attr.value), TensorType((len(attr.items),), attr.element))
        elif isinstance(attr, DictAttr):
            for name, item in attr.items():
                yield from within(item, f"{path}.{name}" if path else name)
        elif isinstance(attr, ArrayAttr):
            for number, item in enumerate(attr.items):
                yield from within(item, f"{path}[{number}]")

    return dict(within(op.attrs, ""))


def has_large_constant(op: Op) -> bool:
    return any(attr.type.size > _BY_EYE for attr in constants_of(op).values())


def _holders_paired(edit: Edit) -> Iterator[tuple[Op, Op]]:
    """The ops of one edit that hold constants, where it is plain which took the place of which."""
    by_name = defaultdict[str, tuple[list[Op], list[Op]]](lambda: ([], []))
    for side, ops in enumerate((edit.removed, edit.added)):
        for op in filter(constants_of, ops):
            by_name["" if "constant" in op.decl.traits else op.name][side].append(op)
    for olds, news in by_name.values():
        if len(olds) == len(news):
            yield from zip(olds, news, strict=True)


def _compared(old: DenseAttr, new: DenseAttr) -> tuple[list[str], list[Index]]:
    """Arrays of two shapes are compared in order if they have one size, or else where they overlap."""
    a, b = old.value, new.value
    sentences, noun, is_by_index = [], "elements", True
    if old.type.element is not new.type.element:
        sentences.append(f"The type was {old.type.element}, and is {new.type.element}.")
    if a.shape != b.shape:
        sentences.append(f"The shape was {list(a.shape)}, and is {list(b.shape)}.")
        if a.size == b.size:
            b, noun, is_by_index = b.reshape(a.shape), "elements in order", False
        elif a.ndim == b.ndim and a.size and b.size:
            overlap = tuple(slice(min(sizes)) for sizes in zip(a.shape, b.shape, strict=True))
            a, b, noun = a[overlap], b[overlap], "elements that both have"
        else:
            return [*sentences, f"It held {_range(old)}, and holds {_range(new)}."], []
    total = a.size
    if old.is_splat and new.is_splat:  # There may be more elements than could ever be visited.
        a, b = a.flat[:1], b.flat[:1]
        (kind,) = _differences(a, b)
        by = f", by {kind.gap:.4g}" if kind.gap else ""
        return [f"All {total:,} elements differ{by}: {_change(a, b, (0,))}."], []
    kinds = _differences(a, b)
    if not kinds:
        return [*sentences, f"The {total:,} {noun} are equal."], []
    count = sum(kind.count for kind in kinds)
    corners = np.array([corner for kind in kinds for corner in kind.corners])
    spans = list(zip(corners.min(0), corners.max(0) + 1, strict=True))
    box = ", ".join(str(start) if end == start + 1 else f"{start}:{end}" for start, end in spans)
    within = f", all within [{box}]" if count > 1 and math.prod(end - start for start, end in spans) < total else ""
    share = f"All {total:,}" if count == total else f"{count:,} of {total:,}"
    sentences.append(f"{share} {noun} {'differs' if count == 1 else 'differ'}{within}.")
    for kind in kinds:
        first = ", first" if kind.count > 1 else ","
        lead = f"{kind.name} is {kind.gap:.4g}," if kind.gap else f"In {kind.count:,}, {kind.name}{first}"
        sentences.append(f"{lead} at {list(kind.worst)}: {_change(a, b, kind.worst)}.")
    places = dict.fromkeys([*(kind.worst for kind in kinds), *(index for kind in kinds for index in kind.first)])
    return sentences, list(places) if is_by_index else []


@dataclass
class _Kind:
    """The elements that differ in one way."""

    name: str
    count: int = 0
    gap: float = 0
    """The largest, where that is a number."""
    worst: Index = ()
    first: list[Index] = field(default_factory=list)
    corners: list[NDArray[Any]] = field(default_factory=list)
    """Of boxes that hold them all."""

    def add(self, indices: NDArray[Any], gaps: NDArray[Any]) -> None:
        at = int(gaps.argmax())
        if not self.count or gaps[at] > self.gap:
            self.gap, self.worst = float(gaps[at]), tuple(indices[:, at].tolist())
        self.count += len(gaps)
        self.first += map(tuple, indices[:, : _SHOWN - len(self.first)].T.tolist())
        self.corners += indices.min(1), indices.max(1)


def _differences(a: NDArray[Any], b: NDArray[Any]) -> list[_Kind]:
    """A piece at a time, since a weight may fill much of the memory."""
    kinds = _Kind("The largest difference"), _Kind("the gap is not finite"), _Kind("only the bits differ")
    flat_a, flat_b = a.reshape(-1), b.reshape(-1)
    for start in range(0, a.size, _CHUNK):
        x, y = flat_a[start : start + _CHUNK], flat_b[start : start + _CHUNK]
        gaps, are_unlike = _gaps(x, y)
        is_finite = np.isfinite(gaps)
        for kind, mask in zip(kinds, (is_finite & (gaps > 0), ~is_finite, are_unlike & (gaps == 0)), strict=True):
            if (positions := np.flatnonzero(mask)).size:
                indices = np.array(np.unravel_index(start + positions, a.shape))
                kind.add(indices, np.where(is_finite, gaps, 0)[positions])
    return [kind for kind in kinds if kind.count]


def _gaps(x: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """How far apart the elements are, and whether they can be told apart at all, as 0.0 and -0.0 can."""
    if not (is_inexact(x) or is_inexact(y)):
        # A float has too few digits for 64 bits, so the halves are subtracted apart.
        (x_high, x_low), (y_high, y_low) = (_halves(each) for each in (x, y))
        gaps = np.abs((x_high - y_high) * 2.0**32 + (x_low - y_low))
        return gaps, gaps > 0
    with np.errstate(all="ignore"):
        wide = complex if "c" in (x.dtype.kind, y.dtype.kind) else float
        p, q = x.astype(wide), y.astype(wide)
        gaps = np.where((p == q) | ((p != p) & (q != q)), 0, np.abs(p - q))
    p, q = (x, y) if x.dtype == y.dtype else (p, q)
    bytes_differ = np.ascontiguousarray(p).view(np.uint8) != np.ascontiguousarray(q).view(np.uint8)
    return gaps, bytes_differ.reshape(len(x), -1).any(1)


def _halves(integers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    wide = integers.astype(np.uint64 if integers.dtype.kind == "u" else np.int64)
    return (wide >> 32).astype(float), (wide & 0xFFFFFFFF).astype(float)


def _change(a: NDArray[Any], b: NDArray[Any], index: Index) -> str:
    digits = arrays.digits_to_tell(a, b, index)
    was, now = (arrays.element_text(each, index, digits) for each in (a, b))
    if was == now == "nan":
        was, now = (f"0x{int(bits_of(np.asarray(each[index]))):X}" for each in (a, b))
    return f"{was} → {now}"


def _range(attr: DenseAttr) -> str:
    if not attr.type.size:
        return "nothing"
    ends = dict.fromkeys(arrays.one_line(np.asarray(end)) for end in (attr.data.min(), attr.data.max()))
    return " to ".join(ends)
