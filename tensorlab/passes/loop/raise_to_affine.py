"""The `raise-to-affine` pass."""

from __future__ import annotations

from tensorlab.ir import Module
from tensorlab.loops import Loop, Nest, Store, walk
from tensorlab.passes.loop.nests import rewrite_nests
from tensorlab.rewrite import Log


def raise_to_affine(module: Module, log: Log) -> Module:
    """Makes loops, branches and accesses `affine` wherever they can be, and `t[i] = t[i] + e` a `loop.reduce`."""

    def with_loops(nest: Nest) -> Nest | None:
        uses_memory = any(statement.reads or isinstance(statement, Loop | Store) for statement in walk(nest.body))
        return nest if uses_memory or any(result.reads for result in nest.results) else None

    return rewrite_nests(module, log, "raise-to-affine", with_loops)
