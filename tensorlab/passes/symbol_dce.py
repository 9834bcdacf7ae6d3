"""The `symbol-dce` pass."""

from __future__ import annotations

from tensorlab.ir import Module, Op
from tensorlab.ir.uses import is_private, symbols_used
from tensorlab.rewrite import Log


def symbol_dce(module: Module, log: Log) -> Module:
    """Removes the private functions and globals that nothing public refers to, directly or not."""
    unused = _unused_symbols(module)

    def pruned(op: Op) -> list[Op]:
        if op in unused and not log.is_full:
            log.record("symbol-dce", [op])
            return []
        return [op.map_ops(pruned) if "symbol_table" in op.decl.traits else op]

    return module.with_op(module.op.map_ops(pruned))


def _unused_symbols(module: Module) -> set[Op]:
    """A name that is used keeps the symbols of that name in every table, which errs on the safe side."""
    waiting: dict[str | None, list[Op]] = {}
    used: set[str | None] = set()
    live = [module.op]
    while live:
        op = live.pop()
        for name in (name for symbol in symbols_used(op) for name in (symbol.name, *symbol.nested)):
            used.add(name)
            live += waiting.pop(name, ())
        for inner in op.inner_ops:
            if is_private(inner) and inner.symbol not in used and "symbol_table" in op.decl.traits:
                waiting.setdefault(inner.symbol, []).append(inner)
            else:
                live.append(inner)
    return {op for ops in waiting.values() for op in ops}
