"""Giving a program other sizes throughout: in its types, its constants, its attributes and its inputs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.checking.arrays import dims_of
from tensorlab.checking.reducing.cases import Case
from tensorlab.ir import Attribute, Block, DictAttr, Op, Shape, ShapedType, Type, Value
from tensorlab.ir.affine import AffineExpr, Constant, combined
from tensorlab.ir.affine_maps import AffineFunction
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.machine import Array
from tensorlab.ir.memory_access import VIEW_TYPE
from tensorlab.ir.verifier import check_inputs, check_op
from tensorlab.rewrite.layers import bare_module
from tensorlab.syntax.templates import template_of

Reshaping = Callable[[Value, Shape], Shape]
Renumbering = Callable[[int], int]
"""For a number that may be a size or a bound. Its sign is kept apart."""

_MOST_CHOICES, _LONGEST_SHAPE = 16, 8


def renumbered(attr: Attribute, change: Renumbering) -> Attribute:
    """With the change made to each integer in it."""

    def signed(number: int) -> int:
        return change(number) if number >= 0 else -change(-number)

    def leaf(expr: AffineExpr) -> AffineExpr:
        return Constant(signed(expr.number)) if isinstance(expr, Constant) else expr

    match attr:
        case ir.IntegerAttr(number, type) if type is not ir.i1 and number != -(1 << 63):  # That one means `?`.
            return ir.IntegerAttr(signed(number), type)
        case ir.ArrayAttr() | ir.DenseArrayAttr():
            items: tuple[Any, ...] = tuple(renumbered(item, change) for item in attr.items)  # Each keeps its class.
            return replace(attr, items=items)
        case ir.DenseAttr(data, type) if data.dtype.kind in "iu" and data.size <= _LONGEST_SHAPE:
            return ir.DenseAttr(np.reshape([signed(int(each)) for each in data.flat], data.shape), type)
        case AffineFunction():
            return replace(attr, results=tuple(expr.fold(leaf, combined) for expr in attr.results))
    return attr


def numbers_in(attr: Attribute) -> list[int]:
    found: list[int] = []
    renumbered(attr, lambda number: found.append(number) or number)  # type: ignore[func-returns-value]
    return found


def bounds_of(case: Case, op: Op) -> list[str]:
    """The attributes that may hold a bound or a position: a loop's, a map, or an integer that a loop may count to."""
    if "constant" in op.decl.traits:
        users = case.uses.users(op.results[0])
        near = [*users, *(case.parents[user] for user in users if user in case.parents)]
        is_bound = op.results[0].type.scalar is ir.index or any("loop" in each.decl.traits for each in near)
        return list(op.attrs) if is_bound else []
    names = (name for name in op.attrs if name in op.decl.attrs and name != SEGMENTS)
    return [name for name in names if "loop" in op.decl.traits or isinstance(op.attrs[name], AffineFunction)]


def resized(case: Case, reshape: Reshaping, renumber: Renumbering = int, *, with_bounds: bool = False) -> Case:
    """Each value gets the shape that `reshape` gives, unless its op infers another.

    Other numbers change where an op is otherwise invalid, and with `with_bounds` in the bounds of loops too.
    """
    resizer = _Resizer(case, reshape, renumber, with_bounds)
    module, values = bare_module(resizer.op(case.module.op), case.module), resizer.values
    inputs = {values[value]: resizer.input(value, content) for value, content in case.inputs.items() if value in values}
    return replace(case, module=module, inputs=inputs, fixed=frozenset(values.get(x, x) for x in case.fixed))


class _Resizer:
    def __init__(self, case: Case, reshape: Reshaping, renumber: Renumbering, with_bounds: bool) -> None:
        self.case, self.reshape, self.renumber, self.with_bounds = case, reshape, renumber, with_bounds
        self.values: dict[Value, Value] = {}
        self.fitted: dict[Hashable, tuple[DictAttr, Sequence[Type]]] = {}

    def type(self, value: Value) -> Type:
        type = value.type
        return type.with_shape(self.reshape(value, type.shape)) if isinstance(type, ShapedType) and type.dims else type

    def define(self, values: Sequence[Value], types: Sequence[Type]) -> tuple[Value, ...]:
        for value, type in zip(values, types, strict=True):
            self.values[value] = value if type is value.type else Value(type, value.name)
        return tuple(self.values[value] for value in values)

    def block(self, block: Block) -> Block:
        args = self.define(block.args, [*map(self.type, block.args)])
        return Block(tuple(map(self.op, block.ops)), args, block.label)

    def op(self, old: Op) -> Op:
        op = old.using(self.values).map_blocks(self.block)
        attrs = {name: self.retyped(attr) for name, attr in op.attrs.items()}
        if self.with_bounds:
            attrs |= {name: renumbered(attrs[name], self.renumber) for name in bounds_of(self.case, old)}
        if "function" in op.decl.traits and op.blocks:
            ends = [block.terminator for block in op.blocks if "returns" in block.terminator.decl.traits]
            results = ir.types_of(ends[0].operands) if ends else op["function_type"].results
            attrs["function_type"] = ir.FunctionType(ir.types_of(op.body.args), results)
        op = op.replace(attrs=DictAttr.of(attrs), results=[Value(self.type(value)) for value in old.results])
        if template_of(op) and op.signature != old.signature:
            raise ir.Error(f"the text of '{op.name}' may state its types, so they have to stay.")
        key = op if op.regions else op.signature
        if key not in self.fitted:
            is_same = op.signature == old.signature and op.decl not in VIEW_TYPE  # Its offsets may have moved.
            self.fitted[key] = (op.attrs, ir.types_of(op.results)) if is_same else self.fit(op)
        fitting, types = self.fitted[key]
        return op.replace(attrs=fitting, results=self.define(old.results, types))

    def retyped(self, attr: Attribute) -> Attribute:
        match attr:
            case ShapedType():
                return self.type(Value(attr))
            case ir.FunctionType(inputs, results):
                return ir.FunctionType(*(tuple(self.type(Value(each)) for each in side) for side in (inputs, results)))
            case ir.DenseAttr(data, type) if isinstance(new := self.retyped(type), ShapedType) and new is not type:
                return ir.DenseAttr(data if attr.is_splat else _cropped(data, new.static_shape), new)
        return attr

    def fit(self, op: Op) -> tuple[DictAttr, Sequence[Type]]:
        """A number in an attribute may be a size, or an axis. The op's own checks tell which of them have to change."""
        wanted, valid = ir.types_of(op.results), []
        for choice in islice(self.choices(op), _MOST_CHOICES):
            with suppress(ir.Error):
                check_inputs(choice)
                types = choice.decl.infer_results(choice) or wanted
                types = wanted if len(types) == len(wanted) and all(map(ir.compatible, types, wanted)) else types
                types = (row(choice),) if (row := VIEW_TYPE.get(op.decl)) else types
                check_op(choice.replace(results=map(Value, types)))
                if [*map(dims_of, types)] == [*map(dims_of, wanted)]:
                    return choice.attrs, types
                valid += [(choice.attrs, types)] * (len(types) == len(wanted))
        return valid[0] if valid else (op.attrs, wanted)

    def choices(self, op: Op) -> Iterator[Op]:
        """With no attribute renumbered, with all of them, and then with some."""
        yield op
        pairs = ((name, renumbered(attr, self.renumber)) for name, attr in op.attrs.items() if name != SEGMENTS)
        changes = [(name, attr) for name, attr in pairs if attr is not op.attrs[name]]
        for count in range(len(changes), 0, -1):
            yield from (op.replace(attrs=dict(some)) for some in combinations(changes, count))

    def input(self, value: Value, content: Array) -> Array:
        """An array that is like the wrong result keeps the part where that is wrong. An integer may be a size."""
        if not isinstance(value.type, ShapedType):
            is_size = self.with_bounds and isinstance(content, np.integer) and content > 0
            return type(content)(self.renumber(int(content))) if is_size and value not in self.case.fixed else content
        mismatch, shape = self.case.trial.mismatch if self.case.trial else None, np.shape(content)
        focus = mismatch.index if mismatch and np.shape(mismatch.expected) == shape else None
        return _cropped(content, self.reshape(value, shape), focus) if shape else content


def _cropped(array: Array, shape: Shape, focus: Sequence[int] | None = None) -> Array:
    """A shape of a lower rank lacks axes of size 1."""
    if len(shape) != array.ndim:
        return array.reshape(shape)[()]
    sizes = [old if new is None else new for old, new in zip(array.shape, shape, strict=True)]
    starts = [max(0, at + 1 - size) for at, size in zip(focus or [0] * len(sizes), sizes, strict=True)]
    return np.ascontiguousarray(array[tuple(slice(at, at + size) for at, size in zip(starts, sizes, strict=True))])
