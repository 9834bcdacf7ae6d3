"""Subscripts that are arrays of integers or of booleans. Unlike a slice, such a subscript gives no view."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tensorlab.frontends.python.arrays import array, astype, require_array, size_of, unravelled
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.formulas import Along, Elements, Formula, Mask, Position
from tensorlab.frontends.python.primitives import common_shape, convert, same_size
from tensorlab.frontends.python.values import (
    INDEX,
    Axis,
    Kind,
    Number,
    Object,
    Shape,
    View,
    describe,
    is_array,
    kind_of,
    shape_of,
    spell,
)
from tensorlab.frontends.python.varying import (
    INTP,
    at_most,
    broadcast_shape,
    combined,
    copy_of,
    counter,
    from_formula,
    places_in,
    scatter,
    settle,
    stored,
    sweep_numbered,
    sweep_pairs,
)
from tensorlab.frontends.python.views import (
    element,
    for_each,
    in_memory,
    parts_of,
    position_in,
    put,
    read,
    require_fit,
    subscript,
    write,
)
from tensorlab.ir import UnsupportedError


class Selection(NamedTuple):
    """Some elements of an array, arranged in a shape of their own."""

    array: View
    shape: Shape
    places: Formula
    """Gives each as a view."""

    def read(self, code: Code) -> View:
        def loaded(places: Elements) -> Elements:
            scattered = places.scattered if places.aligned else places.scattered | {self.array.buffer}
            return places._replace(at=lambda position: read(code, places.at(position)), scattered=scattered)

        formula = {along: loaded(places) for along, places in self.places.items()}
        made = _new(code, self.array.kind, self.shape, formula, self.array.buffer.has_gaps)
        made.buffer.kind = self.array.kind
        return made

    def write(self, code: Code, x: Object) -> None:
        scatter(code, self.array, self.shape, self.places, x)

    def update(self, code: Code, function: Callable[..., Object], *operands: Object) -> None:
        """Applies `function(element, *operands)` to one after another, so one that is picked twice changes twice."""
        others = [_apart(code, x, self.array) if shape_of(x) else read(code, x) for x in operands]
        require_fit(code, common_shape(code, others), self.shape)
        values = combined(code, self.shape, lambda _, *each: each, others, [*self.places])

        def visit(places: Elements, values: Elements, at: Position, own: Position) -> None:
            write(code, place := places.at(at), function(read(code, place), *values.at(own)))

        sweep_pairs(code, self.shape, "term", self.places, values, visit)


def is_boolean(part: Object) -> bool:
    return isinstance(part, bool | np.bool_ | Number | View) and kind_of(part).dtype.kind == "b"


def is_advanced(key: Object) -> bool:
    return any(shape_of(part) or isinstance(part, tuple | range) or is_boolean(part) for part in parts_of(key))


def select(code: Code, view: View, key: Object, is_written: bool = False) -> Selection:
    """`view[key]`, by NumPy's rules."""
    parts = [_prepared(code, part, view if is_written else None) for part in parts_of(key)]
    base, axis, keys = _arranged(code, view, parts)
    if len(keys) == 1 and is_boolean(keys[0]):
        return _by_mask(code, base, axis, keys[0])
    numbers = [each for key in keys for each in (nonzero(code, key) if is_boolean(key) else [key])]
    return _by_integers(code, base, axis, numbers)


def all_of(code: Code, view: View) -> Selection:
    return Selection(view, view.shape, places_in(code, view))


def select_flat(code: Code, view: View, key: Object, is_written: bool = False) -> Selection | View:
    """`view.flat[key]`. The key is applied to a line of as many elements, whose offsets are their numbers."""
    line = View(replace(view.buffer, shape=(0,)), (0,), (Axis(size_of(code, view.shape), 1, 0),))
    key = _prepared(code, key, view if is_written else None)
    if is_advanced(key):
        _, shape, numbers = select(code, line, key)
    else:
        _, shape, numbers = all_of(code, subscript(code, line, key))

    def place(numbers: Elements, position: Position) -> View:
        return element(code, view, unravelled(code, numbers.at(position).offsets[0], view.shape))

    places = {along: each.moved(partial(place, each)) for along, each in numbers.items()}
    return Selection(view, shape, places) if shape else places[None].at(())


def _prepared(code: Code, part: Object, written: View | None) -> Object:
    """A subscript that is an array, a list or a boolean, as a view that the write does not change."""
    if isinstance(part, tuple | range):
        part = array(code, tuple(part), None if len(part) else INTP.dtype)
    if not (shape_of(part) or is_boolean(part)):
        return part
    if kind_of(part).dtype.kind not in "biu":
        raise UnsupportedError(f"a subscript must hold integers or booleans, but this is {describe(part)}.")
    part = in_memory(code, part) if is_array(part) else array(code, part)
    return _apart(code, part, written) if written else part


def _apart(code: Code, x: Object, written: View) -> View:
    """The array, in memory that is not written."""
    view = in_memory(code, x)
    if view.buffer is written.buffer:
        return copy_of(code, view) if view.axes else array(code, view)
    if any(written.buffer in each.buffers for each in code.formulas.of(view).values()):
        settle(code, view)
    return view


def _arranged(code: Code, view: View, parts: list[Object]) -> tuple[View, int, list[View]]:
    """The view after the plain subscripts; the first of its axes that the others pick in, side by side; and those.

    These axes stay in their place, unless a slice stands between two arrays or integers. They then come first.
    """
    picks = [at for at, part in enumerate(parts) if not (part is None or part is ... or isinstance(part, slice))]
    used = sum(len(shape_of(part)) if is_boolean(part) else part is not None and part is not ... for part in parts)
    plain, owners = list[Object](), list[int | None]()  # For each axis that is left, the subscript that picks in it.
    for at, part in enumerate(parts if any(part is ... for part in parts) else [*parts, ...]):
        if is_boolean(part) or shape_of(part):
            given: list[Object] = [slice(None)] * (len(shape_of(part)) if is_boolean(part) else 1)
            given = given or [None]  # A single boolean picks in a new axis.
            plain, owners = plain + given, owners + [at] * len(given)
        else:
            plain.append(part)
            owners += [None] * (len(view.axes) - used if part is ... else at not in picks)
    base = subscript(code, view, tuple(plain))
    picked = [(owner, axis) for owner, axis in zip(owners, base.axes, strict=True) if owner is not None]
    others = [axis for owner, axis in zip(owners, base.axes, strict=True) if owner is None]
    keys = {at: parts[at] if parts[at].axes else subscript(code, parts[at], None) for at, _ in picked}
    for at, key in keys.items():
        if is_boolean(key):
            _require_match(code, key, tuple(axis.size for owner, axis in picked if owner == at))
    first = owners.index(picked[0][0]) if picks[-1] - picks[0] < len(picks) else 0
    axes = (*others[:first], *(axis for _, axis in picked), *others[first:])
    return View(base.buffer, base.offsets, axes), first, [*keys.values()]


def _require_match(code: Code, mask: View, shape: Shape) -> None:
    message = f"a mask of the shape {spell(mask.shape)} does not match axes of the sizes {spell(shape)}"
    for size, wanted in zip(mask.shape, shape, strict=True):
        same_size(code, size, wanted, message)


def _by_integers(code: Code, base: View, axis: int, keys: list[View]) -> Selection:
    before, after = base.shape[:axis], base.shape[axis + len(keys) :]
    shape = (*before, *broadcast_shape(code, keys, "subscripts of the shapes"), *after)

    def place(position: Position, *numbers: Object) -> View:
        picked = map(partial(position_in, code, base), base.axes[axis:], numbers)
        return element(code, base, (*position[:axis], *picked, *position[len(shape) - len(after) :]))

    keys = [subscript(code, key, (..., *[None] * len(after))) if after else key for key in keys]
    places = combined(code, shape, place, keys)
    return Selection(base, shape, {along: each.moved(each.at) for along, each in places.items()})


def _by_mask(code: Code, base: View, axis: int, view: View) -> Selection:
    mask, after = _counted(code, view), base.shape[axis + len(view.axes) :]

    def place(position: Position) -> View:
        return element(code, base, (*position[:axis], *position[axis], *position[axis + 1 :]))

    places = Elements(place, frozenset([base]), frozenset([view.buffer]))
    return Selection(base, (*base.shape[:axis], mask.total, *after), {Along(-1 - len(after), mask): places})


def _counted(code: Code, view: View) -> Mask:
    """A mask that is used again has the same total, so that all that it selects is seen to have one shape."""
    if (known := code.formulas.mask(view)) and code.sees(known.total):
        return known
    settle(code, view)
    taken, truths = counter(code), stored(code, view)
    for_each(code, view.shape, "term", lambda at: taken(truths.at(at)))
    total = at_most(code, taken(0), size_of(code, [*map(code.bounds.limit, view.shape)]))
    code.formulas.note_mask(mask := Mask(view, total), code.clock)
    return mask


def _new(code: Code, kind: Kind, shape: Shape, formula: Formula, has_gaps: bool) -> View:
    """A new array. If its formula only goes along a mask, it is filled by counting."""
    along, elements = next(iter(formula.items()))
    if along is None:
        return from_formula(code, kind, shape, formula)

    def by_branches(view: View) -> None:
        sweep_numbered(code, shape, along, lambda at, own: put(code, element(code, view, own), elements.at(at)))

    def without_branches(view: View) -> None:
        """An element that is not picked is overwritten by the next. A branch would often be mispredicted."""
        taken, truths = counter(code), stored(code, along.mask.view)

        def visit(at: Shape) -> None:
            put(code, element(code, view, [taken(truths.at(at))]), elements.at([at]))

        for_each(code, along.mask.view.shape, "element", visit)

    return from_formula(code, kind, shape, formula, by_branches if has_gaps or len(shape) > 1 else without_branches)


def nonzero(code: Code, a: Object) -> tuple[View, ...]:
    require_array(a)
    mask = _counted(code, in_memory(code, a if is_boolean(a) else astype(code, a, bool)))

    def subscripts(axis: int) -> View:
        numbers = Elements(
            lambda at: convert(code, Number(at[0][axis], INDEX), INTP), scattered=frozenset([mask.view.buffer])
        )
        return _new(code, INTP, (mask.total,), {Along(-1, mask): numbers}, has_gaps=False)

    return tuple(map(subscripts, range(len(a.shape))))
