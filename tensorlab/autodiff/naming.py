"""The names in the gradient of a graph: that of `%w` is `%dw`."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.ir import Block, Op, Region, Value, substitute


def named(gradient: Op, primal: Op, wrt: Sequence[int]) -> Op:
    """The gradient function, with its symbol, its arguments and its results named after the primal's."""
    body, args = gradient.body, primal.body.args
    cotangents = [f"d{each.name}" if each.is_named else "dout" for each in primal.body.terminator.operands]
    names = dict(zip(body.args, [*(arg.name for arg in args), *cotangents], strict=True))
    for result, at in zip(body.terminator.operands, wrt, strict=True):
        if args[at].is_named and result not in body.args:
            names[result] = f"d{args[at].name}"
    new = {value: Value(value.type, name) for value, name in names.items()}
    ops = [substitute(op, new).replace(results=[new.get(each, each) for each in op.results]) for op in body.ops]
    block = Block(tuple(ops), tuple(new[arg] for arg in body.args))
    return gradient.replace(attrs={"sym_name": primal.symbol}, regions=[Region((block,))])
