"""The `builtin` dialect: the module, and the cast that stands between two type systems."""

from __future__ import annotations

from tensorlab.dialects._functions import verify_visibility
from tensorlab.ir import (
    Block,
    Dialect,
    FunctionType,
    IntegerType,
    Machine,
    Op,
    Region,
    UnsupportedError,
    Values,
    require,
    types_of,
)
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

builtin = Dialect("builtin", "The module, and the cast that stands between two type systems.")


def _parse_body(parser: Parser, draft: Draft) -> None:
    draft.regions = [Region(parser.region().blocks or (Block(),))]


def _show_body(printer: Printer, op: Op) -> str:
    return printer.region(op.regions[0])


def _verify_module(op: Op) -> None:
    require(len(op.regions[0].blocks) == 1 and not op.body.args, "must have one block, without arguments.")
    verify_visibility(op)
    for name in op.attrs:
        require("." in name or name in op.decl.attrs, f"can only have attributes that name a dialect, not '{name}'.")


builtin.op(
    "module",
    "Holds a program's functions and globals.",
    attrs={"sym_name?": "symbol-name", "sym_visibility?": "string"},
    regions={"body": None},
    traits="isolated no_terminator symbol_table default_dialect",
    syntax=["($sym_name^)? attr-dict-with-keyword", Custom(_parse_body, _show_body)],
    verify=_verify_module,
)


def changes_only_sign(op: Op) -> bool:
    """Only such a cast has a meaning: it is how `arith`, which is signless, computes with `ui8`."""
    types = [value.type for value in op.operands + op.results]
    widths = {type.width if isinstance(type, IntegerType) else None for type in types}
    return len(op.operands) == len(op.results) == 1 and widths in ({8}, {16}, {32}, {64})


def _cast(machine: Machine, op: Op, *inputs: Array) -> Values:
    if not changes_only_sign(op):
        types = FunctionType(types_of(op.operands), types_of(op.results))
        raise UnsupportedError(f"cannot run, since a conversion between dialects has left it unfinished: {types}.")
    return (inputs[0].astype(op.result.type.dtype),)


builtin.op(
    "unrealized_conversion_cast",
    "Changes types without saying how, while a conversion between dialects is under way.",
    operands={"inputs*": "any"},
    results={"outputs*": "any"},
    traits="pure cast",
    syntax="($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict",
    verify=lambda op: require(op.results, "needs at least one result."),
    run=_cast,
)
