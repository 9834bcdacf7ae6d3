"""Edits that shrink extents: the sizes of arrays and the bounds of loops.

Nothing says which numbers belong together, so several guesses are tried. A wrong one gives a program that is invalid
or reads out of bounds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tensorlab.checking.arrays import dims_of
from tensorlab.checking.reducing.cases import Case, Edit
from tensorlab.checking.reducing.editor import Editor
from tensorlab.checking.reducing.resizing import Renumbering, bounds_of, numbers_in, renumbered, resized
from tensorlab.ir import Op, Shape, Value
from tensorlab.ir.memory_access import ALLOCATION

_CAPS = 2, 4
_MOST_HALVINGS = 12
_OFFSETS = "static_offsets"


def _smaller(number: int) -> list[int]:
    """From the boldest. After a success the search comes back for more, which makes it a bisection."""
    halvings = (number - (number >> k) for k in range(1, min(number.bit_length(), _MOST_HALVINGS)))
    return [each for each in sorted({1, 2, *halvings}) if each < number]


def _shape_of(case: Case, value: Value) -> Shape:
    return np.shape(case.inputs[value]) if value in case.inputs else dims_of(value.type) or ()


def _shapes(case: Case) -> set[Shape]:
    values = (value for op in case.ops for value in (*op.results, *(x for block in op.blocks for x in block.args)))
    return {_shape_of(case, value) for value in values}


def _bounds(case: Case) -> list[tuple[Op, str]]:
    sites = ((op, name) for op in case.ops for name in bounds_of(case, op))
    return [(op, name) for op, name in sites if max(numbers_in(op.attrs[name]), default=0) > 1]


def _extents(case: Case) -> list[int]:
    sizes = {size for shape in _shapes(case) for size in shape if size}
    bounds = {number for op, name in _bounds(case) for number in numbers_in(op.attrs[name])}
    return sorted(number for number in sizes | bounds if number > 1)


def _everywhere(case: Case, change: Renumbering) -> Case:
    def reshape(value: Value, shape: Shape) -> Shape:
        return tuple(size and change(size) for size in shape)

    return resized(case, reshape, change, with_bounds=True)


def _open_arguments(case: Case) -> list[Value]:
    return [arg for arg in case.parameters if arg in case.inputs and None in (dims_of(arg.type) or ())]


def _made_static(case: Case, args: Sequence[Value]) -> Iterator[Case]:
    yield resized(case, lambda value, shape: _shape_of(case, value) if value in args else shape)


def _slices(case: Case) -> list[Op]:
    return [op for op in case.ops if _OFFSETS in op.decl.attrs and max(numbers_in(op.attrs[_OFFSETS]), default=0) > 0]


def _at_the_origin(case: Case, ops: Sequence[Op]) -> Iterator[Case]:
    """Or next to it. Resizing then gives the views their new layouts."""
    for cap in 0, 1:
        yield resized(_rebounded(case, [(op, _OFFSETS) for op in ops], partial(min, cap)), lambda value, shape: shape)


def _capped(case: Case, caps: Sequence[int]) -> Iterator[Case]:
    yield _everywhere(case, partial(min, caps[0]))


def _with_short_loops(case: Case, sites: Sequence[tuple[Op, str]]) -> Iterator[Case]:
    return (_rebounded(case, sites, partial(min, cap)) for cap in _CAPS)


def _with_a_shorter_loop(case: Case, sites: Sequence[tuple[Op, str]]) -> Iterator[Case]:
    [(op, name)] = sites
    largest = max(numbers_in(op.attrs[name]))
    return (_rebounded(case, sites, partial(min, cap)) for cap in _smaller(largest))


def _rebounded(case: Case, sites: Sequence[tuple[Op, str]], change: Renumbering) -> Case:
    editor = Editor(case)
    for op, name in sites:
        [latest] = editor.plan.get(op, [op])
        editor.plan[op] = [latest.replace(attrs={name: renumbered(op.attrs[name], change)})]
    return editor.finish()


def _with_a_smaller_extent(case: Case, sites: Sequence[int]) -> Iterator[Case]:
    [old], extents, tried = sites, _extents(case), set()
    for new in _smaller(old):
        guesses = [
            {each: each // old * new for each in extents if each % old == 0},  # A reshape has multiplied it.
            {each: each // old**2 * new**2 for each in extents if each % old**2 == 0} | {old: new},  # It was a square.
            {each: each - old + new for each in extents if each >= old},  # A stencil or a padding has added to it.
            {old: new},
        ]
        for table in guesses:
            if (key := tuple(table.items())) not in tried:
                tried.add(key)
                yield _everywhere(case, partial(_looked_up, table))


def _looked_up(table: dict[int, int], number: int) -> int:
    return table.get(number, number)


def _axes(case: Case) -> list[tuple[Value | None, int, int]]:
    """An array, or `None` for all; an axis, counted from the last; and its size."""
    arrays = [arg for root in case.roots for arg in root.body.args]
    arrays += [op.result for op in case.ops if op.decl in ALLOCATION]
    own = [(each, *axis) for each in arrays for axis in _long_axes(_shape_of(case, each))]
    return [*own, *((None, *axis) for axis in sorted({axis for shape in _shapes(case) for axis in _long_axes(shape)}))]


def _long_axes(shape: Shape) -> list[tuple[int, int]]:
    return [(axis, size) for axis, size in enumerate(shape, -len(shape)) if size and size > 1]


def _with_a_shorter_axis(case: Case, sites: Sequence[tuple[Value | None, int, int]]) -> Iterator[Case]:
    [(array, axis, old)] = sites

    def reshape(new: int, value: Value, shape: Shape) -> Shape:
        is_meant = array in (None, value)
        return tuple(new if is_meant and (at, n) == (axis, old) else n for at, n in enumerate(shape, -len(shape)))

    return (resized(case, partial(reshape, new), partial(_looked_up, {old: new})) for new in _smaller(old))


OPEN_SIZES = Edit("Fixing open sizes", _open_arguments, _made_static)
OFFSETS = Edit("Moving slices", _slices, _at_the_origin)
ALL_EXTENTS = Edit("Shrinking sizes", lambda case: _CAPS[::-1] if _extents(case) else (), _capped, in_chunks=False)
LOOPS = Edit("Shortening loops", _bounds, _with_short_loops)
EXTENT = Edit("Shrinking sizes", _extents, _with_a_smaller_extent, in_chunks=False)
BOUND = Edit("Shortening loops", _bounds, _with_a_shorter_loop, in_chunks=False)
AXIS = Edit("Shrinking sizes", _axes, _with_a_shorter_axis, in_chunks=False)
