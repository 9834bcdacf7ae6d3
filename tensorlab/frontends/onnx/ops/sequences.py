"""Sequences and optionals, which exist only at import: a list of values, and a value or `None`."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from tensorlab.frontends.networks.control import Body
from tensorlab.frontends.networks.staged import Staged, concatenate, stack
from tensorlab.frontends.onnx.table import OPS, Node, row
from tensorlab.ir import VerifyError

OPS["SequenceEmpty"] = lambda node, dtype=None: []
OPS["SequenceConstruct"] = lambda node, *items: list(items)
OPS["SequenceLength"] = lambda node, items: node.graph.constant(len(items), "int64")
OPS["Optional"] = lambda node, item=None, type=None: (item,)
OPS["OptionalGetElement"] = lambda node, item: item
OPS["OptionalHasElement"] = lambda node, item=None: node.graph.constant(item is not None)


def _position(node: Node, items: list[Staged], position: Staged | None, room: int = 0) -> int:
    """Counted from the front, and by default the last. There is `room` for one more where an item is inserted."""
    at = len(items) + room - 1 if position is None else node.number(position, "the position")
    if not -len(items) <= at < len(items) + room:
        raise VerifyError(f"a sequence of {len(items)} has no position {at}.")
    return at + len(items) * (at < 0)


@row("SequenceAt")
def _at(node: Node, items: list[Staged], position: Staged) -> Staged:
    return items[_position(node, items, position)]


@row("SequenceInsert")
def _insert(node: Node, items: list[Staged], item: Staged, position: Staged | None = None) -> list[Staged]:
    at = _position(node, items, position, room=1)
    return [*items[:at], item, *items[at:]]


@row("SequenceErase")
def _erase(node: Node, items: list[Staged], position: Staged | None = None) -> list[Staged]:
    at = _position(node, items, position)
    return items[:at] + items[at + 1 :]


@row("SequenceMap")
def _map(node: Node, items: list[Staged], *others: Any, body: Body) -> tuple[list[Staged], ...]:
    columns = [each if isinstance(each, list) else [each] * len(items) for each in others]
    rows = [body(*args) for args in zip(items, *columns, strict=True)]
    return tuple([each[at] for each in rows] for at in range(node.outputs))


@row("SplitToSequence")
def _split(node: Node, x: Staged, split: Staged | None = None, *, axis: int, keepdims: int) -> list[Staged]:
    size, sizes = x.length(axis), np.array(1) if split is None else split.known("the split")
    starts = [0, *sizes.cumsum()] if sizes.ndim else [*range(0, size, int(sizes)), size]
    parts = [x.narrow(axis, start, stop) for start, stop in pairwise(starts)]
    return parts if keepdims or split is not None else [part.squeeze(axis) for part in parts]


@row("ConcatFromSequence")
def _join(node: Node, items: list[Staged], *, axis: int, new_axis: int) -> Staged:
    if not items:
        raise VerifyError("the sequence is empty.")
    return (stack if new_axis else concatenate)(items, axis)
