"""The `convert-scf-to-cf` pass: loops and conditionals become blocks and branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from tensorlab import ir
from tensorlab.dialects._integers import integers
from tensorlab.dialects.scf.dialect import YIELD
from tensorlab.dialects.scf.forall import as_loops
from tensorlab.dialects.scf.loops import loop_reading
from tensorlab.ir import Block, Builder, Label, Module, Op, Region, Value
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.locations import RewrittenLocation
from tensorlab.ir.numbers import known_array
from tensorlab.ir.region_flow import region_flow
from tensorlab.rewrite import Log

_NAME = "convert-scf-to-cf"


def convert_scf_to_cf(module: Module, log: Log) -> Module:
    """Turns `scf` loops and conditionals into blocks and `cf` branches.

    `scf.parallel` becomes sequential loops, and `scf.index_switch` a chain of comparisons. Where a region may have only
    one block, as in `affine.for` or `tensor.generate`, the new blocks go inside an `scf.execute_region`. Run
    `lower-affine` first to avoid that in affine loops.

    The result runs on `reference`, and on `jax` only if no branch depends on data.
    """
    return module.with_op(_Conversion(module, log).inside(module.op))


def _allows_blocks(owner: Op, position: int) -> bool:
    slots = owner.decl.regions
    has_one_block = slots[min(position, len(slots) - 1)].terminator or "no_terminator" in owner.decl.traits
    has_exits = region_flow(owner).catches or region_flow(owner).passes
    return len(owner.regions[position].blocks) > 1 or not (has_one_block or has_exits)


class _Conversion:
    """Outer ops go first, so the program is valid after each single rewrite."""

    def __init__(self, module: Module, log: Log) -> None:
        self.log, self.uses = log, ir.Uses(module)

    def inside(self, op: Op) -> Op:
        regions = []
        for position, region in enumerate(op.regions):
            if _allows_blocks(op, position):
                regions.append(region.with_blocks(new for block in region.blocks for new in self.split(block)))
            else:
                regions.append(
                    region.with_blocks(each.with_ops(map(self.enclosed, each.ops)) for each in region.blocks)
                )
        return op.with_regions(tuple(regions))

    def converts(self, op: Op) -> bool:
        return op.name in _LOWERINGS and not self.log.is_full

    def enclosed(self, op: Op) -> Op:
        if not self.converts(op) or op.name == "scf.execute_region":
            return self.inside(op)
        inner = op.replace(results=[Value(result.type) for result in op.results])
        builder = Builder(RewrittenLocation.after(op.location, _NAME, op.name))
        region = builder.region([], lambda: builder.add(inner).results, YIELD)
        outer = builder.create("scf.execute_region", regions=[region]).replace(results=op.results)
        self.log.record(_NAME, [op], [outer])
        return self.inside(outer)

    def split(self, block: Block) -> Iterator[Block]:
        """The ops after a converted one go into a new block, which takes that op's results as its arguments."""
        head, ops = block, list[Op]()
        for op in block.ops:
            if not self.converts(op):
                ops.append(self.inside(op))
                continue
            lowering = _Lowering(op, self.uses)
            blocks = _LOWERINGS[op.name](lowering, op)
            self.log.record(_NAME, [op], [*lowering.ops, *(new for each in blocks for new in each.ops)])
            yield head.with_ops([*ops, *lowering.ops])
            for each in blocks:
                yield from self.split(each)
            head, ops = Block((), op.results, lowering.done), []
        yield head.with_ops(ops)


class _Lowering(Builder):
    """Builds one op's blocks. Its own `ops` end the block that the op stood in, and every path leads to `done`."""

    def __init__(self, op: Op, uses: ir.Uses) -> None:
        super().__init__(RewrittenLocation.after(op.location, _NAME, op.name))
        self.done, self.uses = Label("done"), uses

    def block(self, label: Label, args: Sequence[Value], ops: Sequence[Op], end: Callable[[], object]) -> Block:
        """A block of these ops, followed by those that `end` builds."""
        return Block((*ops, *self.region([], end).entry.ops), tuple(args), label)

    def jump(self, target: Label, values: Sequence[Value] = ()) -> None:
        self.create("cf.br", values, successors=[target])

    def leading_to(self, target: Label, block: Block, label: Label) -> Block:
        """The block, with a branch in place of its yield."""
        return self.block(label, block.args, block.ops[:-1], lambda: self.jump(target, block.terminator.operands))


def _if(b: _Lowering, op: Op) -> list[Block]:
    named = zip(op.regions, ("then", "else"), strict=True)
    arms = [b.leading_to(b.done, region.entry, Label(name)) for region, name in named if region.blocks]
    b.cf.cond_br(op["condition"], trueDest=arms[0].label, falseDest=arms[1].label if arms[1:] else b.done)
    return arms


def _index_switch(b: _Lowering, op: Op) -> list[Block]:
    names, cases = ["default", *["case"] * len(op["cases"])], op["cases"]
    arms = [b.leading_to(b.done, region.entry, Label(name)) for region, name in zip(op.regions, names, strict=True)]
    values = ir.number_attr(cases, ir.VectorType((len(cases),), ir.i64)) if cases else None
    attrs = {"case_values": values, "case_operand_segments": [0] * len(cases), SEGMENTS: [1, 0, 0]}
    flag = b.arith.index_cast(op["arg"], results=ir.i64)
    b.create("cf.switch", [flag], attrs=attrs, successors=[arm.label for arm in arms if arm.label])
    return arms


def _execute_region(b: _Lowering, op: Op) -> list[Block]:
    def converted(block: Block, label: Label) -> Block:
        if block.terminator.name == YIELD:
            return b.leading_to(b.done, block, label)
        return Block(block.ops, block.args, label)

    blocks = op.regions[0].blocks
    labels = [block.label or Label("region") for block in blocks]
    b.jump(labels[0])
    return [*map(converted, blocks, labels)]


def _while(b: _Lowering, op: Op) -> list[Block]:
    before, after = (region.entry for region in op.regions)
    test, body = Label("while"), Label("do")
    condition, *passed = before.terminator.operands

    def decide() -> None:
        b.cf.cond_br(condition, passed, passed, trueDest=body, falseDest=b.done)

    b.jump(test, op.operands)
    return [b.block(test, before.args, before.ops[:-1], decide), b.leading_to(test, after, body)]


def _for(b: _Lowering, op: Op) -> list[Block]:
    (start, stop, step, *inits), (i, *carries) = op.operands, op.body.args
    test, body = Label("for"), Label("body")

    def decide() -> None:
        is_below = b.arith.cmpi(i, stop, predicate="ult" if op["unsignedCmp"] else "slt")
        b.cf.cond_br(is_below, [], carries, trueDest=body, falseDest=b.done)

    def advance() -> None:
        following = b.arith.addi(i, step)
        if _may_wrap(op, b.uses):
            has_room = b.arith.cmpi(step, b.arith.subi(stop, i), predicate="ult")
            following = b.arith.select(has_room, following, stop)
        b.jump(test, [following, *op.body.terminator.operands])

    b.jump(test, [start, *inits])
    return [b.block(test, op.body.args, (), decide), b.block(body, (), op.body.ops[:-1], advance)]


def _may_wrap(loop: Op, uses: ir.Uses) -> bool:
    """Whether the last step could carry the variable round to below the bound, so that the loop would go on."""
    known = [known_array(uses.constant(value)) for value in loop.operands[1:3]]
    stop, step = (None if number is None else int(loop_reading(loop)(number)) for number in known)
    if stop is None or step is None:
        return step != 1
    return stop + step > 1 << (integers(loop.operands[0].type).width - (not loop["unsignedCmp"]))


def _parallel(b: _Lowering, op: Op) -> list[Block]:
    """As a nest of `scf.for` that carries the reductions, which is one of the orders that the op allows."""
    *ranges, inits = op.decl.operand_groups(op)
    *ops, reduce = op.body.ops

    def combined(combine: Region, total: Value, value: Value) -> Value:
        values = dict(zip(combine.entry.args, (total, value), strict=True))
        *inner, end = [ir.substitute(each, values) for each in combine.entry.ops]
        b.ops += inner
        return end.operands[0]

    def nest(depth: int, totals: Sequence[Value]) -> Sequence[Value]:
        if depth == len(op.body.args):
            b.ops += ops
            return [*map(combined, reduce.regions, totals, reduce.operands)]
        args = [op.body.args[depth], *(Value(total.type) for total in totals)]
        region = b.region(args, lambda _, *carries: nest(depth + 1, carries), YIELD)
        return b.create("scf.for", [*(group[depth] for group in ranges), *totals], regions=[region]).results

    nest(0, inits)
    return _for(b, b.ops.pop())


def _forall(b: _Lowering, op: Op) -> list[Block]:
    """Its loops stand in a block of their own, where they are converted next."""
    b.jump(label := Label("forall"))
    return [b.block(label, (), (), lambda: b.jump(b.done, as_loops(op, b)))]


_LOWERINGS: dict[str, Callable[[_Lowering, Op], list[Block]]] = {
    "scf.if": _if,
    "scf.index_switch": _index_switch,
    "scf.execute_region": _execute_region,
    "scf.while": _while,
    "scf.for": _for,
    "scf.parallel": _parallel,
    "scf.forall": _forall,
}
