"""`vector.contract`: sums of products over a nest of loops, with a map from the loops to each operand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlab.dialects._integers import integers
from tensorlab.dialects._shaped import known_shape
from tensorlab.dialects.vector.combining import KIND, Combining, verify_kind
from tensorlab.dialects.vector.dialect import (
    ROWS,
    Extent,
    Keyword,
    declare,
    extents,
    vector,
    vector_of,
    verify_same_element,
    verify_type,
)
from tensorlab.dialects.vector.masks import MASKABLE, Maskable, mask_around
from tensorlab.ir import (
    ArrayAttr,
    ArrayOf,
    DictAttr,
    FloatType,
    Instance,
    IntegerType,
    Machine,
    Op,
    StringAttr,
    Type,
    UnsupportedError,
    Value,
    counted,
    i1,
    require,
)
from tensorlab.ir.affine import Dim
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.appearance import APPEARANCE, LOOP_LETTERS, Appearance
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

_ITERATOR = vector.attribute(Keyword("vector.iterator_type", ["parallel", "reduction"]))
_TRAIT = ("indexing_maps", "iterator_types", "kind")


def _loops(op: Op) -> list[list[int]]:
    """For each operand, the loop of each of its dimensions."""
    return [[dim.position for dim in map.results] for map in op["indexing_maps"]]


def _loop_extents(op: Op) -> list[Extent]:
    sizes: dict[int, Extent] = {}
    for loops, operand in zip(_loops(op)[:2], op.operands, strict=False):
        for loop, dim in zip(loops, extents(operand.type), strict=True):
            known = sizes.setdefault(loop, dim).size
            require(known == dim.size, f"gives the loop d{loop} two sizes, {known} and {dim.size}.")
    require(len(sizes) == len(op["iterator_types"]), "needs each loop to index one of its first two operands.")
    return [sizes[loop] for loop in sorted(sizes)]


def _verify_maps(op: Op) -> None:
    maps, count = op["indexing_maps"], len(op["iterator_types"])
    require(len(maps) == 3, f"needs an indexing map for each of its 3 operands, but has {len(maps)}.")
    for map, operand in zip(maps, op.operands, strict=True):
        rank = len(operand.type.lanes)
        require(map.dims == count and not map.symbols, f"needs {map} to take just its {counted(count, 'loop')}.")
        require(len(map.results) == rank, f"needs {map} to give {counted(rank, 'result')}, for {operand.type}.")
        is_permutation = len({each for each in map.results if isinstance(each, Dim)}) == rank
        require(is_permutation, f"needs each result of {map} to be a loop, and none to be repeated.")


def _verify_contraction(op: Op) -> None:
    factor, element = op["lhs"].type.element, op.result.type.scalar
    verify_same_element(op["lhs"].type, op["rhs"].type)
    require(not (isinstance(factor, IntegerType) and factor.sign), f"takes only signless integers, not {factor}.")
    _verify_maps(op)
    (lhs, rhs, acc), sizes = _loops(op), _loop_extents(op)
    contracted = [loop for loop in lhs if loop in rhs and op["iterator_types"][loop] == "reduction"]
    require(contracted, "needs a reduction loop that indexes both of its first two operands.")
    is_scalar = len(contracted) == len(sizes)
    verify_type(op["acc"], element if is_scalar else vector_of([sizes[loop] for loop in acc], element), "accumulator")
    verify_kind(op)


def _widened(factors: Array, narrow: Type, wide: Type) -> Array:
    """Factors are extended to the accumulator's type before they are multiplied. Integers keep their sign."""
    if isinstance(narrow, FloatType):
        if not isinstance(wide, FloatType):
            raise UnsupportedError(f"accumulates floats in {wide}, which has no meaning.")
        return factors.astype(wide.dtype)
    signed = integers(narrow).signed(factors)
    return signed.astype(wide.dtype) if isinstance(wide, FloatType) else integers(wide).wrap(signed)


def _over_loops(xp: Any, operand: Array, loops: Sequence[int], count: int) -> Array:
    """The operand with a dimension for each loop, in order, which is of size 1 if the loop does not index it."""
    missing = [loop for loop in range(count) if loop not in loops]
    return xp.expand_dims(xp.transpose(operand, np.argsort(loops).tolist()), missing)


def _sum_of_products(xp: Any, element: Type, lhs: Array, rhs: Array, loops: Sequence[Sequence[int]]) -> Array:
    """The common case, which needs no array of all the products."""
    if not isinstance(element, FloatType):
        ints = integers(element)
        return ints.wrap(xp.einsum(ints.signed(lhs), loops[0], ints.signed(rhs), *loops[1:]))
    wide, options = element.dtype if element.width >= 32 else np.float32, {} if xp is np else {"precision": "highest"}
    return xp.einsum(lhs.astype(wide), loops[0], rhs.astype(wide), *loops[1:], **options).astype(element.dtype)


def _contract(machine: Machine, op: Op, lhs: Array, rhs: Array, acc: Array) -> Array:
    xp, element, mask = machine.xp, op.result.type.scalar, mask_around()
    combining, loops, count = Combining(machine, op["kind"], element), _loops(op), len(op["iterator_types"])
    reduced = tuple([loop for loop in range(count) if loop not in loops[2]])
    to_loops = np.argsort(loops[2]).tolist()
    to_result = np.argsort(to_loops).tolist()

    def spread(lhs: Array, rhs: Array) -> list[Array]:
        return [_over_loops(xp, lhs, loops[0], count), _over_loops(xp, rhs, loops[1], count)]

    def contract(lhs: Array, rhs: Array, acc: Array) -> Array:
        lhs, rhs = (_widened(factors, op["lhs"].type.element, element) for factors in (lhs, rhs))
        if op["kind"] == "add" and mask is None:
            return combining.pair(acc, _sum_of_products(xp, element, lhs, rhs, loops))
        known_shape(machine, [dim.size for dim in _loop_extents(op)], element)
        products = combining.masked(Combining(machine, "mul", element).pair(*spread(lhs, rhs)), mask)
        return xp.transpose(combining.reduce(products, reduced, xp.transpose(acc, to_loops)), to_result)[()]

    def reach(lhs: Array, rhs: Array, acc: Array) -> Array:
        lhs, rhs = ((each if mask is None else each & mask).any(axis=reduced) for each in spread(lhs, rhs))
        return np.transpose(lhs | rhs, to_result) | acc

    return machine.derive(contract, lhs, rhs, acc, reach=reach)


def _parse_trait(parser: Parser, draft: Draft) -> None:
    start, trait = parser.position, parser.attribute()
    if not isinstance(trait, DictAttr):
        parser.fail("expected a dictionary with indexing_maps and iterator_types.", start)
    draft.attrs.update(trait.items())
    if isinstance(iterators := trait.get("iterator_types"), ArrayAttr):
        draft.attrs["iterator_types"] = [
            each.value if isinstance(each, StringAttr) else each for each in iterators.items
        ]


def _show_trait(printer: Printer, op: Op) -> str:
    iterators = ArrayAttr(tuple(map(StringAttr, op["iterator_types"])))
    values = op.attrs["indexing_maps"], iterators, KIND.wrap(op["kind"])
    return printer.entries(zip(_TRAIT, values, strict=True))


def _caption(op: Op, name: Callable[[Value], str]) -> str:
    """`%a[i,k], %b[k,j] → %c[i,j]`, as for an op of `linalg`."""
    places = [",".join(LOOP_LETTERS[loop : loop + 1] or f"d{loop}" for loop in loops) for loops in _loops(op)]
    lhs, rhs, acc = (name(value) + f"[{at}]" * bool(at) for value, at in zip(op.operands, places, strict=True))
    return f"{lhs}, {rhs} → {acc}" + ("" if op["kind"] == "add" else f"; {op['kind']}")


_decl = declare(
    "contract",
    "Combines an accumulator with products of two vectors' lanes, over the loops that do not index the accumulator.",
    "pure contraction maskable",
    operands={"lhs": ROWS, "rhs": ROWS, "acc": "any"},
    results={"result": "any"},
    attrs={
        "indexing_maps": ArrayOf(Instance("an affine map", AffineMap)),
        "iterator_types": ArrayOf(_ITERATOR),
        "kind": KIND,
    },
    defaults={"kind": "add"},
    syntax=[
        Custom(_parse_trait, _show_trait, _TRAIT),
        "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) `into` type($result)",
    ],
    infer=lambda op: op["acc"].type,
    verify=_verify_contraction,
    run=_contract,
)
APPEARANCE[_decl] = Appearance(lambda op: "contraction", _caption)
MASKABLE[_decl] = Maskable(lambda op: vector_of(_loop_extents(op), i1))
