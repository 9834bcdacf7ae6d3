"""The dialect itself, `scf.yield`, and the checks and pieces of syntax that its ops share."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects._functions import RETURN_SYNTAX
from tensorlab.ir import Block, Dialect, Op, Region, Type, Value, VerifyError, counted, listed, types_of
from tensorlab.syntax import Custom, Draft, Parser, Printer

scf = Dialect("scf", "Structured control flow: loops and branches that hold their bodies as regions.")
scf.is_partial = True

YIELD = "scf.yield"

scf.op(
    "yield",
    "Ends a region, handing values to the op around it.",
    operands={"results*": "any"},
    traits="returns pure",
    parents=["scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while"],
    syntax=RETURN_SYNTAX,
)


def yielded_types(region: Region) -> tuple[Type, ...] | None:
    """What the region's first block hands back, if it has got that far."""
    return types_of(region.entry.terminator.operands) if region.blocks and region.entry.ops else None


def verify_takes(block: Block, types: Sequence[Type], what: str) -> None:
    if (taken := types_of(block.args)) != tuple(types):
        raise VerifyError(f"needs {what} to take {listed(types) if types else 'no arguments'}, not {listed(taken)}.")


def verify_yields(block: Block, types: Sequence[Type], what: str) -> None:
    end = block.terminator
    if (given := types_of(end.operands)) != tuple(types):
        raise VerifyError(f"needs {what} to yield {listed(types)}, not {listed(given)}.", end.location)


def parse_assignments(parser: Parser) -> tuple[list[str], list[Value]]:
    """`(%argument = %initial, ...)`: the new names, and the operands."""

    def assignment() -> tuple[str, Value]:
        name = parser.new_name()
        parser.expect("=")
        return name, parser.operand()

    pairs = parser.bracketed("(", assignment, ")")
    return [name for name, _ in pairs], [value for _, value in pairs]


def parse_iter_args(parser: Parser) -> tuple[list[Value], list[Value]]:
    """`iter_args(%carry = %initial, ...) -> types`, if it is there: the body's new arguments, and the operands."""
    if not parser.accept("iter_args"):
        return [], []
    names, inits = parse_assignments(parser)
    parser.expect("->")
    start, types = parser.position, parser.result_types()
    if len(types) != len(inits):
        parser.fail(f"the loop carries {counted(len(inits), 'value')}, but has types for {len(types)}.", start)
    parser.check_types(inits, types, start)
    return [*map(Value, types, names)], inits


def show_assignments(printer: Printer, args: Sequence[Value], values: Sequence[Value]) -> str:
    return listed(f"{printer.value(arg)} = {printer.value(value)}" for arg, value in zip(args, values, strict=True))


def _parse_results(parser: Parser, draft: Draft) -> None:
    draft.all_results = parser.result_types() if parser.accept("->") else []


def _show_results(printer: Printer, op: Op) -> str:
    return f"-> ({printer.types(op.results)})" if op.results else ""


RESULTS = Custom(_parse_results, _show_results)
"""`-> (types)`, if there are any results."""
