"""`m.extract`: one layer of a model, as a program of its own."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab import ir
from tensorlab.analysis.entries import find_entry
from tensorlab.ir import Error, Module, Op, counted
from tensorlab.ir.scopes import Selection, listed_layers, scope_of, shared_path
from tensorlab.rewrite import apply
from tensorlab.rewrite.layers import constants_in, outputs_of, program_of, with_constants
from tensorlab.rewrite.provisional import require_ops


def extract(module: Module, scope: str, entry: str | None = None) -> Module:
    require_ops(module)
    name = find_entry(module, entry, "extract from").symbol
    function = (module := apply(module, "inline"))[str(name)]
    constants = constants_in(function)
    computing = {op: scope_of(op) for op in function.walk() if constants.keys().isdisjoint(op.results)}
    selection = Selection(scope, computing.values()).required()
    if len(layers := list(selection.layers)) > 1:
        start = len(shared_path([words[:-1] for words in layers]))
        names = listed_layers(words[max(start - 1, 0) :] for words in layers)
        raise Error(f"{scope!r} names {counted(len(layers), 'layer')}, so say which to extract: {names}.")

    def outermost(parent: Op) -> Iterator[Op]:
        for op in parent.inner_ops:
            yield from [op] if selection.holds(computing.get(op, ())) else outermost(op)

    ops = list(outermost(function))
    uses = ir.use_counts([function])
    uses.subtract(value for op in function.walk() if "drop" in op.decl.traits for value in op.operands)
    ops = [op for op in ops if "drop" not in op.decl.traits]
    layer = program_of(with_constants(ops, constants), outputs_of(ops, uses), module)
    ir.verify(layer)
    return layer
