"""How `canonicalize` simplifies `scf`: it decides known branches, and removes iterations and values that do nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tensorlab.dialects._regions import empty_else, unused_results, without_carries
from tensorlab.dialects.scf.dialect import YIELD, scf
from tensorlab.dialects.scf.loops import loop_reading
from tensorlab.ir import Op, Value, is_removable, single_number, substitute, use_counts
from tensorlab.ir.machine import Array
from tensorlab.rewrite import Rewriter, rule

Values = Sequence[Value]

# Branches.


@rule("scf.if(const(condition))")
def constant_if(condition: Array, op: Op, builder: Rewriter) -> Values:
    taken = op.regions[0 if condition else 1]
    return builder.inline(taken.entry) if taken.blocks else ()


@rule("scf.index_switch(const(key))")
def constant_switch(key: Array, op: Op, builder: Rewriter) -> Values:
    default, *regions = op.regions
    return builder.inline(dict(zip(op["cases"], regions, strict=True)).get(int(key), default).entry)


@rule("scf.if(arith.xori(condition, True))")
def negated_if(condition: Value, op: Op) -> Op | None:
    has_else = op.regions[1].blocks and (op.results or len(op.regions[1].entry.ops) > 1)
    return op.replace(operands=[condition], regions=op.regions[::-1]) if has_else else None


@rule("scf.if")
def if_to_select(op: Op, builder: Rewriter) -> Values | None:
    """A choice between two values from outside needs no branch."""
    if not op.results:
        return None
    inside = {result for inner in op.inner_ops for result in inner.results}
    pairs = enumerate(zip(*(block.terminator.operands for block in op.blocks), strict=True))
    selects = {at: builder.arith.select(op.operands[0], *pair) for at, pair in pairs if inside.isdisjoint(pair)}
    return without_carries(op, selects, builder)


@rule("scf.execute_region")
def inline_single_block(op: Op, builder: Rewriter) -> Values | None:
    is_plain = len(op.regions[0].blocks) == 1 and op.body.terminator.name == YIELD
    return builder.inline(op.body) if is_plain and not op["no_inline"] else None


# Loops.


@rule("scf.for(const(start), const(stop), _, *inits)")
def loop_without_iterations(start: Array, stop: Array, op: Op) -> Values | None:
    read = loop_reading(op)
    return op.operands[3:] if read(start) >= read(stop) else None


@rule("scf.for")
def loop_between_equal_bounds(op: Op) -> Values | None:
    return op.operands[3:] if op.operands[0] is op.operands[1] else None


@rule("scf.for(const(start), const(stop), const(step), *inits)")
def loop_with_one_iteration(start: Array, stop: Array, step: Array, op: Op, builder: Rewriter) -> Values | None:
    start, stop, step = (int(loop_reading(op)(number)) for number in (start, stop, step))
    if not start < stop <= start + step:
        return None
    # A promise about this loop must not pass to the one around it.
    *ops, end = op.body.ops
    body = op.body.with_ops([*(inner for inner in ops if not inner.decl.parents), end])
    return builder.inline(body, [op.operands[0], *op.operands[3:]])


@rule("scf.for")
def unchanged_carries(op: Op, builder: Rewriter) -> Values | None:
    rows = enumerate(zip(op.operands[3:], op.body.args[1:], op.body.terminator.operands, strict=True))
    unchanged = {at: init for at, (init, carry, yielded) in rows if yielded is carry or yielded is init}
    return without_carries(op, unchanged, builder)


@rule("scf.for")
def unused_carries(op: Op, builder: Rewriter) -> Values | None:
    """A carry is needed if its result is used, or if it feeds an effect or another carry that is needed."""
    if all(map(builder.uses, op.results)):
        return None
    (*ops, end), carries = op.body.ops, op.body.args[1:]
    inputs: dict[Value, Iterable[Value]] = {result: use_counts([inner]) for inner in ops for result in inner.results}
    inputs.update((carry, [yielded]) for carry, yielded in zip(carries, end.operands, strict=True))
    effects = {inner for inner in ops if not is_removable(inner)}
    pending = [
        *use_counts(effects),
        *(c for c, result in zip(carries, op.results, strict=True) if builder.uses(result)),
    ]
    needed: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in needed:
            needed.add(value)
            pending += inputs.get(value, ())
    # What computed these carries is then unused, and goes like any other dead code.
    return without_carries(
        op, {at: op.operands[3 + at] for at, carry in enumerate(carries) if carry not in needed}, builder
    )


@rule("scf.while")
def while_that_never_repeats(op: Op, builder: Rewriter) -> Values | None:
    never = single_number(builder.constant_of(op.body.terminator.operands[0])) is False
    return builder.inline(op.body, op.operands)[1:] if never else None


@rule("scf.parallel")
def parallel_with_few_iterations(op: Op, builder: Rewriter) -> Values | None:
    starts, stops, steps, inits = op.decl.operand_groups(op)
    counts = [_trip_count(builder, *bounds) for bounds in zip(starts, stops, steps, strict=True)]
    if 0 in counts:
        return inits
    if set(counts) != {1}:
        return None
    *ops, end = [substitute(inner, dict(zip(op.body.args, starts, strict=True))) for inner in op.body.ops]
    for inner in ops:
        builder.add(inner)
    rows = zip(end.regions, inits, end.operands, strict=True)
    return [builder.inline(combine.entry, [init, value])[0] for combine, init, value in rows]


def _trip_count(builder: Rewriter, *bounds: Value) -> int | None:
    start, stop, step = (single_number(builder.constant_of(value)) for value in bounds)
    if bounds[0] is bounds[1]:
        return 0
    return None if None in (start, stop, step) or step <= 0 else max(0, -((start - stop) // step))


scf.rules += [
    constant_if,
    constant_switch,
    negated_if,
    rule("scf.if")(empty_else),
    rule("scf.if | scf.index_switch")(unused_results),
    if_to_select,
    inline_single_block,
    loop_without_iterations,
    loop_between_equal_bounds,
    loop_with_one_iteration,
    unchanged_carries,
    unused_carries,
    while_that_never_repeats,
    parallel_with_few_iterations,
]
