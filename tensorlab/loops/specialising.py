"""Reading a function for one particular call: with known shapes, and with the functions that it calls in place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tensorlab.ir import MemRefType, Module, Op, Value, substitute
from tensorlab.loops.arithmetic import constant
from tensorlab.loops.exactness import with_exact_sums
from tensorlab.loops.expressions import Buffer, Expr, Whole, as_expr
from tensorlab.loops.reading import read
from tensorlab.loops.rewriting import Copier, expand
from tensorlab.loops.statements import Body, Declare, Effect, Nest, Statement, Store
from tensorlab.loops.views import uncast


def read_for(
    module: Module, name: str, shapes: Sequence[Sequence[int]] | None = None, fixed: Mapping[int, int] | None = None
) -> Nest:
    """The function for these shapes, and for these values of some of its integer arguments. Its type stays."""
    nest = read(module[name])
    numbers: dict[Expr, Expr] = {}
    buffers: dict[Buffer, Buffer] = {}
    for at, argument in enumerate(nest.arguments):
        if isinstance(argument, Buffer) and shapes is not None:
            numbers.update(zip(argument.shape, map(as_expr, shapes[at]), strict=True))
            buffers[argument] = replace(argument, shape=tuple(map(as_expr, shapes[at])))
        elif fixed and at in fixed and not isinstance(argument, Buffer):
            numbers[argument] = constant(fixed[at], argument.type)
    copier = Copier(numbers, buffers)
    body = _without_calls(module, copier.body(nest.body), (name,), {})
    arguments = tuple(buffers.get(each, each) if isinstance(each, Buffer) else each for each in nest.arguments)
    return with_exact_sums(Nest(nest.function, arguments, body, tuple(map(copier.expr, nest.results))))


def _read_with(callee: Op, args: Sequence[Expr]) -> Nest:
    """Reading takes two memrefs to be distinct, so one that is passed twice must go by one name."""
    first: dict[Expr, Value] = {}
    pairs = zip(callee.body.args, args, strict=True)
    names = {value: first.setdefault(arg, value) for value, arg in pairs if isinstance(arg, Whole)}
    return read(substitute(callee, {value: name for value, name in names.items() if name is not value}))


def _globals_of(nest: Nest) -> list[Buffer]:
    used = [*(each.reads | each.writes for each in nest.body), *(result.reads for result in nest.results)]
    return [buffer for buffers in used for buffer in buffers if buffer.home == "global"]


def _without_calls(module: Module, body: Body, callers: tuple[str, ...], globals: dict[str | None, Buffer]) -> Body:
    """Inlines the calls that `inline` leaves: those in loops, whose functions have affine ops. Recursion stays."""

    def change(statement: Statement) -> Body:
        if not isinstance(statement, Effect) or statement.op.name != "func.call":
            return (statement,)
        op, args = statement.op, tuple(map(uncast, statement.args))
        has_view = any(isinstance(arg.type, MemRefType) and not isinstance(arg, Whole) for arg in args)
        if has_view or op["callee"] in callers or not module[op["callee"]].regions[0].blocks:
            return (statement,)
        callee = _read_with(module[op["callee"]], args)
        before: list[Statement] = []
        copier = Copier(buffers={each: globals.setdefault(each.name, each) for each in _globals_of(callee)}, fresh=True)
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
        inside = _without_calls(module, copier.body(callee.body), (*callers, op["callee"]), globals)
        pairs = zip(statement.results, callee.results, strict=True)
        return (*before, *inside, *(Store(to, (), copier.expr(result), location=op.location) for to, result in pairs))

    return expand(body, change)
