"""Reading a function for one particular call: with known shapes, and with the functions that it calls in place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tensorlab.ir import Block, Cloner, Module, Op, Value, substitute
from tensorlab.loops.arithmetic import constant
from tensorlab.loops.exactness import with_exact_sums
from tensorlab.loops.expressions import Buffer, Expr, as_expr
from tensorlab.loops.memrefs import has_views
from tensorlab.loops.reading import read, require_structure
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import Nest


def read_for(
    module: Module, name: str, shapes: Sequence[Sequence[int]] | None = None, fixed: Mapping[int, int] | None = None
) -> Nest:
    """The function for these shapes, and for these values of some of its integer arguments. Its type stays."""
    function = _without_calls(module, module[name], (name,))
    nest = read(function, is_for_run=True)
    numbers: dict[Expr, Expr] = {}
    buffers: dict[Buffer, Buffer] = {}
    for at, argument in enumerate(nest.arguments):
        if isinstance(argument, Buffer) and shapes is not None:
            numbers.update(zip(argument.shape, map(as_expr, shapes[at]), strict=True))
            buffers[argument] = replace(argument, shape=tuple(map(as_expr, shapes[at])))
        elif fixed and at in fixed and not isinstance(argument, Buffer):
            numbers[argument] = constant(fixed[at], argument.type)
    copier = Copier(numbers, buffers)
    body = copier.body(nest.body)
    arguments = tuple(buffers.get(each, each) if isinstance(each, Buffer) else each for each in nest.arguments)
    nest = with_exact_sums(Nest(module[name], arguments, body, tuple(map(copier.expr, nest.results))))
    return replace(nest, body=simplify(nest.body)) if has_views(function) else nest


def _without_calls(module: Module, around: Op, callers: tuple[str, ...]) -> Op:
    """Inlines the calls that `inline` leaves, since statements need no valid affine symbols. Recursion stays."""

    def inlined(block: Block) -> Block:
        ops: list[Op] = []
        results: dict[Value, Value] = {}
        for op in block.ops:
            op = substitute(op, results) if results else op
            if op.name != "func.call" or op["callee"] in callers or not module[op["callee"]].regions[0].blocks:
                ops.append(_without_calls(module, op, callers) if op.regions else op)
                continue
            require_structure(callee := module[op["callee"]])
            body = _without_calls(module, callee, (*callers, op["callee"])).body
            *inside, end = Cloner(zip(body.args, op.operands, strict=True)).ops(body.ops)
            ops += inside
            results.update(zip(op.results, end.operands, strict=True))
        return block.with_ops(ops)

    return around.map_blocks(inlined)
