"""Shape functions: finding the one for an op, and setting it up on the op's operands."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from tensorlab import ir
from tensorlab.dialects.shape import SHAPE, VALUE_SHAPE
from tensorlab.dialects.shape.libraries import libraries_of
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.passes.shape.specialize.knowledge import CASTS
from tensorlab.rewrite import OpRule, Rewriter, Rule

_MAX_CALLS = 50


class ShapeFunction(NamedTuple):
    function: Op
    library: Op

    def applied_to(self, op: Op) -> Block:
        """The function's body, computing the shapes of this op's results. It is only looked at, and never run."""
        builder, body = ir.Builder(op.location), ir.Cloner().region(self.function.regions[0]).entry
        takes, gives = len(body.args), len(body.terminator.operands)
        if (takes, gives) != (len(op.operands), len(op.results)):
            raise ir.Error(
                f"'{op.name}' has {ir.counted(len(op.operands), 'operand')} and"
                f" {ir.counted(len(op.results), 'result')}, but its shape function @{self.function.symbol}"
                f" takes {takes} and gives {gives}.",
                op.location,
            )
        values = {arg: _argument(builder, arg, operand) for arg, operand in zip(body.args, op.operands, strict=True)}
        return Block((*builder.ops, *(ir.substitute(each, values) for each in body.ops)))

    def inliner(self) -> Rule:
        """Inlines calls to the library's other functions, but only so many, since they may be recursive."""
        functions, calls = ir.symbols_in(self.library), count()

        def inline(call: Op, builder: Rewriter) -> Sequence[Value] | None:
            callee = functions.get(call["callee"])
            if callee is None or len(callee.regions[0].blocks) != 1 or next(calls) >= _MAX_CALLS:
                return None
            return builder.inline(ir.Cloner().region(callee.regions[0]).entry, call.operands)

        return OpRule("inline", "call", inline)


def _argument(builder: ir.Builder, parameter: Value, operand: Value) -> Value:
    """A tensor can stand for a `!shape.value_shape`, since the ops that take one take the other."""
    if type(operand.type) not in CASTS:
        return operand if operand.type is parameter.type else parameter
    if parameter.type is SHAPE:
        return builder.create("shape.shape_of", [operand], results=parameter.type).result
    fits = parameter.type is VALUE_SHAPE or ir.compatible(parameter.type, operand.type)
    return operand if fits else parameter


def shape_functions(module: Module) -> dict[str, ShapeFunction]:
    """By the names of their ops, from the libraries that `shape.lib` lists, or from all if it is absent."""
    libraries = libraries_of(module.op) or [op for op in module.ops if op.name == "shape.function_library"]
    found: dict[str, ShapeFunction] = {}
    for library in libraries:
        functions, mapping = ir.symbols_in(library), library.attrs["mapping"].value
        for op_name, name in mapping.items():
            function = functions.get(name) if isinstance(name, str) else None
            if function is None or "function" not in function.decl.traits:
                raise ir.Error(f"@{library.symbol} maps '{op_name}' to none of its functions.", library.location)
            if len(function.regions[0].blocks) == 1:
                found.setdefault(op_name, ShapeFunction(function, library))
    return found
