"""Edits that make subscripts plainer, once loops have gone and sizes have shrunk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from tensorlab import ir
from tensorlab.checking.reducing.cases import Case, Edit
from tensorlab.checking.reducing.editor import Editor
from tensorlab.checking.reducing.resizing import resized
from tensorlab.dialects.affine.bindings import Inputs, bindings_of, with_bindings
from tensorlab.dialects.affine.dialect import affine
from tensorlab.ir import MemRefType, Op, Value
from tensorlab.ir.affine import AffineExpr, Constant, as_expr
from tensorlab.ir.memory_access import ALLOCATION, element_access, memory_access

T = TypeVar("T")


def _number(case: Case, value: Value) -> int | None:
    return ir.single_number(case.uses.constant(value)) if value.type is ir.index else None


def _maps_of_constants(case: Case) -> list[Op]:
    ops = (op for op in case.ops if op.decl.dialect is affine)
    return [op for op in ops if any(_number(case, x) is not None for each in bindings_of(op) for x in each.operands)]


def _with_constants_in_maps(case: Case, ops: Sequence[Op]) -> Iterator[Case]:
    def meaning(value: Value, is_symbol: bool, inputs: Inputs) -> AffineExpr:
        number = _number(case, value)
        return inputs.variable(value, is_symbol) if number is None else as_expr(number)

    editor = Editor(case)
    editor.plan = {op: [with_bindings(op, [each.rewritten(meaning) for each in bindings_of(op)])] for op in ops}
    yield editor.finish()


def _idle_axes(case: Case) -> list[tuple[Value, int, int]]:
    """Each axis of a memref along which only one position is ever accessed, with that position."""
    values = [arg for root in case.roots for arg in root.body.args]
    values += [op.result for op in case.ops if op.decl in ALLOCATION]
    sites = []
    for value in values:
        type, users = value.type, case.uses.users(value)
        if isinstance(type, MemRefType) and type.is_static and type.layout is None and all(map(element_access, users)):
            for axis, size in enumerate(type.static_shape):
                positions = {0} if size == 1 else {_position(case, op, axis) for op in users}
                sites += [(value, axis, at) for at in positions if len(positions) == 1 and at in range(size)]
    return sites


def _position(case: Case, op: Op, axis: int) -> int:
    """Negative unless it is a constant."""
    access = memory_access(op)
    assert access
    if access.map:
        return expr.number if isinstance(expr := access.map.results[axis], Constant) else -1
    return -1 if (number := _number(case, access.indices[axis])) is None else number


def _without_axes(case: Case, sites: Sequence[tuple[Value, int, int]]) -> Iterator[Case]:
    editor, chosen = Editor(case), {(memref, axis) for memref, axis, _ in sites}
    for memref, axis, at in sites:
        if memref in editor.inputs:
            editor.inputs[memref] = editor.inputs[memref].take([at], axis)

    def kept(memref: Value, items: Sequence[T]) -> tuple[T, ...]:
        return tuple(item for axis, item in enumerate(items) if (memref, axis) not in chosen)

    for memref in dict.fromkeys(memref for memref, _, _ in sites):
        for op in case.uses.users(memref):
            access = memory_access(op)
            assert access
            if access.map:
                [old] = bindings_of(op)
                function = replace(old.function, results=kept(memref, old.function.results))
                editor.plan[op] = [with_bindings(op, [old._replace(function=function).tidied()])]
            else:
                editor.plan[op] = [
                    op.replace(operands=[*op.operands[: -len(access.indices)], *kept(memref, access.indices)])
                ]
    yield resized(editor.finish(), kept)


CONSTANT_SUBSCRIPTS = Edit("Folding subscripts", _maps_of_constants, _with_constants_in_maps)
IDLE_AXES = Edit("Deleting axes", _idle_axes, _without_axes)
