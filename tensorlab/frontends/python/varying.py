"""Whole-array code as loops, for arrays whose size changes as the program runs, such as `x[:i]` and `x[x > 0]`.

An operation gives an array with a formula. The next one computes the elements that it needs from that, so a whole
expression is one nest of loops. The array is filled only if something reads its memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod

from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.formulas import Along, Elements, Formula, Position
from tensorlab.frontends.python.primitives import Primitives, common_shape, convert
from tensorlab.frontends.python.values import (
    BOOL,
    INDEX,
    Axis,
    Buffer,
    Kind,
    Number,
    Object,
    Shape,
    Size,
    View,
    kind_of,
    shape_of,
    static,
)
from tensorlab.frontends.python.views import (
    as_size,
    compute,
    element,
    for_each,
    in_memory,
    put,
    read,
    require_fit,
    write,
)
from tensorlab.ir import Value

INTP = Kind(INDEX.dtype)
"""What NumPy counts in."""

_MAX_DEPTH = 24
"""Of a formula. Each level takes several of Python's frames."""
_MAX_ROOM = 1 << 24
"""The most elements to set aside for a matrix that may need fewer. A symbolic size counts as the root of this."""


def varies(code: Code, *operands: Object) -> bool:
    """Whether one is a view whose shape does not follow from those of the arguments."""
    return any(isinstance(x, View) and not all(map(code.bounds.is_steady, x.shape)) for x in operands)


def at_most(code: Code, size: Size, limit: Size) -> Size:
    """A size that is known to lie from 0 to this limit, in a form that makes it evident."""
    size = compute(code, "maxsi", compute(code, "minsi", size, limit), 0)
    code.bounds.limits[size] = limit
    return size


def corner(buffer: Buffer, shape: Shape) -> View:
    return View(buffer, (0,) * len(shape), tuple(Axis(size, 1, along) for along, size in enumerate(shape)))


def scratch(code: Code, kind: Kind, shape: Shape) -> View:
    """A new array, in the corner of a buffer that is as large as it can ever be."""
    room = tuple(map(code.bounds.limit, shape))
    is_modest = len(shape) < 2 or prod(_MAX_ROOM**0.5 if n is None else n for n in static(room)) <= _MAX_ROOM
    return corner(code.allocate(kind, room if is_modest else shape), shape)


# Going through elements.


def sweep(code: Code, shape: Shape, name: str, body: Callable[[Position], None], along: Along | None = None) -> None:
    """A nest of loops, in which one axis may go through the true elements of a mask."""
    if along is None:
        for_each(code, shape, name, body)
        return
    mask, axis = along.mask.view, len(shape) + along.axis

    def visit(position: Shape) -> None:
        before, place = position[:axis], position[axis:]
        is_picked = convert(code, read(code, element(code, mask, place)), BOOL)
        with code.inside(code.child()) as block:
            for_each(code, shape[axis + 1 :], name, lambda after: body((*before, place, *after)))
        code.nest("flow.if", [is_picked.value], block, code.child())

    for_each(code, (*shape[:axis], *mask.shape), name, visit)


def sweep_numbered(code: Code, shape: Shape, along: Along, body: Callable[[Position, Position], None]) -> None:
    """The body gets each position in both forms: as it lies in the mask, and plain."""
    axis = len(shape) + along.axis

    def line(before: Shape) -> None:
        taken = counter(code)

        def visit(place: Position) -> None:
            plain = (*before, taken(1))
            for_each(code, shape[axis + 1 :], "element", lambda at: body((*before, *place, *at), (*plain, *at)))

        sweep(code, shape[axis : axis + 1], "element", visit, Along(-1, along.mask))

    for_each(code, shape[:axis], "element", line)


def counter(code: Code) -> Callable[[Object], Size]:
    """A number that starts at 0. The function adds to it, and gives what it was before."""
    cell = code.allocate(INTP, (), "count").whole
    put(code, cell, 0)

    def advance(step: Object) -> Size:
        before = read(code, cell)
        put(code, cell, Number(Primitives(code, INTP, ())("add", before, step), INTP))
        return as_size(code, before, "a count")

    return advance


def stored(code: Code, view: View) -> Elements:
    return Elements(lambda position: read(code, element(code, view, position)), frozenset([view]))


def own_position(code: Code, own: Shape, shape: Shape, position: Position) -> Position:
    """Where an operand of the shape `own` has what it gives to this position of a result."""
    p, found = Primitives(code, INDEX, ()), list[Size]()
    for axis, size in enumerate(own, len(shape) - len(own)):
        if axis < 0 or size == 1:
            found.append(0)
        elif isinstance(size, int) or code.bounds.difference(size, shape[axis]) == 0:
            found.append(position[axis])
        else:
            found.append(p("select", p.compare("eq", size, 1), 0, position[axis]))
    return found


def formula_for(code: Code, x: Object, shape: Shape, ways: Sequence[Along | None] = ()) -> Formula:
    """That of a number or a view, broadcast to this shape. It also goes along those of these masks that it can."""
    if not shape_of(x):
        return dict.fromkeys([None, *ways], Elements(lambda position: x))
    padded, known = (1,) * (len(shape) - len(x.shape)) + x.shape, code.formulas.of(x)
    pairs = list(zip(padded[::-1], shape[::-1], strict=False))
    is_repeated = any(size == 1 != wanted for size, wanted in pairs)
    plain = known[None] if None in known and not is_repeated else stored(code, x)
    formula = {along: plain for along in ways if along and padded[along.axis] == 1} | known | {None: plain}
    if len(x.shape) == len(shape) and all(code.bounds.difference(*pair) == 0 for pair in pairs):
        return formula

    def broadcast(elements: Elements, position: Position) -> Object:
        return elements.at(own_position(code, x.shape, shape, position))

    return {along: each.moved(partial(broadcast, each)) for along, each in formula.items()}


def masks_of(code: Code, shape: Shape, *operands: Object) -> list[Along]:
    """Those that an axis of this shape follows, in one of the operands."""
    ways = dict.fromkeys(along for x in operands for along in code.formulas.of(x) if along)
    return [along for along in ways if shape[along.axis] is along.mask.total]


# New arrays.


def from_formula(
    code: Code, kind: Kind, shape: Shape, formula: Formula, fill: Callable[[View], None] | None = None
) -> View:
    """A new array. Unless there is another way to fill it, the formula must take plain positions."""
    view = scratch(code, kind, shape)

    def in_order(view: View) -> None:
        for_each(code, shape, "element", lambda at: put(code, element(code, view, at), formula[None].at(at)))

    code.postpone(view.buffer.memref, partial(fill or in_order, view))
    code.formulas.note(view, formula, code.clock)
    if any(each.depth > _MAX_DEPTH for each in formula.values()):
        settle(code, view)
    return view


def settle(code: Code, view: View) -> None:
    """Fills an array, so that its elements are not computed again."""
    code.formulas.note(view, {}, code.clock)
    code.resume(view.buffer.memref)


def combined(
    code: Code,
    shape: Shape,
    function: Callable[..., Object],
    operands: Sequence[Object],
    ways: Sequence[Along | None] = (),
) -> Formula:
    """The formula for `function(position, *elements)`, where the operands are numbers and views."""
    ways = [*masks_of(code, shape, *operands), *ways]
    formulas = [formula_for(code, x, shape, ways) for x in operands]

    def of(parts: Sequence[Elements]) -> Elements:
        return Elements(
            lambda position: function(position, *(part.at(position) for part in parts)),
            frozenset().union(*(part.aligned for part in parts)),
            frozenset().union(*(part.scattered for part in parts)),
            1 + max((part.depth for part in parts), default=0),
        )

    shared = [along for along in (None, *ways) if all(along in each for each in formulas)]
    return {along: of([each[along] for each in formulas]) for along in shared}


def elementwise(code: Code, function: Callable[..., Object], *operands: Object) -> View:
    """A new array of what the function gives for the operands' elements."""
    operands = tuple(in_memory(code, x) if shape_of(x) else read(code, x) for x in operands)
    shape = broadcast_shape(code, operands)
    with code.inside(code.child()):  # A block that is thrown away.
        example = function(*(Number(Value(x.kind.type), x.kind) if shape_of(x) else x for x in operands))
    kind = Kind(kind_of(example).dtype)
    formula = combined(code, shape, lambda _, *each: convert(code, function(*each), kind), operands)
    return from_formula(code, kind, shape, formula)


def copy_of(code: Code, view: View) -> View:
    settle(code, copy := elementwise(code, lambda each: each, view))
    return copy


def broadcast_shape(code: Code, operands: Sequence[Object], subject: str = "the shapes") -> Shape:
    """It notes the most that each size can be."""
    shape = common_shape(code, operands, subject)
    for axis, size in enumerate(shape[::-1]):
        if not code.bounds.is_steady(size) and code.bounds.limit(size) is size:
            limits = [code.bounds.limit(x.shape[::-1][axis]) for x in operands if len(shape_of(x)) > axis]
            if all(map(code.bounds.is_steady, limits)):
                code.bounds.limits[size] = reduce(partial(compute, code, "maxsi"), dict.fromkeys(limits))
    return shape


def counting(code: Code, length: Size) -> View:
    """The numbers from 0."""
    return from_formula(code, INTP, (length,), {None: Elements(lambda at: convert(code, Number(at[0], INDEX), INTP))})


def accumulate(
    code: Code,
    start: Object,
    shape: Shape,
    extent: Shape,
    step: Callable[[Object, Position, Position], Object],
    along: Along | None = None,
    by_rows: bool = False,
) -> Object:
    """A new array, or a number. Each element is `step(so_far, its_position, place)`, over all places in the extent.

    By rows, the loop over the result's last axis is the innermost.
    """
    totals, outer = scratch(code, kind_of(start), shape), len(shape) - by_rows
    row = shape[outer:]

    def update(place: Position, position: Shape) -> None:
        total = element(code, totals, position)
        put(code, total, step(read(code, total), position, place))

    def body(at: Shape) -> None:
        for_each(code, row, "element", lambda position: put(code, element(code, totals, position), start), at)
        sweep(code, extent, "term", lambda place: for_each(code, row, "element", partial(update, place), at), along)

    for_each(code, shape[:outer], "element", body)
    return totals if shape else read(code, totals)


# Writing.


def assign(code: Code, view: View, x: Object) -> None:
    """`view[...] = x`."""
    if shape_of(x) and view.axes and varies(code, view, x):
        scatter(code, view, view.shape, places_in(code, view), x)
    else:
        write(code, view, x)


def places_in(code: Code, view: View) -> Formula:
    return {None: Elements(partial(element, code, view), frozenset([view]))}


def scatter(code: Code, array: View, shape: Shape, places: Formula, x: Object) -> None:
    """Writes `x` to elements of an array, which `places` gives as views. It is as if all of `x` were read first."""
    x = in_memory(code, x) if shape_of(x) else convert(code, read(code, x), array.kind)
    require_fit(code, shape_of(x), shape)

    def store(place: Elements, value: Elements, at: Position, own: Position) -> None:
        number = convert(code, value.at(own), array.kind)
        write(code, place.at(at), number)

    def is_safe(along: Along | None, value: Elements) -> bool:
        """It may read the very element that is then written."""
        same = places[along].aligned if along in places else frozenset()
        return array.buffer not in value._replace(aligned=value.aligned - same).buffers

    values = {along: each for along, each in formula_for(code, x, shape, [*places]).items() if is_safe(along, each)}
    if None not in values and values.keys().isdisjoint(places):
        values = formula_for(code, copy_of(code, x), shape, [*places])
    sweep_pairs(code, shape, "element", places, values, store)


def sweep_pairs(
    code: Code,
    shape: Shape,
    name: str,
    places: Formula,
    values: Formula,
    body: Callable[[Elements, Elements, Position, Position], None],
) -> None:
    """Goes through two arrays of one shape together, along a mask if both can. The body gets a position for each."""
    if shared := [along for along in places if along in values]:
        along = shared[-1]
        sweep(code, shape, name, lambda at: body(places[along], values[along], at, at), along)
    else:
        (masked,) = filter(None, places)
        sweep_numbered(code, shape, masked, partial(body, places[masked], values[None]))
