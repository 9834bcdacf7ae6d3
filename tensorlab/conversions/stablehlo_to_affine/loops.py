"""The ops that need a buffer and loops of their own: products, convolutions, reductions and partial updates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, TypeVar

import numpy as np

from tensorlab.conversions.stablehlo_to_affine import scalars
from tensorlab.conversions.stablehlo_to_affine.accumulators import MAX_PRODUCTS, MAX_TERMS, accumulator
from tensorlab.conversions.stablehlo_to_affine.tensors import (
    Extent,
    Formula,
    Indices,
    Tensor,
    clamped,
    count_of,
    everywhere,
    in_box,
    in_window,
    padded,
    sizes_of,
    tensor_in,
)
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.stablehlo.checks import without
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.stablehlo.convolution import convolution_window, layout_of
from tensorlab.dialects.stablehlo.indexing import Indexing
from tensorlab.dialects.stablehlo.reductions import reduction_of
from tensorlab.dialects.stablehlo.windows import Window, pooling_window
from tensorlab.ir import (
    UNKNOWN,
    Block,
    FloatType,
    Location,
    Op,
    Type,
    UnsupportedError,
    f32,
    free_values,
    i1,
    index,
)
from tensorlab.loops import Body, Buffer, Declare, Expr, If, Statement, Store, Var, as_expr
from tensorlab.loops.arithmetic import all_of, compare, floordiv, in_range, negation
from tensorlab.loops.building import counter, counting
from tensorlab.loops.reductions import assignment

T = TypeVar("T")

Axes = Sequence[tuple[str, Extent]]
"""The name and the length of each loop, from the outermost."""


def axes_of(shape: Sequence[Extent], names: str = "ijklmnpq") -> Axes:
    return [(names[axis] if axis < len(names) else names[-1], size) for axis, size in enumerate(shape)]


class Loops:
    """Collects the statements of one body."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.location: Location = UNKNOWN
        self._numbers = count(1)

    def local(self, name: str | None, type: Type, shape: Sequence[Extent], freed: bool = True) -> Buffer:
        """Arrays without a name are numbered, so that an outline tells them apart and a schedule can name them."""
        if shape and not name:
            name = f"t{next(self._numbers)}"
        buffer = Buffer(name, type, tuple(map(as_expr, shape)))
        self.statements.append(Declare(buffer, freed, location=self.location))
        return buffer

    def nest(self, axes: Axes, body: Callable[[Indices], Body]) -> None:
        """A loop of one iteration is left out."""
        if all(size for _, size in axes):
            at = tuple(as_expr(0) if size == 1 else counter(name) for name, size in axes)
            stops = [(var, size) for var, (_, size) in zip(at, axes, strict=True) if isinstance(var, Var)]
            self.statements += counting(stops, body(at), self.location)

    def put(self, buffer: Buffer, x: Tensor, where: Callable[[Indices], Indices] = tuple) -> None:
        self.nest(axes_of(x.shape), lambda at: (Store(buffer, where(at), x.at(at), location=self.location),))

    def fill(self, buffer: Buffer, formula: Formula) -> None:
        self.put(buffer, Tensor(sizes_of(buffer.shape), formula))

    def stored(self, x: Tensor, type: Type) -> Tensor:
        """The same tensor, with elements that are cheap to read again."""
        if x.is_cheap:
            return x
        self.put(buffer := self.local(None, type, x.shape), x)
        return tensor_in(buffer)

    @contextmanager
    def summing(self, out: Buffer, type: Type) -> Iterator[Buffer]:
        """Gives a buffer of this type to reduce into, and then rounds that into `out`."""
        sums = out if type is out.element else self.local("sums", type, sizes_of(out.shape))
        yield sums
        if sums is not out:
            self.fill(out, lambda at: scalars.converted(sums[at], out.element))

    def apart(self, add: Callable[[], None]) -> Body:
        """The statements that `add` adds, as a body of their own."""
        around, self.statements = self.statements, []
        add()
        body, self.statements = tuple(self.statements), around
        return body


def _may_exceed(sizes: Iterable[Extent], limit: int) -> bool:
    return (number := count_of(sizes).number) is None or number > limit


# Sums of products.


def _contract(
    b: Loops, op: Op, out: Buffer, axes: Axes, term: Callable[[Indices], tuple[Indices, Expr, Expr]], is_long: bool
) -> None:
    """`term` gives the element to add to, and the two factors."""
    types = [out.element, *(value.type.scalar for value in op.operands)]
    floats = [each for each in types if isinstance(each, FloatType)]
    type = accumulator(max(floats, key=lambda each: each.width) if floats else out.element, is_long)
    with b.summing(out, type) as sums:
        b.fill(sums, everywhere(scalars.literal(0, type)))

        def body(at: Indices) -> Body:
            where, *factors = term(at)
            product = scalars.multiply(op, *(scalars.converted(x, type) for x in factors))
            return assignment(sums, where, scalars.add(op, sums[where], product), b.location)

        b.nest(axes, body)


def _dot_general(b: Loops, op: Op, outs: Sequence[Buffer], lhs: Tensor, rhs: Tensor) -> None:
    """The innermost loop is the one along which the right operand is contiguous.

    A product of matrices whose depth is unknown gets two nests, so that only a deep one pays for wider sums.
    """
    batch, summed = (list(zip(*paired_dimensions(op, role), strict=True)) for role in ("batching", "contracting"))
    rows, columns = (
        [axis for axis in range(len(x.shape)) if all(axis != pair[side] for pair in batch + summed)]
        for side, x in enumerate((lhs, rhs))
    )
    loops: list[tuple[str, Any, Any]] = [("b", *pair) for pair in batch]
    loops += [("i", axis, None) for axis in rows] + [("j", None, axis) for axis in columns]
    results, reduced = list(loops), [("k", *pair) for pair in summed]
    cut = len(loops) - (len(rhs.shape) - 1 in columns)
    loops[cut:cut] = reduced

    def term(at: Indices) -> tuple[Indices, Expr, Expr]:
        left, right = ({loop[side]: i for loop, i in zip(loops, at, strict=True)} for side in (1, 2))
        x, y = (each.at(tuple(of[axis] for axis in range(len(each.shape)))) for each, of in ((lhs, left), (rhs, right)))
        return tuple(at[loops.index(loop)] for loop in results), x, y

    axes = [(name, rhs.shape[right] if left is None else lhs.shape[left]) for name, left, right in loops]
    depth, contract = [lhs.shape[left] for left, _ in summed], partial(_contract, b, op, outs[0], axes, term)
    if rows and columns and count_of(depth).number is None and accumulator(outs[0].element, False) is f32:
        short, long = (b.apart(partial(contract, is_long)) for is_long in (False, True))
        b.statements.append(If(compare("sle", count_of(depth), MAX_PRODUCTS), short, long, location=b.location))
    else:
        contract(_may_exceed(depth, MAX_PRODUCTS if rows or columns else MAX_TERMS))


def _slid(window: Window, places: Indices, offsets: Indices) -> list[Expr]:
    rows = zip(places, offsets, window.strides, window.dilations, strict=True)
    return [place * stride + offset * dilation for place, offset, stride, dilation in rows]


def _pads(window: Window) -> list[tuple[int, int, int]]:
    return [(low, high, base - 1) for (low, high), base in zip(window.padding, window.base_dilations, strict=True)]


def _arranged(layout: Sequence[int], items: Sequence[T]) -> tuple[T, ...]:
    return tuple(items[layout.index(axis)] for axis in range(len(layout)))


def _convolution(b: Loops, op: Op, outs: Sequence[Buffer], x: Tensor, kernel: Tensor) -> None:
    """Each layout lists the batch or output feature, the feature, and then the spatial dimensions."""
    inner, taps, outer = (layout_of(op["dimension_numbers"], of) for of in ("input", "kernel", "output"))
    window, spatial = convolution_window(op), len(inner) - 2
    batch, features, *places = (outs[0].type.static_shape[axis] for axis in outer)
    depth, flips = shaped(op.operands[1]).static_shape[taps[1]], op["window_reversal"] or [False] * spatial
    pads = _arranged(inner, [(0, 0, 0), (0, 0, 0), *_pads(window)])
    axes = [("n", batch), *axes_of(places, "yxz"), *axes_of(window.sizes, "rst"), ("c", depth), ("o", features)]

    def term(at: Indices) -> tuple[Indices, Expr, Expr]:
        (n, *_, c, o), place, offset = at, at[1 : 1 + spatial], at[1 + spatial : -2]
        of_batch, of_features = (
            as_expr(0) if op[name] == 1 else floordiv(o, features // op[name])
            for name in ("batch_group_count", "feature_group_count")
        )
        source = _arranged(inner, [n + of_batch * batch, c + of_features * depth, *_slid(window, place, offset)])
        tap = [size - 1 - i if flip else i for i, size, flip in zip(offset, window.sizes, flips, strict=True)]
        pixel = padded(x, source, pads, scalars.literal(0, op.operands[0].type.scalar))
        return _arranged(outer, [n, o, *place]), pixel, kernel.at(_arranged(taps, [o, c, *tap]))

    _contract(b, op, outs[0], axes, term, _may_exceed([depth, *window.sizes], MAX_PRODUCTS))


# Reductions by a region.


def _combined(op: Op, block: Block, elements: Sequence[Expr], captured: Sequence[Tensor]) -> list[Expr]:
    """What one of the op's regions gives for these elements."""
    outside = [value for value in free_values(op) if value not in op.operands]
    env = dict(zip(block.args, elements, strict=True))
    env.update({value: x.at(()) for value, x in zip(outside, captured, strict=True) if not x.shape})
    for inner in block.ops[:-1]:
        is_scalar = all(value in env for value in inner.operands) and not getattr(inner.results[0].type, "dims", ())
        if is_scalar and "constant" in inner.decl.traits:
            env[inner.result] = scalars.literal(np.asarray(inner["value"])[()], inner.result.type.scalar)
        elif is_scalar and (rule := scalars.rule_for(inner)):
            env[inner.result] = rule(inner, *(env[value] for value in inner.operands))
        else:
            raise UnsupportedError(f"has '{inner.name}' in its region, which cannot become loops.")
    return [env[value] for value in block.terminator.operands]


def _update(
    b: Loops, op: Op, outs: Sequence[Buffer], where: Indices, values: Sequence[Expr], captured: Sequence[Tensor]
) -> Body:
    """Combines the values into one element of each buffer, by the op's last region."""
    xs = [scalars.converted(x, out.element) for x, out in zip(values, outs, strict=True)]
    new = _combined(op, op.regions[-1].entry, [*(out[where] for out in outs), *xs], captured)
    if len(outs) == 1:
        return assignment(outs[0], where, new[0], b.location)
    inside = Loops()  # Every new value depends on all the old ones.
    held = [inside.local(None, out.element, ()) for out in outs]
    inside.statements += [Store(each, (), x) for each, x in zip(held, new, strict=True)]
    return (*inside.statements, *(Store(out, where, each[()]) for out, each in zip(outs, held, strict=True)))


def _working_type(op: Op, terms: Sequence[Extent]) -> Type:
    element = op.results[0].type.scalar
    if (kind := reduction_of(op)) and not kind.is_idempotent:
        return accumulator(element, kind.name == "add" and _may_exceed(terms, MAX_TERMS))
    return element


def _fold(
    b: Loops,
    op: Op,
    outs: Sequence[Buffer],
    tensors: Sequence[Tensor],
    axes: Axes,
    term: Callable[[Indices, Tensor, Expr], tuple[Indices, Expr]],
) -> None:
    """`term` takes an input and its initial value, and gives the element to update and the one to update it with."""
    count = len(outs)
    inputs, starts = tensors[:count], [start.at(()) for start in tensors[count : 2 * count]]
    for out, start in zip(outs, starts, strict=True):
        b.fill(out, everywhere(scalars.converted(start, out.element)))

    def body(at: Indices) -> Body:
        terms = [term(at, x, start) for x, start in zip(inputs, starts, strict=True)]
        return _update(b, op, outs, terms[0][0], [x for _, x in terms], tensors[2 * count :])

    b.nest(axes, body)


def _reduce(b: Loops, op: Op, outs: Sequence[Buffer], *tensors: Tensor) -> None:
    def term(at: Indices, x: Tensor, start: Expr) -> tuple[Indices, Expr]:
        return tuple(i for axis, i in enumerate(at) if axis not in op["dimensions"]), x.at(at)

    shape = tensors[0].shape
    with b.summing(outs[0], _working_type(op, [shape[axis] for axis in op["dimensions"]])) as sums:
        _fold(b, op, [sums, *outs[1:]], tensors, axes_of(shape), term)


def _reduce_window(b: Loops, op: Op, outs: Sequence[Buffer], *tensors: Tensor) -> None:
    """The padding holds the initial value."""
    window, shape = pooling_window(op), outs[0].type.static_shape
    if (along := window.scan(tensors[0].shape)) and _ignores_padding(op, tensors[1].at(())):
        _scan(b, op, outs[0], *tensors, **along)
        return

    def term(at: Indices, x: Tensor, start: Expr) -> tuple[Indices, Expr]:
        return at[: len(shape)], padded(x, _slid(window, at[: len(shape)], at[len(shape) :]), _pads(window), start)

    with b.summing(outs[0], _working_type(op, window.sizes)) as sums:
        _fold(b, op, [sums, *outs[1:]], tensors, [*axes_of(shape), *axes_of(window.sizes, "rstuvw")], term)


def _ignores_padding(op: Op, start: Expr) -> bool:
    if not (kind := reduction_of(op)):
        return False
    return kind.is_idempotent or start is scalars.literal(kind.identity(start.type), start.type)


def _scan(b: Loops, op: Op, out: Buffer, x: Tensor, start: Tensor, *, axis: int, reverse: bool) -> None:
    """A cumulative sum or its like. Each window is the one before and one element more, so it takes linear time."""
    size, type = x.shape[axis], _working_type(op, [x.shape[axis]])
    running = b.local("running", type, x.shape[:axis] + x.shape[axis + 1 :])
    b.fill(running, everywhere(scalars.converted(start.at(()), type)))

    def body(at: Indices) -> Body:
        others = at[:axis] + at[axis + 1 :]
        at = (*at[:axis], size - 1 - at[axis], *at[axis + 1 :]) if reverse else at
        rounded = Store(out, at, scalars.converted(running[others], out.element), location=b.location)
        return (*_update(b, op, [running], others, [x.at(at)], ()), rounded)

    b.nest(axes_of(x.shape), body)


def _scatter(b: Loops, op: Op, outs: Sequence[Buffer], *tensors: Tensor) -> None:
    """As in XLA, a window that does not fit is dropped whole."""
    count, dims = len(outs), Indexing(*op["scatter_dimension_numbers"].values())
    indices, updates, shape = tensors[count], tensors[count + 1 : 2 * count + 1], tensors[0].shape
    axes = without(range(len(shape)), dims.collapsed + dims.operand_batch)
    sizes = {axis: updates[0].shape[other] for axis, other in zip(axes, dims.window, strict=True)}
    for out, x in zip(outs, tensors, strict=False):
        b.put(out, _as_elements(x, out.element))

    def body(at: Indices) -> Body:
        (starts, where), fits = in_window(dims, indices, at, len(shape)), []
        for axis, start in starts.items():
            where[axis] += (first := scalars.subscript(start))
            fits += [compare("sge", first, 0), compare("sle", first, shape[axis] - sizes.get(axis, 1))]
        update = _update(b, op, outs, tuple(where), [x.at(at) for x in updates], tensors[2 * count + 1 :])
        return (If(all_of(fits), update, location=b.location),)

    b.nest(axes_of(updates[0].shape), body)


def _as_elements(x: Tensor, element: Type) -> Tensor:
    return Tensor(x.shape, lambda at: scalars.converted(x.at(at), element))


def _select_and_scatter(b: Loops, op: Op, outs: Sequence[Buffer], x: Tensor, source: Tensor, *tensors: Tensor) -> None:
    """The padding is never selected."""
    window, element, (start, *captured) = pooling_window(op), op.operands[0].type.scalar, tensors
    b.fill(outs[0], everywhere(scalars.converted(start.at(()), outs[0].element)))

    def select(place: Indices) -> None:
        found, best = b.local("found", i1, ()), b.local("best", element, ())
        state = [found, best, *(b.local("chosen", index, ()) for _ in place)]
        for variable in state:
            b.fill(variable, everywhere(scalars.literal(0, variable.element)))

        def challenge(offset: Indices) -> Body:
            at = tuple(i - low for i, (low, _) in zip(_slid(window, place, offset), window.padding, strict=True))
            tests = [in_range(i, 0, size) for i, size in zip(at, x.shape, strict=True)]
            (keeps,) = _combined(op, op["select"].entry, [best[()], x.at(at)], captured)
            news = zip(state, [scalars.literal(1, i1), x.at(at), *at], strict=True)
            stores = tuple(Store(variable, (), new, location=b.location) for variable, new in news)
            taken = If(negation(all_of([found[()], keeps])), stores, location=b.location)
            return (If(all_of(test for pair in tests for test in pair), (taken,), location=b.location),)

        b.nest(axes_of(window.sizes, "rstuvw"), challenge)
        update = _update(b, op, outs, tuple(each[()] for each in state[2:]), [source.at(place)], captured)
        b.statements.append(If(found[()], update, location=b.location))

    b.nest(axes_of(source.shape), lambda place: b.apart(partial(select, place)))


# Tensors that are written in parts.


def _shifted(offsets: Sequence[Expr | int]) -> Callable[[Indices], Indices]:
    return lambda at: tuple(i + offset for i, offset in zip(at, offsets, strict=True))


def _concatenate(b: Loops, op: Op, outs: Sequence[Buffer], *parts: Tensor) -> None:
    offsets, axis = [as_expr(0)] * len(parts[0].shape), op["dimension" if "dimension" in op.attrs else "dim"]
    for part in parts:
        b.put(outs[0], part, _shifted(offsets))
        offsets[axis] += part.shape[axis]


def _dynamic_update_slice(b: Loops, op: Op, outs: Sequence[Buffer], x: Tensor, update: Tensor, *starts: Tensor) -> None:
    b.put(outs[0], x)
    rows = zip(starts, x.shape, update.shape, strict=True)
    b.put(outs[0], update, _shifted([clamped(start.at(()), whole, part) for start, whole, part in rows]))


def _insert_slice(b: Loops, op: Op, outs: Sequence[Buffer], part: Tensor, x: Tensor, *operands: Tensor) -> None:
    b.put(outs[0], x)
    b.put(outs[0], part, in_box(op, op.operands[0], operands)[1])


def _insert(b: Loops, op: Op, outs: Sequence[Buffer], element: Tensor, x: Tensor, *indices: Tensor) -> None:
    b.put(outs[0], x)
    b.put(outs[0], element, lambda at: tuple(i.at(()) for i in indices))


def _from_elements(b: Loops, op: Op, outs: Sequence[Buffer], *elements: Tensor) -> None:
    for at, element in zip(np.ndindex(outs[0].type.static_shape), elements, strict=True):
        b.statements.append(Store(outs[0], tuple(map(as_expr, at)), element.at(()), location=b.location))


RULES: dict[str, Callable[..., None]] = {
    "stablehlo.concatenate": _concatenate,
    "stablehlo.convolution": _convolution,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.dynamic_update_slice": _dynamic_update_slice,
    "stablehlo.reduce": _reduce,
    "stablehlo.reduce_window": _reduce_window,
    "stablehlo.scatter": _scatter,
    "stablehlo.select_and_scatter": _select_and_scatter,
    "tensor.concat": _concatenate,
    "tensor.from_elements": _from_elements,
    "tensor.insert": _insert,
    "tensor.insert_slice": _insert_slice,
}
"""`rule(loops, op, buffers, *tensors)` fills a buffer for each result."""

REREADING = (
    "stablehlo.convolution",
    "stablehlo.dot_general",
    "stablehlo.reduce_window",
    "stablehlo.select_and_scatter",
)
"""These read an element of an operand many times."""
