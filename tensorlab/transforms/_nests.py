"""What the passes share that work on functions as statements."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.analysis.nests import Nest, read, write
from tensorlab.ir import Module, Op, UnsupportedError, structural_equal
from tensorlab.rewrite import Log


def rewrite_nests(module: Module, log: Log, rule: str, change: Callable[[Nest], Nest | None]) -> Module:
    """Changes each function in one rewrite. It stays as it is if `change` gives `None`, or if it is no nest."""

    def rewrite(op: Op) -> Op:
        if log.is_full or op.name != "func.func":
            return op
        try:
            nest = read(op)
        except UnsupportedError:
            return op
        if (changed := change(nest)) is None or structural_equal(new := write(changed), op):
            return op
        log.record(rule, [op], [new])
        return new

    return module.with_ops([rewrite(op) for op in module.ops])
