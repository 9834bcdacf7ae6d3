"""Steps that change where a local array lives and how its elements are laid out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tensorlab.ir import ScheduleError
from tensorlab.loops import Buffer, Declare, Effect, Expr, Statement, View, as_expr, redirected, walk
from tensorlab.loops.arithmetic import ceildiv, floordiv, mod, times
from tensorlab.loops.building import initialised
from tensorlab.loops.rewriting import expand
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import buffers_in
from tensorlab.loops.views import Indices, reshaped
from tensorlab.scheduling.checking import with_bounds_checked
from tensorlab.scheduling.draft import Draft, whole_number
from tensorlab.scheduling.ranges import ONE, ZERO

_MEMORIES = ("heap", "stack", "registers")


def uses(statements: Sequence[Statement]) -> frozenset[Buffer]:
    wholes = buffers_in(expr for statement in walk(statements) for expr in statement.expressions)
    return frozenset(wholes).union(*[statement.touches for statement in statements])


def require_by_element(body: Iterable[Statement], array: Buffer) -> None:
    """An op that takes a whole array cannot be given a view of another in its place."""
    for statement in walk(body):
        if array in buffers_in(statement.expressions) or (isinstance(statement, Effect) and array in statement.results):
            message = f"'{array}' is used as a whole, by {statement.label or 'a declaration'}, and not by element."
            raise ScheduleError(message, statement.location)


def returned_by(draft: Draft) -> frozenset[Buffer]:
    """The buffers that are results, or that a result reads."""
    return frozenset(buffers_in(draft.nest.results)).union(*[result.reads for result in draft.nest.results])


def private(draft: Draft, array: str) -> Buffer:
    """An array that the caller never sees."""
    buffer = draft.array(array)
    if not buffer.is_local or buffer in returned_by(draft):
        what = "returned" if buffer.is_local else "a global" if buffer.home == "global" else "an argument"
        users = [each.label for each in draft.nest.body if each.label and buffer in uses([each])]
        hint = "".join(f" .cache({user!r}, {array!r}) gives a local copy, which may change." for user in users[-1:])
        raise ScheduleError(f"'{array}' is {what}, so the caller sees it, and it must stay as it is.{hint}")
    return buffer


def _with_elements_read(draft: Draft, array: Buffer) -> Draft:
    """A result such as `table[-1, -1]` is put in a variable, so that the array is no longer returned."""
    results = [each for each in draft.nest.results if array in each.reads and not buffers_in([each])]
    variables = {each: Buffer("result", each.type) for each in results}
    stores = [
        x for each, variable in variables.items() for x in initialised(variable, each, draft.nest.function.location)
    ]
    draft = draft.with_body([*draft.nest.body, *stores])
    returned = tuple(variables[each][()] if each in variables else each for each in draft.nest.results)
    return replace(draft, nest=replace(draft.nest, results=returned))


def _moved(draft: Draft, old: Buffer, new: Buffer, place: Callable[[Indices], Indices]) -> Draft:
    def declared(statement: Statement) -> list[Statement]:
        if isinstance(statement, Declare) and statement.buffer is new:
            return [statement.replace(freed=new.home == "heap" and bool(new.shape))]
        return [statement]

    require_by_element(draft.nest.body, old)
    body = redirected(draft.nest.body, {old: View(new, old.shape, place)})
    return draft.with_body(simplify(expand(body, declared)))


def _spliced(draft: Draft, old: Buffer, at: slice, sizes: Indices, place: Callable[..., Indices]) -> Draft:
    """With other dimensions in place of some. `place` gives their subscripts, from those of the old ones."""
    accesses = [access for access in draft.model.accesses if access.buffer is old]
    draft = with_bounds_checked(draft, accesses, range(at.start, at.stop))
    new = reshaped(old, [*old.shape[: at.start], *sizes, *old.shape[at.stop :]])
    return _moved(draft, old, new, lambda x: [*x[: at.start], *place(*x[at]), *x[at.stop :]])


def _axes(buffer: Buffer, axis: int, count: int) -> slice:
    if len(buffer.shape) < count:
        raise ScheduleError(f"'{buffer}' has too few dimensions for that: {len(buffer.shape)}.")
    first = whole_number(axis, f"the axis of '{buffer}'", 0, len(buffer.shape) - count)
    return slice(first, first + count)


def var_split(draft: Draft, array: str, axis: int, factor: int) -> Draft:
    """Splits an axis of an array in two, of which the second has the size `factor`. The array is padded to fit.

    The array must be a local that is not returned. `cache` makes such a copy of any array.
    """
    old, size = private(draft, array), whole_number(factor, "the factor")
    at = _axes(old, axis, 1)
    sizes = ceildiv(old.shape[axis], size), as_expr(size)
    return _spliced(draft, old, at, sizes, lambda i: (floordiv(i, size), mod(i, size)))


def var_merge(draft: Draft, array: str, axis: int) -> Draft:
    """Merges an axis of a local array with the next one. The array must be as `var_split` requires."""
    old = private(draft, array)
    rows, width = old.shape[at := _axes(old, axis, 2)]
    return _spliced(draft, old, at, [times(rows, width)], lambda i, j: [times(i, width) + j])


def var_squeeze(draft: Draft, array: str, axis: int) -> Draft:
    """Removes an axis of size 1 from a local array. The array must be as `var_split` requires."""
    old = private(draft, array)
    if old.shape[at := _axes(old, axis, 1)] != (ONE,):
        raise ScheduleError(f"axis {axis} of '{array}' has the size {old.shape[axis]}, and not 1.")
    return _spliced(draft, old, at, [], lambda _: [])


def var_unsqueeze(draft: Draft, array: str, axis: int) -> Draft:
    """Gives a local array an axis of size 1. The array must be as `var_split` requires."""
    old = private(draft, array)
    return _spliced(draft, old, _axes(old, axis, 0), [ONE], lambda: [ZERO])


def var_skew(draft: Draft, array: str, axis: int, by: int) -> Draft:
    """Adds one subscript of a local array to another: `var_skew("t", 0, by=1)` keeps `t[i, j]` at `t[i + j, j]`.

    A diagonal then lies along a row. The array must be as `var_split` requires.
    """
    draft = _with_elements_read(draft, draft.array(array))
    old = private(draft, array)
    moved, added = (_axes(old, each, 1).start for each in (axis, by))
    if moved == added:
        raise ScheduleError("name two different axes.")

    def skewed(*indices: Expr) -> Indices:
        return [at + indices[added] if n == moved else at for n, at in enumerate(indices)]

    return _spliced(draft, old, slice(0, len(old.shape)), skewed(*old.shape), skewed)


def var_reorder(draft: Draft, array: str, order: Sequence[int]) -> Draft:
    """Transposes a local array, as `numpy.transpose` would. The array must be as `var_split` requires."""
    old = private(draft, array)
    axes = [_axes(old, axis, 1).start for axis in order] if isinstance(order, list | tuple) else None
    if axes is None or sorted(axes) != list(range(len(old.shape))):
        raise ScheduleError(f"the order must list each of the {len(old.shape)} axes of '{array}' once, not {order!r}.")
    return _moved(draft, old, reshaped(old, [old.shape[n] for n in axes]), lambda x: [x[n] for n in axes])


def set_mem_type(draft: Draft, array: str, memory: str) -> Draft:
    """Puts a local array on the `"heap"` (`memref.alloc`), on the `"stack"` or in `"registers"` (`memref.alloca`).

    The array must not be returned. Off the heap, its shape must be constant. For registers, its subscripts must not
    depend on data, so that LLVM can take it apart after unrolling.
    """
    old = private(draft, array)
    if memory not in _MEMORIES:
        raise ScheduleError(f"the memory must be one of {', '.join(map(repr, _MEMORIES))}, not {memory!r}.")
    if memory != "heap" and any(size.number is None for size in old.shape):
        raise ScheduleError(f"'{array}' has the shape {list(old.shape)}, and only the heap takes one that varies.")
    for access in draft.model.accesses if memory == "registers" else ():
        if access.buffer is old and any(each.reads for each in access.indices or ()):
            raise ScheduleError(f"registers cannot be picked by data, as {access} is.", access.statement.location)
    return _moved(draft, old, replace(old, home="heap" if memory == "heap" else "stack"), tuple)
