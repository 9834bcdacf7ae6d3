"""The pieces of syntax that the ops share: `ins(...)`, `outs(...)` and the result types."""

from __future__ import annotations

from functools import lru_cache

from tensorlab.ir import Attribute, Op, Value, VerifyError, types_of
from tensorlab.ir.attr_kinds import NAMED_KINDS
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.types import spell_results
from tensorlab.syntax import Draft, Parser, Printer


def _parse_group(parser: Parser, keyword: str) -> list[Value]:
    """`keyword(%a, %b : types)`, if it comes next."""
    if not parser.accept(keyword):
        return []
    parser.expect("(")
    values = parser.separated(parser.operand)
    parser.expect(":")
    start = parser.position
    parser.check_types(values, parser.types(), start)
    parser.expect(")")
    return values


def parse_operands(parser: Parser, draft: Draft) -> tuple[list[Value], list[Value]]:
    """`{attributes} ins(...) outs(...)`, of which each part is optional."""
    if parser.accept("<"):
        parser.attributes_into(draft)
        parser.expect(">")
    parser.attributes_into(draft)
    inputs, outputs = _parse_group(parser, "ins"), _parse_group(parser, "outs")
    draft.all_operands = inputs + outputs
    if draft.decl.has_segments:
        draft.attrs[SEGMENTS] = _segments(len(inputs), len(outputs))
    elif not draft.decl.operands[1].arity and len(outputs) != 1:
        raise VerifyError(f"'{draft.decl.name}' takes 1 output, but has {len(outputs)}.")
    elif draft.decl.operands[1].arity and len(inputs) != len(outputs):
        raise VerifyError(
            f"'{draft.decl.name}' takes an output for each input, but has {len(outputs)} for {len(inputs)}."
        )
    return inputs, outputs


@lru_cache(maxsize=256)
def _segments(*sizes: int) -> Attribute:
    return NAMED_KINDS["i32s"].wrap(sizes)


def show_operands(printer: Printer, op: Op) -> str:
    """With a space before each group."""
    inputs, outputs = op.decl.operand_groups(op)
    text = f" ins({printer.values(inputs)} : {printer.types(inputs)})" if inputs else ""
    return f"{text} outs({printer.values(outputs)} : {printer.types(outputs)})" if outputs else text


def parse_results(parser: Parser, draft: Draft) -> None:
    draft.all_results = parser.result_types() if parser.accept("->") else []


def show_results(op: Op) -> str:
    return f" -> {spell_results(types_of(op.results))}" if op.results else ""
