"""Between one index and several: `linearize_index` and `delinearize_index`. Each is short for an affine map."""

from __future__ import annotations

from functools import lru_cache

from tensorlab.dialects._mixed import mixed_list, static_entries, verify_entries
from tensorlab.dialects._shaped import with_sizes
from tensorlab.dialects.affine.bindings import Binding
from tensorlab.dialects.affine.dialect import affine
from tensorlab.dialects.affine.evaluation import evaluate
from tensorlab.ir import Attribute, IntegerAttr, Machine, Op, Shape, counted, i1, require
from tensorlab.ir.affine import AffineExpr, Dim, Symbol, as_expr
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.attr_kinds import Promise
from tensorlab.ir.machine import Array


def _inner_sizes(count: int, basis: Shape) -> list[AffineExpr]:
    """For all but the first of so many indices. A size for the first only says how large that one may be."""
    sizes = with_sizes(basis, [Symbol(position) for position in range(basis.count(None))])
    return [*map(as_expr, sizes[len(sizes) + 1 - count :])] if count else []


@lru_cache(maxsize=1024)
def _joining(count: int, basis: Shape) -> AffineMap:
    linear = Dim(0) if count else as_expr(0)
    for position, size in enumerate(_inner_sizes(count, basis), 1):
        linear = linear * size + Dim(position)
    return AffineMap(count, basis.count(None), (linear,))


@lru_cache(maxsize=1024)
def _splitting(count: int, basis: Shape) -> AffineMap:
    rest: AffineExpr = Dim(0)
    indices = []
    for size in reversed(_inner_sizes(count, basis)):
        indices.append(rest % size)
        rest //= size
    return AffineMap(1, basis.count(None), (rest, *reversed(indices))[:count])


def as_map(op: Op) -> Binding:
    """The map that either op computes, with its operands."""
    basis = static_entries(op, "basis")
    if op.decl is DELINEARIZE:
        return Binding(_splitting(len(op.results), basis), op.operands)
    return Binding(_joining(len(op["multi_index"]), basis), op.operands)


def _verify_basis(op: Op, count: int) -> None:
    verify_entries(op, "basis")
    given, indices = len(op["static_basis"]), "1 index" if count == 1 else f"{count} indices"
    require(given in (count, count - 1), f"has {counted(given, 'size')} for {indices}. Only the first may lack one.")


def _verify_delinearize(op: Op) -> None:
    _verify_basis(op, len(op.results))
    require(all(size is None or size > 0 for size in static_entries(op, "basis")), "needs its sizes to be positive.")


def _linearize(machine: Machine, op: Op, *operands: Array) -> Array:
    if op["disjoint"] and (count := len(op["multi_index"])):
        sizes = with_sizes(static_entries(op, "basis"), operands[count:])
        for i, size in zip(operands[1:count], sizes[len(sizes) + 1 - count :], strict=True):
            machine.poison_if(
                (i < 0) | (i >= size), "has the index {} for the size {}, but is marked disjoint.", i, size
            )
    return evaluate(machine, as_map(op).function, operands)[0]


_NOT_SET = IntegerAttr(False, i1)


class _Disjoint(Promise):
    """Where it is not set, MLIR's generic form writes `disjoint = false`."""

    def accepts(self, attr: Attribute) -> bool:
        return attr is _NOT_SET or super().accepts(attr)


_BASIS = mixed_list("basis", brackets="()")

LINEARIZE = affine.op(
    "linearize_index",
    "The position of an element in an array of these sizes, whose last index varies fastest.",
    operands={"multi_index*": "index", "basis*": "index"},
    results={"linear_index": "index"},
    attrs={"static_basis": "i64s", "disjoint": _Disjoint()},
    defaults={"disjoint": _NOT_SET},
    traits="pure",
    syntax=["(`disjoint` $disjoint^)? ` ` `[` $multi_index `]` `by`", _BASIS, "attr-dict `:` type($linear_index)"],
    verify=lambda op: _verify_basis(op, len(op["multi_index"])),
    run=_linearize,
)
DELINEARIZE = affine.op(
    "delinearize_index",
    "The indices of the element at this position in an array of these sizes, whose last index varies fastest.",
    operands={"linear_index": "index", "basis*": "index"},
    results={"multi_index*": "index"},
    attrs={"static_basis": "i64s"},
    traits="may_trap",
    syntax=["$linear_index `into`", _BASIS, "attr-dict `:` type($multi_index)"],
    verify=_verify_delinearize,
    run=lambda machine, op, *operands: evaluate(machine, as_map(op).function, operands),
    safe=lambda op, linear, *sizes: all(size is not None and size > 0 for size in sizes),
)
