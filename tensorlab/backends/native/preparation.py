"""Gets a function ready to compile: one nest of statements without calls or tensors, for arguments of known shapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tensorlab.analysis import nests
from tensorlab.analysis.nests import Body, Buffer, Declare, Effect, Expr, Nest, Statement, Store, Var, Whole, as_expr
from tensorlab.analysis.nests.arithmetic import args_of, constant
from tensorlab.analysis.nests.rewriting import Copier, expand
from tensorlab.ir import Module, Op, ShapedType
from tensorlab.rewrite import apply as apply_passes
from tensorlab.transforms.convert_stablehlo_to_affine import has_tensors
from tensorlab.transforms.remove_break_continue import has_exits


def flattened(module: Module, name: str) -> Module:
    """The function without calls or early exits. It alone is made public, so that the passes drop the rest."""
    module = module.with_ops(
        op.replace(attrs={"sym_visibility": None if op.symbol == name else "private"}) if op.name == "func.func" else op
        for op in module.ops
    )
    passes = ["symbol-dce"] + ["inline"] * any("call" in op.decl.traits for op in module.walk())
    passes += ["remove-break-continue"] * has_exits(module)
    return apply_passes(module, passes)


def without_tensors(module: Module, name: str, shapes: Sequence[Sequence[int]]) -> Module:
    if not any(map(has_tensors, module.ops)):
        return module
    pairs = [(arg.type, shape) for arg, shape in zip(module[name].body.args, shapes, strict=True)]
    shaped = [(type, shape) for type, shape in pairs if isinstance(type, ShapedType)]
    if not all(type.is_static for type, _ in shaped):
        sizes = ",".join("x".join(map(str, shape)) or "scalar" for _, shape in shaped)
        module = apply_passes(module, f"specialize-shapes{{shapes={sizes}}}")
    return apply_passes(module, "convert-stablehlo-to-affine")


def specialised(module: Module, name: str, shapes: Sequence[Sequence[int]], fixed: Mapping[int, int]) -> Nest:
    """The function for these shapes, and for these values of some of its integer arguments."""
    nest = nests.read(module[name])
    numbers: dict[Expr, Expr] = {}
    buffers: dict[Buffer, Buffer] = {}
    for at, (argument, shape) in enumerate(zip(nest.arguments, shapes, strict=True)):
        if isinstance(argument, Buffer):
            numbers.update(zip(argument.shape, map(as_expr, shape), strict=True))
            buffers[argument] = replace(argument, shape=tuple(map(as_expr, shape)))
        elif at in fixed:
            numbers[argument] = constant(fixed[at], argument.type)
    copier = Copier(numbers, buffers)
    body = _without_calls(module, copier.body(nest.body), (name,))
    arguments = tuple(buffers[each] if isinstance(each, Buffer) else each for each in nest.arguments)
    return Nest(nest.function, arguments, body, tuple(_uncast(copier.expr(result)) for result in nest.results))


def sizing_arguments(function: Op) -> list[int]:
    """The integer arguments on which the shapes of the results depend."""
    nest = nests.read(function)
    sizes = [size for result in map(_uncast, nest.results) if isinstance(result, Whole) for size in result.buffer.shape]
    used = frozenset().union(*(size.values for size in sizes))
    return [at for at, argument in enumerate(nest.arguments) if isinstance(argument, Var) and argument.value in used]


def _uncast(expr: Expr) -> Expr:
    while sources := args_of(expr, "memref.cast"):
        expr = sources[0]
    return expr


def _without_calls(module: Module, body: Body, callers: tuple[str, ...]) -> Body:
    """Inlines the calls that `inline` leaves: those in loops, whose functions have affine ops. Recursion stays."""

    def change(statement: Statement) -> Body:
        if not isinstance(statement, Effect):
            return (statement,)
        op, args = statement.op, tuple(map(_uncast, statement.args))
        if op.name != "func.call" or op["callee"] in callers or not module[op["callee"]].regions[0].blocks:
            return (statement.replace(args=args),)
        callee = nests.read(module[op["callee"]])
        before: list[Statement] = []
        copier = Copier(fresh=True)
        for parameter, arg in zip(callee.arguments, args, strict=True):
            if isinstance(parameter, Buffer):
                assert isinstance(arg, Whole)
                copier.buffers[parameter] = arg.buffer
                sizes = zip(parameter.shape, arg.buffer.shape, strict=True)
                copier.replacements.update({size: actual for size, actual in sizes if size.number is None})
            elif arg.reads:  # The callee may change what it reads.
                saved = Buffer(parameter.value.name, arg.type)
                before += [Declare(saved, location=op.location), Store(saved, (), arg, location=op.location)]
                copier.replacements[parameter] = saved[()]
            else:
                copier.replacements[parameter] = arg
        inside = _without_calls(module, copier.body(callee.body), (*callers, op["callee"]))
        pairs = zip(statement.results, callee.results, strict=True)
        return (*before, *inside, *(Store(to, (), copier.expr(result), location=op.location) for to, result in pairs))

    return expand(body, change)
