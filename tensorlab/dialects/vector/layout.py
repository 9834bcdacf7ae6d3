"""Ops that repeat, reorder or reinterpret all the lanes of a vector."""

from __future__ import annotations

import math

import numpy as np

from tensorlab.dialects._integers import integers
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.vector.dialect import (
    FIXED,
    ROWS,
    VECTOR,
    Extent,
    bit_width,
    declare,
    extents,
    row_bits,
    vector_of,
    verify_same_element,
    verify_type,
)
from tensorlab.dialects.vector.elements import POISON_INDEX
from tensorlab.ir import FloatType, Machine, Op, Type, require
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import bits_of
from tensorlab.syntax import Custom, Draft, Parser

_CONVERSION = "$source attr-dict `:` type($source) `to` type($result)"


def _verify_broadcast(op: Op) -> None:
    source, result = op["source"].type, op.result.type
    require(source is result.scalar or VECTOR.accepts(source), f"cannot broadcast {source} to {result}.")
    verify_same_element(source, result)
    pairs = zip(reversed(extents(source)), reversed(extents(result)), strict=False)
    fits = len(source.lanes) <= len(result.lanes) and all(old in (new, Extent(1)) for old, new in pairs)
    require(fits, f"cannot broadcast {source} to {result}: it only adds leading dimensions, and stretches those of 1.")


declare(
    "broadcast",
    "Repeats a scalar or a vector, along new leading dimensions and along those of size 1.",
    "pure broadcast",
    operands={"source": "any"},
    results={"result": VECTOR},
    syntax=_CONVERSION,
    verify=_verify_broadcast,
    run=lambda machine, op, x: machine.derive(lambda x: machine.xp.broadcast_to(x, op.result.type.lanes), x),
)


def _verify_shape_cast(op: Op) -> None:
    source, result = op["source"].type, op.result.type
    verify_same_element(source, result)
    counts = {(math.prod(type.lanes), sum(dim.is_scalable for dim in extents(type))) for type in (source, result)}
    require(len(counts) == 1, f"cannot reshape {source} to {result}, which has another number of elements.")


declare(
    "shape_cast",
    "The same elements, in row-major order, with another shape.",
    "pure layout",
    operands={"source": VECTOR},
    results={"result": VECTOR},
    syntax=_CONVERSION,
    verify=_verify_shape_cast,
    run=lambda machine, op, x: machine.derive(lambda x: machine.xp.reshape(x, op.result.type.lanes), x),
)


def _transposed(op: Op) -> Type:
    type, order = op["vector"].type, op["permutation"]
    require(sorted(order) == list(range(type.rank)), f"needs each dimension of {type} once, not {list(order)}.")
    return vector_of([extents(type)[axis] for axis in order], type.element)


declare(
    "transpose",
    "Reorders the dimensions: the result's are those that the permutation lists.",
    "pure layout",
    operands={"vector": VECTOR},
    results={"result": VECTOR},
    attrs={"permutation": "i64s"},
    syntax="$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)",
    infer=_transposed,
    run=lambda machine, op, x: machine.derive(lambda x: machine.xp.transpose(x, op["permutation"]), x),
)


def _shuffled(op: Op) -> Type:
    first, second, picks = shaped(op["v1"]), shaped(op["v2"]), op["mask"]
    verify_same_element(first, second)
    is_alike = first.rank == second.rank and first.lanes[1:] == second.lanes[1:]
    require(is_alike, f"needs {first} and {second} to differ only in their first dimension.")
    require(picks, "needs at least one index.")
    count = first.lanes[0] + second.lanes[0] if first.rank else 2
    for at in picks:
        require(POISON_INDEX <= at < count, f"has the index {at}, but its operands have only {count} rows.")
    return first.with_shape([len(picks), *first.lanes[1:]])


def _shuffle(machine: Machine, op: Op, first: Array, second: Array) -> Array:
    xp, picks, shape = machine.xp, np.array(op["mask"]), op.result.type.lanes
    is_poison = np.broadcast_to((picks == POISON_INDEX).reshape(-1, *[1] * (len(shape) - 1)), shape)
    machine.poison_if(is_poison, f"has the index {POISON_INDEX}.")
    return machine.derive(lambda *both: xp.concatenate([xp.atleast_1d(each) for each in both])[picks], first, second)


declare(
    "shuffle",
    "Picks rows of two vectors, which are numbered one after the other. The index -1 gives poison.",
    operands={"v1": FIXED, "v2": FIXED},
    results={"vector": ROWS},
    attrs={"mask": "i64s"},
    syntax="operands $mask attr-dict `:` type(operands)",
    infer=_shuffled,
    run=_shuffle,
)


def _interleaved(op: Op) -> Type:
    type = op["lhs"].type
    verify_type(op["rhs"], type, "second operand")
    *rows, last = extents(type) or [Extent(1)]
    return vector_of([*rows, last._replace(size=2 * last.size)], type.element)


def _interleave(machine: Machine, op: Op, lhs: Array, rhs: Array) -> Array:
    return machine.derive(lambda *both: machine.xp.stack(both, axis=-1).reshape(op.result.type.lanes), lhs, rhs)


def _halves(op: Op) -> list[Type]:
    type = op["source"].type
    *rows, last = extents(type)
    require(last.size % 2 == 0, f"needs the last dimension of {type} to be even.")
    return [vector_of([*rows, last._replace(size=last.size // 2)], type.element)] * 2


def _deinterleave(machine: Machine, op: Op, source: Array) -> list[Array]:
    return [machine.derive(lambda x: x[..., 0::2], source), machine.derive(lambda x: x[..., 1::2], source)]


def _parse_halves(parser: Parser, draft: Draft) -> None:
    draft.all_results = [parser.type()] * 2


declare(
    "interleave",
    "Takes lanes from two vectors in turn, along the last dimension.",
    operands={"lhs": VECTOR, "rhs": VECTOR},
    results={"result": ROWS},
    syntax="$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)",
    infer=_interleaved,
    run=_interleave,
)
declare(
    "deinterleave",
    "The even lanes and the odd lanes of the last dimension.",
    operands={"source": ROWS},
    results={"res1": ROWS, "res2": ROWS},
    syntax=[
        "$source attr-dict `:` type($source) `->`",
        Custom(_parse_halves, lambda printer, op: str(op.results[0].type)),
    ],
    infer=_halves,
    run=_deinterleave,
)


def _verify_bitcast(op: Op) -> None:
    source, result = op["source"].type, op.result.type
    is_alike = len(source.lanes) == len(result.lanes) and source.lanes[:-1] == result.lanes[:-1]
    require(is_alike, f"needs {source} and {result} to differ only in their last dimension.")
    require(row_bits(source) == row_bits(result), f"needs rows of as many bits in {source} as in {result}.")


def _bitcast(machine: Machine, op: Op, source: Array) -> Array:
    """Each lane is cut into the largest pieces that both widths are made of. The lowest bits come first."""
    xp, old, new = machine.xp, op["source"].type, op.result.type
    width = math.gcd(bit_width(old), bit_width(new))
    cuts, joins = (np.arange(0, bit_width(type), width, dtype=np.uint64) for type in (old, new))

    def regroup(x: Array) -> Array:
        bits = bits_of(x) if isinstance(old.scalar, FloatType) else integers(old).unsigned(x)
        pieces = (xp.asarray(bits).astype(np.uint64)[..., None] >> cuts) & np.uint64((1 << width) - 1)
        bits = (pieces.reshape(*new.lanes, -1) << joins).sum(axis=-1)
        if isinstance(new.scalar, FloatType):
            return bits.astype(f"u{new.dtype.itemsize}").view(new.dtype)
        return integers(new).wrap(bits)

    def reach(poison: Array) -> Array:
        return np.repeat(poison, len(cuts)).reshape(*new.lanes, -1).any(axis=-1)

    return machine.derive(regroup, source, reach=reach)


declare(
    "bitcast",
    "Reads the bits of each row as elements of another type, as a little-endian processor does.",
    "pure format_dependent",
    operands={"source": VECTOR},
    results={"result": VECTOR},
    syntax=_CONVERSION,
    verify=_verify_bitcast,
    run=_bitcast,
)
