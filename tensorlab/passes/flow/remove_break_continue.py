"""The `remove-break-continue` pass: the exits of `flow` become flags and branches of `scf`.

The ops after an exit move into the branch that does not take it. A loop carries a flag that says
when it is done, and a `return` inside a loop becomes a `break` followed by a `return` outside it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tensorlab import ir
from tensorlab.dialects.flow.dialect import YIELD
from tensorlab.dialects.flow.exits import BREAK, FOR, IF, LOOP, RETURN, SCOPE, as_scf_if
from tensorlab.ir import Builder, FloatType, Module, Op, Region, Type, Value, i1, index, types_of
from tensorlab.ir.constraints import SIGNLESS
from tensorlab.ir.region_flow import exits_in
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

MAX_IDLE_ITERATIONS = 1 << 20
"""A `for` goes on counting once it is done, so one with more iterations than this becomes a `while`."""

Values = Sequence[Value]
Ending = Callable[[str, Values], Values]
"""Given a terminator's name and operands, builds what follows it, and gives the values that come out."""


def remove_break_continue(module: Module, log: Log) -> Module:
    """Turns the loops, branches and exits of `flow` into `scf`, so that no `break`, `continue` or early return is left.

    The code that follows an exit moves into the other branch. A `for` with a `break` stays a `for`, whose iterations do
    nothing once a flag `done` is set, so that it can still be differentiated. It becomes a `while` only if it has over
    2²⁰ iterations, or has unknown bounds and no floats.
    """
    return rewrite_greedily(module, [plain_if, scope_without_returns, loop_without_exits], log, erase="nothing")


def has_exits(module: Module) -> bool:
    """Whether the pass has anything to do."""
    return any(op.name in (FOR, IF, LOOP, SCOPE) for op in module.walk())


# Blocks.


def _placeholders(b: Builder, types: Sequence[Type]) -> list[Value]:
    """Values that nothing reads. Zeros, since a gradient may save them to memory, where poison must not go."""

    def placeholder(type: Type) -> Value:
        is_number = type is index or isinstance(type, FloatType) or SIGNLESS.accepts(type)
        return b.constant(0, type) if is_number else b.create("ub.poison", results=type).result

    return [placeholder(type) for type in types]


def _branch(b: Builder, condition: Value, *arms: Callable[[], Values]) -> Values:
    return b.create("scf.if", [condition], regions=[b.region([], arm, "scf.yield") for arm in arms]).results


def _falls_through(region: Region) -> bool:
    """Whether some path reaches the region's end."""
    *ops, end = region.entry.ops if region.blocks else [None]
    branches = (op for op in ops if op and op.name == IF)
    return (not end or end.name == YIELD) and all(any(map(_falls_through, op.regions)) for op in branches)


def _flatten(b: Builder, ops: Sequence[Op], ending: Ending, types: Sequence[Type]) -> Values:
    """Adds a block's ops so that every path reaches its end, with the values of these types that `ending` gives."""
    for at, op in enumerate(ops[:-1]):
        if op.name == IF:
            return _flatten_if(b, op, ops[at + 1 :], ending, types)
        b.add(op)
    return ending(ops[-1].name, ops[-1].operands) if ops else ending(YIELD, ())


def _flatten_if(b: Builder, op: Op, rest: Sequence[Op], ending: Ending, types: Sequence[Type]) -> Values:
    def go_on(name: str, values: Values) -> Values:
        if name != YIELD:
            return ending(name, values)
        results = dict(zip(op.results, values, strict=True))
        return _flatten(b, [ir.substitute(each, results) for each in rest] if results else rest, ending, types)

    def branch(end: Ending, types: Sequence[Type]) -> Values:
        blocks = [region.entry.ops if region.blocks else () for region in op.regions]
        return _branch(b, op["condition"], *(partial(_flatten, b, ops, end, types) for ops in blocks))

    if not all(map(_falls_through, op.regions)):
        return branch(go_on, types)

    # Both arms may reach the rest, which must not be copied. So they say whether they have left, and with what.
    def report(name: str, values: Values) -> Values:
        if name == YIELD:
            return [b.constant(False, i1), *_placeholders(b, types), *values]
        return [b.constant(True, i1), *ending(name, values), *_placeholders(b, types_of(op.results))]

    has_left, *values = branch(report, [i1, *types, *types_of(op.results)])
    return _branch(b, has_left, lambda: values[: len(types)], lambda: go_on(YIELD, values[len(types) :]))


@rule(IF)
def plain_if(op: Op) -> Op | None:
    return None if any(exits_in(op)) else as_scf_if(op)


@rule(SCOPE)
def scope_without_returns(op: Op, builder: Rewriter) -> Values:
    return _flatten(builder, op.body.ops, lambda name, values: values, types_of(op.results))


# Loops.


@rule(f"{FOR} | {LOOP}")
def loop_without_exits(op: Op, builder: Rewriter) -> Values:
    return _Loop(builder, op).lower()


class _Loop:
    """The new loop carries the old one's values, then `done`, then `returned` and its values, as far as it needs."""

    def __init__(self, b: Rewriter, op: Op) -> None:
        self.b, self.op = b, op
        exits = {each.name: each for each in exits_in(op)}
        self.returns = [Value(i1, "returned"), *exits[RETURN].operands] if RETURN in exits else []
        self.stops = op.name == LOOP or BREAK in exits or RETURN in exits
        self.carries = op.body.args[1:] if op.name == FOR else op.body.args
        self.state = [*self.carries, *[Value(i1, "done")] * self.stops, *self.returns]

    def fresh_state(self) -> list[Value]:
        return [Value(value.type, value.name) for value in self.state]

    def lower(self) -> Values:
        b, count = self.b, len(self.carries)
        inits = [*self.op["inits"], *_placeholders(b, types_of(self.state[count:]))]
        results = self.endless(inits) if self.op.name == LOOP else self.counted(inits)
        if self.returns:  # The loop or the scope around this one removes this `return` in its turn.
            returned, *values = results[count + 1 :]
            b.create(IF, [returned], results=[], regions=[b.region([], lambda: values, RETURN), Region()])
        return results[:count]

    def iteration(self, counter: Values, state: Values) -> Values:
        b, carries = self.b, state[: len(self.carries)]

        def ending(name: str, values: Values) -> Values:
            done = [b.constant(name in (BREAK, RETURN), i1)] if self.stops else []
            if name == RETURN:
                return [*carries, *done, *done, *values]
            return [*values, *done, *_placeholders(b, types_of(self.returns))]

        arguments = dict(zip(self.op.body.args, [*counter, *carries], strict=True))
        return _flatten(b, [ir.substitute(op, arguments) for op in self.op.body.ops], ending, types_of(self.state))

    def add(self, name: str, operands: Values, regions: list[Region], results: Values) -> Values:
        return self.b.add(
            Op(ir.op_decl(name), (*operands,), (*results,), self.op.attrs, (*regions,), (), self.b.location)
        ).results

    def is_going(self, state: Values) -> Value:
        return self.b.create("arith.xori", [state[len(self.carries)], self.b.constant(True, i1)]).result

    def endless(self, inits: Values) -> Values:
        test = self.b.region(self.fresh_state(), lambda *state: [self.is_going(state), *state], "scf.condition")
        body = self.b.region(self.fresh_state(), lambda *state: self.iteration([], state), "scf.yield")
        return self.add("scf.while", inits, [test, body], self.fresh_state())

    def counted(self, inits: Values) -> Values:
        b, (start, stop, step) = self.b, self.op.operands[:3]
        known = [ir.single_number(b.constant_of(value)) for value in (start, stop, step)]
        variable, place = Value(index, self.op.body.args[0].name), None
        if known[2] is None or known[2] <= 0:  # `scf.for` only counts up, so it counts the iterations.
            place = partial(_position, b, start, step, variable.name)
            trip_count = b.arith.ceildivsi(b.arith.subi(stop, start), step)
            start, stop, step = b.constant(0, index), trip_count, b.constant(1, index)

        def iteration(i: Value, state: Values) -> Values:
            return self.iteration([place(i) if place else i], state)

        def guarded(i: Value, *state: Value) -> Values:
            if not self.stops:
                return iteration(i, state)
            return _branch(b, state[len(self.carries)], lambda: state, lambda: iteration(i, state))

        if not (self.stops and self.is_better_as_while(known)):
            body = b.region([variable, *self.fresh_state()], guarded, "scf.yield")
            return self.add("scf.for", [start, stop, step, *inits], [body], self.fresh_state())

        def goes_on(i: Value, *state: Value) -> Values:
            return [b.arith.andi(b.arith.cmpi(i, stop, predicate="slt"), self.is_going(state)), i, *state]

        def advance(i: Value, *state: Value) -> Values:
            return [b.arith.addi(i, step), *iteration(i, state)]

        test = b.region([Value(index, variable.name), *self.fresh_state()], goes_on, "scf.condition")
        body = b.region([variable, *self.fresh_state()], advance, "scf.yield")
        return self.add("scf.while", [start, *inits], [test, body], [Value(index), *self.fresh_state()])[1:]

    def is_better_as_while(self, bounds: Sequence[int | None]) -> bool:
        """Whether the loop is very long, or may be and has nothing to differentiate."""
        start, stop, step = bounds
        if start is not None and stop is not None and step:
            return (stop - start) // step > MAX_IDLE_ITERATIONS
        values = (value for op in self.op.walk() for value in op.operands + op.results)
        return not any(isinstance(value.type.scalar, FloatType) for value in values)


def _position(b: Builder, start: Value, step: Value, name: str | None, iteration: Value) -> Value:
    return b.create("arith.addi", [start, b.arith.muli(iteration, step)], value_name=name).result
