"""The `nn-fuse` and `nn-unfuse` passes.

Ops are met in order, and each joins the open groups that give its operands, as far as they suit it. A group closes
when an op outside it uses one of its values. So no op between a group's members depends on it, and all of them can
move down to the last.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from tensorlab import ir
from tensorlab.analysis.liveness import bytes_of
from tensorlab.ir import Block, Builder, Module, Op, Region, Value
from tensorlab.ir.locations import RewrittenLocation
from tensorlab.passes.editing import map_blocks
from tensorlab.rewrite import Log, OpRule, rewrite_greedily

_ROLES = {
    "elementwise": "cast where clamp dequantize prelu prelu_backward",
    "read": "full reshape permute expand flip slice gather select cat",
    "matmul": "matmul linear conv",
    "reduce": "sum mean prod max min max_abs argmax argmin",
}
_ROLE_OF = {f"nn.{name}": role for role, names in _ROLES.items() for name in names.split()}


def fuse(module: Module, log: Log, *, elementwise: bool = True, matmul: bool = True, reduce: bool = True) -> Module:
    """Gathers ops that could share a kernel into `nn.fused` regions, which store only the values that outlive them.

    There are three kinds of region, and an option such as `{matmul=false}` switches one off:

    - `elementwise`: element-wise ops, casts, masks, fills and `dequantize`, with the reshapes, permutations, slices,
      gathers and concatenations of what they read.
    - `matmul`: one `matmul`, `linear` or `conv`, and the element-wise ops after it.
    - `reduce`: reductions along one axis of one shape, and the element-wise ops before, between and after them.

    In a diagram, each region says how much memory traffic it saves.
    """
    kinds = [kind for kind, is_on in {"elementwise": elementwise, "matmul": matmul, "reduce": reduce}.items() if is_on]
    return map_blocks(module, lambda block: _fused(block, _groups(block, kinds), log))


def unfuse(module: Module, log: Log) -> Module:
    """Replaces each `nn.fused` region by its ops."""
    rule = OpRule("unfuse", "fused", lambda op, rewriter: rewriter.inline(op.body))
    return rewrite_greedily(module, [rule], log, erase="nothing")


@dataclass(eq=False)
class _Group:
    """`kind` is a role. `space` is what a matmul or a reduction runs over: its shapes, which the others must share."""

    kind: str
    ops: list[Op]
    space: tuple[ir.Shape | None, ...] = ()
    is_open: bool = True

    @property
    def is_anchored(self) -> bool:
        return self.kind in ("matmul", "reduce")

    def accepts(self, other: _Group) -> bool:
        """Whether this group can take in one that gives it an operand."""
        if self.kind == "read":
            return other.kind == "read"  # Only what is in memory can be read in another order.
        if not other.is_anchored:
            return self.kind != "matmul" or len(self.ops) > 1
        if self.is_anchored:
            return self.kind == other.kind == "reduce" and self.space == other.space
        return all(_shape(result) in other.space for op in self.ops[-1:] for result in op.results)


def _shape(value: Value) -> ir.Shape | None:
    return value.type.dims if isinstance(value.type, ir.ShapedType) else None


def _alone(op: Op, kinds: Collection[str]) -> _Group | None:
    """The group of just this op, if it can be in one."""
    is_elementwise = op.name.startswith("nn.") and "elementwise" in op.decl.traits
    match _ROLE_OF.get(op.name, "elementwise" if is_elementwise else None):
        case "elementwise" | "read" as role:
            return _Group(role, [op])
        case "matmul" if "matmul" in kinds:
            return _Group("matmul", [op], (_shape(op.result),))
        case "reduce" if "reduce" in kinds and op["dim"] is not None:
            return _Group("reduce", [op], (_shape(op.operands[0]), _shape(op.result)))
    return None


def _groups(block: Block, kinds: Collection[str]) -> list[_Group]:
    """Those that are worth a region, in the order of their last ops."""
    homes: dict[Value, _Group] = {}
    groups = []
    for op in block.ops:
        if "drop" in op.decl.traits:
            continue
        given: Counter[_Group] = Counter()
        for value in ir.free_values(op):
            if value in homes and homes[value].is_open:
                given[homes[value]] += bytes_of(value.type)
        group = _alone(op, kinds)
        for source, _ in given.most_common():  # Where two compete, the one that saves more traffic goes first.
            if group and group.accepts(source):
                group = _merged(source, group, homes)
            else:
                source.is_open = False
        if group:
            homes.update(dict.fromkeys(op.results, group))
            groups.append((op, group))
    return [group for op, group in groups if group.ops[-1:] == [op] and len(group.ops) > 1 and group.kind in kinds]


def _merged(first: _Group, second: _Group, homes: dict[Value, _Group]) -> _Group:
    """The smaller moves into the larger, which keeps a long chain linear. The op being placed stays last."""
    leader, latest = first if first.is_anchored else second, second.ops.pop()
    large, small = (first, second) if len(first.ops) >= len(second.ops) else (second, first)
    large.kind, large.space = leader.kind, leader.space
    large.ops += [*small.ops, latest]
    homes.update((result, large) for op in small.ops for result in op.results)
    small.ops = []
    return large


def _fused(block: Block, groups: list[_Group], log: Log) -> Block:
    positions = {op: position for position, op in enumerate(block.ops)}
    drops = {op.operands[0]: op for op in block.ops if "drop" in op.decl.traits}
    uses = ir.use_counts(op for op in block.ops if "drop" not in op.decl.traits)
    places = dict(positions)
    for group in groups:
        ops = sorted(group.ops, key=positions.__getitem__)
        inner, results = ir.use_counts(ops), [result for op in ops for result in op.results]
        # A value that another block uses cannot be seen from here, so in such a region every value is kept.
        outputs = [each for each in results if uses[each] > inner[each] or block.terminator.successors]
        if log.is_full or not outputs:
            continue
        fused = _region_op(group.kind, ops, outputs)
        removed = ops + [drops[each] for each in results if each in drops and each not in outputs]
        for op in removed:
            del places[op]
        places[fused] = positions[ops[-1]]
        for value in inner:
            if drops.get(value) in places:
                places[drops[value]] = max(places[drops[value]], places[fused])
        log.record(f"fuse-{group.kind}", removed, [fused])
    return block.with_ops(sorted(places, key=lambda op: (places[op], "drop" in op.decl.traits)))


def _region_op(kind: str, ops: list[Op], outputs: list[Value]) -> Op:
    """It takes over the outputs, so that their users stay as they are."""
    fresh = {value: Value(value.type) for value in outputs}
    body = [op.using(fresh).replace(results=[fresh.get(each, each) for each in op.results]) for op in ops]
    builder = Builder(RewrittenLocation.after(ops[-1].location, f"fuse-{kind}", ops[-1].name))
    region = Region((Block((*body, builder.create("nn.yield", fresh.values()))),))
    return builder.create("nn.fused", attrs={"kind": kind}, regions=[region]).replace(results=outputs)
