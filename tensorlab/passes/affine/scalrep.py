"""The `affine-scalrep` pass: values that pass through memory become plain values."""

from __future__ import annotations

from tensorlab import ir
from tensorlab.analysis.aliasing import Access, Aliasing, access_of, changed_by
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.rewrite import Log, Rewriter, Rule, rewrite_greedily

_REMEMBERED = 256  # Each write is compared with every remembered element, so a limit keeps the pass linear.

Known = dict[Access, Value]
"""The elements whose contents are at hand as values."""


def affine_scalrep(module: Module, log: Log) -> Module:
    """Replaces a load by the value that its element is known to hold, and removes buffers that nothing reads."""
    forwarding = _Forwarding(Aliasing(module), log)
    module = module.with_op(forwarding.inside(module.op, {}))
    return rewrite_greedily(module, [_EraseUnread(module, forwarding.aliasing)], log)


class _Forwarding:
    def __init__(self, aliasing: Aliasing, log: Log) -> None:
        self.aliasing, self.log = aliasing, log
        self.replacements: dict[Value, Value] = {}

    def inside(self, op: Op, known: Known) -> Op:
        """`known` holds throughout the op. Branches and ops that we do not know are left as they are."""
        if "unknown" in op.decl.traits or any(len(region.blocks) > 1 for region in op.regions):
            return ir.substitute(op, self.replacements)
        outside = known if "recursive" in op.decl.traits else {}
        regions = (each.with_blocks([self.block(block, dict(outside)) for block in each.blocks]) for each in op.regions)
        return op.with_regions(tuple(regions))

    def block(self, block: Block, known: Known) -> Block:
        kept = []
        for op in block.ops:
            op = op.using(self.replacements)
            access = access_of(op)
            self.forget(known, op, access)
            if access is None or None in access.subscripts or op.name == "loop.reduce":
                kept.append(self.inside(op, known) if op.regions else op)
            elif access in known and op.results and not self.log.is_full:
                self.replacements[op.result] = known[access]
                self.log.record("forward-load", [op])
            else:
                kept.append(op)
                known[access] = op.result if op.results else op["value"]
                if len(known) > _REMEMBERED:
                    del known[next(iter(known))]
        return block.with_ops(kept)

    def forget(self, known: Known, op: Op, access: Access | None) -> None:
        for memref in dict.fromkeys(changed_by(op)) if known else ():
            for other in list(known):
                if self.aliasing.may_alias(memref, other.memref) and not (access and access.surely_differs_from(other)):
                    del known[other]


class _EraseUnread(Rule):
    """Erases the stores and reductions to, and the release of, an allocation that has no other use."""

    name = "unread-buffer"

    def __init__(self, module: Module, aliasing: Aliasing) -> None:
        self.unread = set(aliasing.allocations)
        for op in module.walk():
            self.unread.difference_update(op.operands if not self.suits(op.decl) else _other_operands(op))

    def suits(self, decl: ir.OpDecl) -> bool:
        is_write = dict(decl.effects) in ({"memref": "write"}, {"memref": "free"}) and not decl.results
        return is_write or decl.name == "loop.reduce"

    def attempt(self, op: Op, rewriter: Rewriter) -> list[Value] | None:
        rewriter.start(op, self.name)
        return [] if _changed(op) in self.unread else None


def _changed(op: Op) -> Value:
    (name,) = op.decl.effects
    memref: Value = op[name]
    return memref


def _other_operands(op: Op) -> list[Value]:
    operands = list(op.operands)
    operands.remove(_changed(op))
    return operands
