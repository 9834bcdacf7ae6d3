"""Gradients with respect to named weights, which are the function's last arguments while it is differentiated."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab import ir
from tensorlab.ir import Block, Error, Module, Op, Region, Value, suggestion
from tensorlab.ir.uses import weight_of


def weight_name(op: Op) -> str | None:
    return data.blob.name if (data := weight_of(op)) else None


def as_arguments(module: Module, function: Op, names: Sequence[str]) -> tuple[Module, list[Op]]:
    """The module whose function takes these weights too, and an op that defines each. The function has no calls."""
    found: dict[str, list[Op]] = {}
    for op in function.walk():
        if name := weight_name(op):
            found.setdefault(name, []).append(op)
    for name in names:
        if name not in found:
            hint = suggestion(name, found) if found else " Give the numbers of one or more arguments, as in [0, 2]."
            raise Error(f"@{function.symbol} has no weight {name!r}.{hint}")
        type, *others = {op.result.type for op in found[name]}
        if others or not isinstance(type.scalar, ir.FloatType):
            raise Error(f"{name!r} is not one tensor of floats, so it has no gradient.")
    ops, taken = [found[name][0] for name in names], {op for name in names for op in found[name]}
    args = [Value(op.result.type, op.result.name) for op in ops]
    given = {op.result: arg for name, arg in zip(names, args, strict=True) for op in found[name]}

    def without(block: Block) -> Block:
        return block.with_ops(op.map_blocks(without) for op in block.ops if op not in taken)

    lifted = ir.substitute(function.map_blocks(without), given)
    lifted = _with_entry(lifted, lifted.regions[0].entry.ops, [*lifted.regions[0].entry.args, *args])
    return module.with_function(lifted), ops


def as_constants(module: Module, function: Op, first: int, weights: Sequence[Op]) -> Module:
    """Undoes that, for the arguments from `first` on."""
    entry, last = function.regions[0].entry, first + len(weights)
    pairs = zip(weights, entry.args[first:last], strict=True)
    ops = [op.replace(results=[arg]) for op, arg in pairs]
    closed = _with_entry(function, [*ops, *entry.ops], entry.args[:first] + entry.args[last:])
    ir.verify(module := module.with_function(closed))
    return module


def _with_entry(function: Op, ops: Sequence[Op], args: Sequence[Value]) -> Op:
    entry, *others = function.regions[0].blocks
    type = ir.FunctionType(ir.types_of(args), function["function_type"].results)
    region = Region((Block(tuple(ops), tuple(args), entry.label), *others))
    return function.replace(attrs={"function_type": type, "arg_attrs": None}, regions=[region])
