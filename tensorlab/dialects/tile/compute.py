"""The ops that compute with tiles: element by element, along axes, and as matrices."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from tensorlab.dialects._reductions import KINDS
from tensorlab.dialects.flow.dialect import YIELD
from tensorlab.dialects.tile.dialect import SOURCE, TileType, tile_type
from tensorlab.dialects.tile.producers import made_type, producer
from tensorlab.dialects.tile.values import Tile, padded, repeated, sizes
from tensorlab.ir import (
    Builder,
    DictAttr,
    FloatType,
    Machine,
    Op,
    OpDecl,
    Region,
    TensorType,
    Type,
    Value,
    find_op,
    i1,
    listed,
    require,
)
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.dialect import unknown_op_message
from tensorlab.ir.verifier import check_op
from tensorlab.syntax import Custom, Draft, Parser


def _require_space(type: TileType, space: str, what: str) -> None:
    require(type.space == space, f"needs {what} in the space {space}, not {type.space}. Move it with tile.copy.")


# Element by element. The op that is applied keeps its own checks and its own meaning.


def is_mappable(decl: OpDecl) -> bool:
    has_no_effect = not decl.traits.isdisjoint(("pure", "may_trap"))
    return "elementwise" in decl.traits and has_no_effect and decl.has_one_result and not decl.regions


@lru_cache(maxsize=1024)
def _applied(op: Op) -> Region:
    """The op that a `tile.map` names, on tensors of the tiles' shape."""
    made, builder = made_type(op), Builder(op.location)
    attrs = DictAttr(tuple(entry for entry in op.attrs.entries if entry[0] not in ("function", SEGMENTS)))

    def body(*args: Value) -> Value:
        return builder.create(op["function"], args, attrs=attrs, results=TensorType(made.shape, made.element)).result

    return builder.region([TensorType(made.shape, tile_type(each).element) for each in op["inputs"]], body, YIELD)


def _verify_map(op: Op, made: TileType) -> None:
    decl = find_op(op["function"])
    require(decl, "" if decl else f"names an {unknown_op_message(op['function'])}")
    require(decl and is_mappable(decl), f"applies an element-wise op with one result, and not {op['function']}.")
    require(op["inputs"], "needs a tile to apply its op to.")
    for type in made, *map(tile_type, op["inputs"]):
        require(type.shape == made.shape, f"needs tiles of one shape, but has {type} and {made}.")
        _require_space(type, "vec", "its tiles")
    check_op(_applied(op).entry.ops[0])


def _parse_function(parser: Parser, draft: Draft) -> None:
    draft.attrs["function"] = parser.word("an element-wise op, such as arith.addf")


_FUNCTION = Custom(_parse_function, lambda printer, op: op["function"], attrs=["function"])


@producer(
    "map",
    [_FUNCTION, "`(` $inputs `)`"],
    _verify_map,
    operands={"inputs*": SOURCE},
    attrs={"function": "string"},
    in_place=["inputs"],
)
def _map(machine: Machine, op: Op, first: Tile, *others: Tile) -> Tile:
    """Applies an element-wise op of any dialect to tiles in `vec`. Its other attributes go to that op.

    The tiles' valid shapes must agree.
    """
    for other in others:
        message = "needs tiles of one valid shape, but was given {} and {}."
        machine.undefined_if(first.valid != other.valid, message, first.valid, other.valid)
    inputs = [repeated(machine, each, range(first.data.ndim)).data for each in (first, *others)]
    return Tile(machine.region(_applied(op), *inputs)[0], first.valid)


# Along axes.


REDUCTIONS = {name: KINDS[name] for name in ("add", "mul", "max", "min", "and", "or")}
"""Each is the kind's `ufunc`, so `max` and `min` keep a NaN."""


def _verify_reduce(op: Op, made: TileType) -> None:
    source, axes = tile_type(op["source"]), op["axes"]
    is_distinct = len(set(axes)) == len(axes) and all(0 <= axis < source.rank for axis in axes)
    require(is_distinct, f"needs different axes of {source}, not {listed(axes)}.")
    _require_space(source, "vec", "its operand")
    wanted = TileType(tuple(size for axis, size in enumerate(source.shape) if axis not in axes), source.element, "vec")
    require(made is wanted, f"gives {wanted}, but is written as giving {made}.")
    require(not (KINDS[op["kind"]].is_bitwise and isinstance(made.element, FloatType)), "has no bits to combine.")


@producer(
    "reduce",
    ["$kind $source `axes` ` ` $axes"],
    _verify_reduce,
    attrs={"kind": list(REDUCTIONS), "axes": "i64s"},
    traits="reduction",
)
def _reduce(machine: Machine, op: Op, source: Tile) -> Tile:
    """Combines the valid elements of a tile in `vec` along some axes, which the result lacks."""
    kind, element, data = KINDS[op["kind"]], made_type(op).element, source.data
    for axis in sorted(op["axes"], reverse=True):
        part = padded(machine, Tile(data, source.valid), axis, kind.array_identity(element))
        data = getattr(machine.xp, kind.ufunc).reduce(part.data, axis=axis).astype(element.dtype)
    return Tile(data, sizes(machine, [source.valid[at] for at in range(source.data.ndim) if at not in op["axes"]]))


# As matrices.


def can_accumulate(factor: Type, total: Type) -> bool:
    """Whether the products of one element type can be summed in another: itself, or a wider one of its kind."""
    kinds = [isinstance(each, FloatType) or each.dtype.kind for each in (factor, total)]
    is_wider = kinds[0] == kinds[1] and factor.dtype.itemsize < total.dtype.itemsize
    return factor is not i1 and (factor is total or is_wider)


def _verify_matmul(op: Op, made: TileType) -> None:
    left, right = tile_type(op["lhs"]), tile_type(op["rhs"])
    _require_space(left, "left", "its first operand")
    _require_space(right, "right", "its second operand")
    _require_space(made, "acc", "its result")
    is_pair = left.rank == right.rank == 2 and left.shape[1] == right.shape[0] and left.element is right.element
    require(is_pair, f"cannot multiply {left} by {right}.")
    fits = made.shape == (left.shape[0], right.shape[1]) and can_accumulate(left.element, made.element)
    require(fits, f"cannot put the product of {left} and {right} in {made}.")
    totals = [(each.shape, each.element, each.space) for each in map(tile_type, op["total"])]
    require(totals in ([], [(made.shape, made.element, "acc")]), f"can add its product only to one {made}.")


@producer(
    "matmul",
    ["$lhs `,` $rhs (`plus` $total^)?"],
    _verify_matmul,
    operands={"lhs": SOURCE, "rhs": SOURCE, "total*": SOURCE},
    traits="contraction",
    in_place=["total"],
)
def _matmul(machine: Machine, op: Op, left: Tile, right: Tile, *totals: Tile) -> Tile:
    """Multiplies the valid parts of tiles in `left` and `right` into `acc`, and adds a third tile if there is one."""
    message = "multiplies tiles whose valid shapes are {} and {}."
    machine.undefined_if(left.valid[1] != right.valid[0], message, left.valid, right.valid)
    dtype, zero = made_type(op).element.dtype, left.data.dtype.type(0)
    wide = np.float32 if isinstance(made_type(op).element, FloatType) and dtype.itemsize < 4 else dtype
    factors = (
        padded(machine, repeated(machine, left, [0]), 1, zero),
        padded(machine, repeated(machine, right, [1]), 0, zero),
    )
    data = machine.xp.matmul(*(factor.data.astype(wide) for factor in factors))
    valid = sizes(machine, [left.valid[0], right.valid[1]])
    for total in totals:
        machine.undefined_if(total.valid != valid, "adds a product of valid shape {} to {}.", valid, total.valid)
        data = data + total.data.astype(wide)
    return Tile(data.astype(dtype), valid)
