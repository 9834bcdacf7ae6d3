"""What the ops that make a tile share. Each gives it as a value, or writes it `into` storage."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any

import numpy as np

from tensorlab.dialects._mixed import entries, parse_entries, show_entries, split_entries, static_entries
from tensorlab.dialects._shaped import with_sizes
from tensorlab.dialects.tile.dialect import MEMREF, SOURCE, TILE, TileType, is_memref, tile, tile_type
from tensorlab.dialects.tile.values import Reference, Tile, read, sizes, write
from tensorlab.ir import Interface, Machine, Op, Value, Values, counted, require
from tensorlab.ir.attr_kinds import KindLike
from tensorlab.ir.constraints import ConstraintLike
from tensorlab.ir.declaration import flatten_groups
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

Make = Callable[..., Tile]
"""`make(machine, op, *operands)` is a producer's meaning. It is given tiles as values."""

_IN_PLACE: Interface[Sequence[str]] = Interface("producer of a tile")
"""The operands that it may overwrite."""


def is_producer(op: Op) -> bool:
    return op.decl in _IN_PLACE


def made_type(op: Op) -> TileType:
    """The type of the tile that a producer makes, as a value."""
    return tile_type(op.results[0] if op.results else op.operands[-1]).as_value


def writing_into(op: Op, target: Value) -> Op:
    """A producer with storage in place of its result."""
    attrs: dict[str, object] = {}
    operands = flatten_groups(op.decl, [*op.decl.operand_groups(op)[:-1], (target,)], attrs)
    return op.replace(operands=operands, results=(), attrs=attrs)


@lru_cache(maxsize=1024)
def overwritable(op: Op) -> frozenset[Value]:
    """The inputs whose very bytes a producer may write: it reads each element only to make the one in its place."""
    safe: set[Value] = set()
    unsafe: set[Value] = set()
    for slot, group in zip(op.decl.operands[:-1], op.decl.operand_groups(op), strict=False):
        for value in filter(is_memref, group):
            is_safe = slot.name in _IN_PLACE[op.decl] and tile_type(value).bytes == made_type(op).bytes
            (safe if is_safe else unsafe).add(value)
    return frozenset(safe - unsafe)


def _check_overlap(machine: Machine, op: Op, inputs: Values, target: Reference) -> None:
    for value, source in zip(op.operands, inputs, strict=False):
        if isinstance(source, Reference) and source.memory is target.memory:
            gap = target.address - source.address
            overlaps = (gap < tile_type(value).bytes) & (-gap < made_type(op).bytes)
            message = "writes at address {} over its own input at {}, which it has yet to read."
            is_wrong = overlaps & (gap != 0) if value in overwritable(op) else overlaps
            machine.undefined_if(is_wrong, message, target.address, source.address)


def _verify(verify: Callable[[Op, TileType], object], op: Op) -> None:
    require(len(op.results) + len(op["into"]) == 1, "needs either one result or one memref to write into.")
    verify(op, made_type(op))


def _run(make: Make, machine: Machine, op: Op, *given: Array) -> Values:
    inputs = given if op.results else given[:-1]
    pairs = zip(inputs, op.operands, strict=False)
    made = make(machine, op, *(read(machine, x, tile_type(value)) if is_memref(value) else x for x, value in pairs))
    if op.results:
        return (made,)
    _check_overlap(machine, op, inputs, given[-1])
    write(machine, made, given[-1])
    return ()


def producer(
    name: str,
    syntax: Sequence[str | Custom],
    verify: Callable[[Op, TileType], object],
    *,
    operands: Mapping[str, ConstraintLike] = MappingProxyType({"source": SOURCE}),
    attrs: Mapping[str, KindLike] | None = None,
    traits: str = "",
    in_place: Sequence[str] = (),
) -> Callable[[Make], Make]:
    """Declares an op from its meaning, whose docstring describes it. It reads all its operands but indices."""

    def declare(make: Make) -> Make:
        sources = [key.rstrip("*") for key, constraint in operands.items() if constraint != "index"]
        decl = tile.op(
            name,
            make.__doc__ or "",
            operands={**operands, "into*": MEMREF},
            results={"result?": TILE},
            attrs=attrs,
            traits=traits,
            effects={**dict.fromkeys(sources, "read"), "into": "write"},
            syntax=[*syntax, "attr-dict", _DESTINATION],
            verify=partial(_verify, verify),
            run=partial(_run, make),
        )
        _IN_PLACE[decl] = in_place
        return make

    return declare


def _parse_destination(parser: Parser, draft: Draft) -> None:
    if parser.choice([":", "into"]) == ":":
        draft.all_results = [parser.type()]
    else:
        draft.operands["into"], draft.all_results = [parser.operand()], []


def _show_destination(printer: Printer, op: Op) -> str:
    return f": {op.result.type}" if op.results else f"into {printer.values(op['into'])}"


_DESTINATION = Custom(_parse_destination, _show_destination)


# The valid shape of a new tile: numbers in `static_valid`, and operands for the entries that are `DYNAMIC`.

VALID_OPERANDS, VALID_ATTRS = {"valid*": "index"}, {"static_valid?": "i64s"}


def valid_parts(valid: Sequence[Value | int], shape: Sequence[int]) -> tuple[list[Value], dict[str, Any]]:
    """The operands and the attributes that state a valid shape. A full tile needs neither."""
    operands, numbers = split_entries(valid)
    return operands, {} if numbers == list(shape) else {"static_valid": numbers}


def _stated(op: Op) -> tuple[int | None, ...]:
    return static_entries(op, "valid") if op["static_valid"] else ()


def verify_valid(op: Op, made: TileType) -> None:
    stated = _stated(op)
    require(stated.count(None) == len(op["valid"]), "needs an operand for each of its dynamic valid sizes.")
    if op["static_valid"] is not None:
        require(len(stated) == made.rank, f"needs {counted(made.rank, 'valid size')} for {made}, not {len(stated)}.")
        for size, limit in zip(stated, made.shape, strict=True):
            require(size is None or 1 <= size <= limit, f"needs a valid size from 1 to {limit}, not {size}.")


def valid_shape(machine: Machine, op: Op, operands: Sequence[Array]) -> Array:
    shape = made_type(op).shape
    valid = sizes(machine, with_sizes(_stated(op) or shape, operands))
    message = f"needs valid sizes from 1 up to its shape {list(shape)}, not {{}}."
    machine.undefined_if((valid < 1) | (valid > np.array(shape, np.int64)), message, valid)
    return valid


def _parse_valid(parser: Parser, draft: Draft) -> None:
    if parser.accept("valid"):
        draft.operands["valid"], attrs = valid_parts(parse_entries(parser), ())
        draft.attrs.update(attrs)


def _show_valid(printer: Printer, op: Op) -> str:
    return f"valid {show_entries(printer, entries(op, 'valid'))}" if op["static_valid"] else ""


VALID = Custom(_parse_valid, _show_valid, attrs=["static_valid"])
