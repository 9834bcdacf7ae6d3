"""Edits that put something simpler in the place of an op: an operand, an earlier value or a constant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorlab import ir
from tensorlab.checking.reducing.cases import Case, Edit
from tensorlab.checking.reducing.deleting import is_number, statements
from tensorlab.checking.reducing.editor import Editor, constant_for
from tensorlab.ir import Op, Type, Value

_MOST_OPERANDS = 3


def _used_results(case: Case, op: Op) -> list[Value]:
    return [value for value in op.results if case.uses.users(value)]


def _like(value: Value, op: Op) -> list[Value]:
    return [operand for operand in dict.fromkeys(op.operands) if operand.type is value.type]


def _with_like_operands(case: Case) -> list[Op]:
    return [op for op in statements(case) if (used := _used_results(case, op)) and all(_like(x, op) for x in used)]


def _by_operands(case: Case, ops: Sequence[Op]) -> Iterator[Case]:
    choices = {value: _like(value, op) for op in ops for value in _used_results(case, op)}
    for position in range(min(max(map(len, choices.values())), _MOST_OPERANDS)):
        editor = Editor(case)
        editor.plan = {op: [] for op in ops}
        for value, operands in choices.items():
            editor.substitute(value, operands[min(position, len(operands) - 1)])
        yield editor.finish()


def _with_earlier_values(case: Case) -> list[tuple[Op, Value]]:
    """Each op of one result, with the nearest value of that type that it can see."""
    sites = []

    def visit(owner: Op, outer: dict[Type, Value]) -> None:
        for block in owner.blocks:
            nearest = ({} if "isolated" in owner.decl.traits else outer) | {arg.type: arg for arg in block.args}
            for op in block.ops:
                if len(op.results) == 1 and op.result.type in nearest and case.uses.users(op.result):
                    sites.append((op, nearest[op.result.type]))
                visit(op, nearest)
                nearest |= {value.type: value for value in op.results}

    visit(case.module.op, {})
    return sites


def _by_earlier_values(case: Case, sites: Sequence[tuple[Op, Value]]) -> Iterator[Case]:
    editor = Editor(case)
    for op, earlier in sites:
        editor.plan[op] = []
        editor.substitute(op.result, earlier)
    yield editor.finish()


def _computed(case: Case) -> list[Op]:
    ops = (op for op in statements(case) if len(op.results) == 1 and not is_number(op))
    return [op for op in ops if case.uses.users(op.result) and constant_for(op.result, 0, op)]


def _by_constants(case: Case, ops: Sequence[Op]) -> Iterator[Case]:
    editor = Editor(case)
    editor.plan = {op: constant_for(op.result, case.content_of(op.result), op) for op in ops}
    yield editor.finish()


def _repeated_constants(case: Case) -> list[tuple[Op, Value]]:
    """Each with the first that equals it, if that stands in a block around it."""
    firsts, sites = dict[tuple[Op | None, ir.DictAttr], Op](), []
    for op in filter(is_number, case.ops):
        if earlier := next((firsts[key] for each in case.around(op) if (key := (each, op.attrs)) in firsts), None):
            sites.append((op, earlier.result))
        elif (parent := case.parents.get(op)) and len(parent.blocks) == 1:
            firsts[parent, op.attrs] = op
    return sites


OPERANDS = Edit("Replacing ops by operands", _with_like_operands, _by_operands)
EARLIER_VALUES = Edit("Replacing ops by other values", _with_earlier_values, _by_earlier_values)
CONSTANTS = Edit("Replacing ops by constants", _computed, _by_constants)
REPEATED_CONSTANTS = Edit("Merging constants", _repeated_constants, _by_earlier_values)
