"""The `linalg-generalize-named-ops` pass."""

from __future__ import annotations

from tensorlab.dialects.linalg.structure import STRUCTURE
from tensorlab.ir import Module, Op
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily
from tensorlab.rewrite.rules import OpRule


def _as_generic(op: Op, builder: Rewriter) -> Op:
    inputs, outputs, maps, iterators, _ = STRUCTURE[op.decl](op)
    attrs: dict[str, object] = {name: attr for name, attr in op.attrs.items() if name not in op.decl.attrs}
    attrs |= {"indexing_maps": maps, "iterator_types": iterators, SEGMENTS: [len(inputs), len(outputs)]}
    return builder.create("linalg.generic", op.operands, attrs=attrs, regions=op.regions)


GENERALIZE = OpRule("generalize", lambda decl: decl in STRUCTURE and decl.name != "linalg.generic", _as_generic)


def generalize_named_ops(module: Module, log: Log) -> Module:
    """Writes each named op of `linalg` as a `linalg.generic`, which shows its indexing maps and its body."""
    return rewrite_greedily(module, [GENERALIZE], log, erase="nothing")
