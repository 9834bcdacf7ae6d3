"""The pieces of syntax that the ops share: `ins(...)`, `outs(...)` and the result types."""

from __future__ import annotations

from tensorlab.ir import Op, Value, types_of
from tensorlab.ir.types import spell_results
from tensorlab.syntax import Draft, Parser, Printer


def parse_group(parser: Parser, keyword: str) -> list[Value]:
    """`keyword(%a, %b : types)`, if it comes next."""
    if not parser.accept(keyword):
        return []
    parser.expect("(")
    values = parser.operands()
    parser.expect(":")
    start = parser.position
    parser.check_types(values, parser.types(), start)
    parser.expect(")")
    return values


def parse_operands(parser: Parser, draft: Draft) -> None:
    """`{attributes} ins(...) outs(...)`, of which each part is optional."""
    if parser.accept("<"):
        parser.attributes_into(draft)
        parser.expect(">")
    parser.attributes_into(draft)
    for slot, keyword in zip(draft.decl.operands, ("ins", "outs"), strict=True):
        draft.operands[slot.name] = parse_group(parser, keyword)


def show_operands(printer: Printer, op: Op) -> str:
    """With a space before each group."""
    inputs, outputs = op.decl.operand_groups(op)
    text = f" ins({printer.values(inputs)} : {printer.types(inputs)})" if inputs else ""
    return f"{text} outs({printer.values(outputs)} : {printer.types(outputs)})" if outputs else text


def parse_results(parser: Parser, draft: Draft) -> None:
    draft.all_results = parser.result_types() if parser.accept("->") else []


def show_results(op: Op) -> str:
    return f" -> {spell_results(types_of(op.results))}" if op.results else ""
