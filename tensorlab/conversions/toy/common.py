"""What the conversions from Toy share: checking that a module is ready, and making a `func.func` of each function."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab import ir
from tensorlab.dialects.toy import STATIC_TENSOR, is_struct
from tensorlab.ir import Block, Module, Op, Region, UnsupportedError
from tensorlab.ir.locations import RewrittenLocation
from tensorlab.rewrite import Log

_PREPARATION = "inline,canonicalize,toy-shape-inference"


def convert_functions(module: Module, log: Log, name: str, convert: Callable[[Block], Block]) -> Module:
    """`convert` gets a body without calls or structs, in which every tensor has a static shape."""
    _check_ready([op for op in module.walk() if op.name == "toy.func"], name)

    def converted(op: Op) -> Op:
        if "symbol_table" in op.decl.traits and op.regions[0].blocks:
            return op.with_ops(map(converted, op.body.ops))
        if op.name != "toy.func" or log.is_full:
            return op
        body, builder = convert(op.body), ir.Builder(origin(op, name))
        type = ir.FunctionType(ir.types_of(body.args), ir.types_of(body.terminator.operands))
        attrs = {**dict(op.attrs.items()), "function_type": type}
        log.record(name, [op], [builder.create("func.func", attrs=attrs, regions=[Region((body,))])])
        return builder.ops[0]

    return module.with_op(converted(module.op))


def origin(op: Op, name: str) -> ir.Location:
    """For the ops that the pass of this name makes of an op."""
    return RewrittenLocation.after(op.location, name, op.name)


def _check_ready(functions: list[Op], name: str) -> None:
    """Calls hide structs and shapes, and structs hide shapes, so the obstacles are reported in that order."""

    def refuse(op: Op, what: str, advice: str) -> UnsupportedError:
        return UnsupportedError(f"{name} cannot convert {what}. {advice}", op.location)

    ops, prepare = ir.all_ops(functions), f"Run {_PREPARATION} first."
    for function in functions:
        if len(function.regions[0].blocks) != 1:
            raise refuse(function, f"@{function.symbol}", "It needs a body of one block.")
        type = function["function_type"]
        is_entry = function["sym_visibility"] != "private"
        if is_entry and (not all(map(STATIC_TENSOR.accepts, type.inputs)) or any(map(is_struct, type.results))):
            raise refuse(function, f"@{function.symbol}", "It must take tensors of static shape, and return no struct.")
    for op in ops:
        if not op.name.startswith("toy.") or (op.regions and op not in functions):
            raise refuse(op, f"'{op.name}' inside a Toy function", "It takes only Toy's own ops.")
        if "call" in op.decl.traits:
            raise refuse(op, f"the call to @{op['callee']}", prepare)
    defined = [(op, value.type) for op in ops for value in (op.body.args if op.regions else op.results)]
    for op, type in sorted(defined, key=lambda each: not is_struct(each[1])):
        if not STATIC_TENSOR.accepts(type):
            raise refuse(op, "a struct" if is_struct(type) else f"a value of type {type}", prepare)
