"""How the loops and the switch of `affine` and `scf` become statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorlab.dialects.affine.bindings import bindings_of
from tensorlab.dialects.affine.parallel import grouped
from tensorlab.dialects.affine.reductions import reductions_of
from tensorlab.dialects.loop.dialect import PARALLEL
from tensorlab.dialects.scf.forall import ranges_of
from tensorlab.ir import UNIT, FloatType, IntegerType, MemRefType, Op, Region, Value, index, op_decl
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.uses import last_uses
from tensorlab.loops.arithmetic import apply, as_index, compare, constant, maximum, minimum
from tensorlab.loops.expressions import Buffer, Expr, Load, Var, Whole, as_expr
from tensorlab.loops.reading.reader import STATEMENTS, Reader, without_memrefs
from tensorlab.loops.reading.values import Values, refuse
from tensorlab.loops.statements import Effect, If, Loop, Store, While
from tensorlab.loops.views import uncast

Range = tuple[Expr, Expr, Expr]
"""A start, a stop and a step."""


def _index_switch(reader: Reader, op: Op) -> None:
    results = reader.enter(op)
    chosen, *cases = [reader.block(region.entry, results) for region in op.regions]
    for number, body in reversed(list(zip(op["cases"], cases, strict=True))):
        chosen = (If(compare("eq", reader.env[op["arg"]], number), body, chosen, location=op.location),)
    reader.statements += chosen
    reader.bind(op.results, results)


def _enter_loop(reader: Reader, op: Op, carries: Sequence[Buffer], inits: Sequence[Value]) -> None:
    """A loop's bounds and what its body takes from outside must hold for every iteration."""
    inside = [value for region in op.regions for value in last_uses(region.entry) if value in reader.env]
    reader.protect([*carries, *reader.written_by(op)], [*op.operands[: len(op.operands) - len(inits)], *inside])
    reader.assign(carries, inits)


def _affine_range(values: Values, op: Op) -> Range:
    lower, upper = map(values.results, bindings_of(op))
    return maximum(*lower), minimum(*upper), as_expr(op["step"])


def _scf_range(values: Values, op: Op) -> Range:
    if op["unsignedCmp"]:
        raise refuse(op, "compares its bounds as unsigned")
    start, stop, step = map(as_index, values.of(op.operands[:3]))
    return start, stop, step


def _require_progress(op: Op, step: Expr) -> None:
    """The op may have such a step, and is then undefined when it runs. A statement may not."""
    if step.number is not None and step.number <= 0:
        raise refuse(op, f"needs a positive step, not {step.number}")


def _for(reader: Reader, op: Op, range_of: Callable[[Values, Op], Range]) -> None:
    (counter, *carried), inits = op.body.args, op.operands[len(op.operands) - len(op.results) :]
    rows = zip(carried, inits, op.body.terminator.operands, op.results, strict=True)
    memrefs = [row for row in rows if isinstance(row[0].type, MemRefType)]
    for arg, init, _, result in memrefs:  # As bufferization leaves them, they go round unchanged.
        reader.env[arg] = reader.env[result] = reader.env[init]
    carried, starts, results = map(without_memrefs, (carried, inits, op.results))
    carries = reader.result_variables(results, carried)
    _enter_loop(reader, op, carries, starts)
    start, stop, step = range_of(reader.values, op)
    _require_progress(op, step)
    var = Var(counter if counter.type is index else Value(index, counter.name))
    reader.env[counter] = var if counter.type is index else apply("arith.index_cast", var, type=counter.type)
    reader.bind(carried, carries)
    for old, new, carry in zip(carried, without_memrefs(op.body.terminator.operands), carries, strict=True):
        if _is_only_updated(reader, old, new):
            reader.updates[new] = carry
    body = reader.block(op.body, carries)
    if any(uncast(reader.env[yielded]) is not uncast(reader.env[init]) for _, init, yielded, _ in memrefs):
        raise refuse(op, "gives a memref that depends on data")
    promises = [each for each in body if isinstance(each, Effect) and each.op.name == "loop.no_deps"]
    no_deps = tuple(whole.buffer for each in promises if isinstance(whole := uncast(each.args[0]), Whole))
    marks = {name: attr for name, attr in op.attrs.entries if name not in op.decl.attrs and name != SEGMENTS}
    body = tuple(each for each in body if each not in promises)
    reader.statements.append(Loop(var.value, start, stop, body, step, marks, no_deps, location=op.location))
    reader.bind(results, carries)


def _is_only_updated(reader: Reader, old: Value, new: Value) -> bool:
    """Whether one op makes the next value of a carried number from the last, and nothing else uses either.

    A `max` of floats is a select, so the comparison that only it uses counts as part of it.
    """
    if not isinstance(old.type, FloatType | IntegerType):
        return False
    users = reader.uses.users
    ops = {op for each in users(old) for op in (users(each.result) if each.name == "arith.cmpf" else [each])}
    return len(ops) == 1 == len(users(new)) and all(not op.regions and op.results == (new,) for op in ops)


def _while(reader: Reader, op: Op) -> None:
    before, after = (region.entry for region in op.regions)
    condition, *passed = before.terminator.operands
    carries = [reader.variable(value) for value in before.args]
    results = carries if tuple(passed) == before.args else [reader.variable(value) for value in after.args]
    _enter_loop(reader, op, carries, op.operands)
    reader.bind(before.args, carries)
    tested: list[Expr] = []

    def test() -> None:
        reader.assign(results, passed)
        tested.append(reader.env[condition])

    first = reader.block(before, end=test)
    reader.bind(after.args, results)
    reader.statements.append(While(first, tested[0], reader.block(after, carries), location=op.location))
    reader.bind(op.results, results)


def _scf_parallel(reader: Reader, op: Op) -> None:
    totals = [reader.variable(result) for result in op.results]
    _enter_loop(reader, op, totals, op["initVals"])
    ranges = zip(*(reader.values.of(op[name]) for name in ("lowerBound", "upperBound", "step")), strict=True)
    _band(reader, op, [*ranges], totals, op.body.terminator.regions)


def _forall(reader: Reader, op: Op) -> None:
    if op.results or op.body.terminator.body.ops:
        raise refuse(op, "shares tensors among its iterations")
    _enter_loop(reader, op, (), ())
    ranges = [[reader.env[x] if isinstance(x, Value) else as_expr(x) for x in each] for each in ranges_of(op)]
    _band(reader, op, [(start, stop, step) for start, stop, step in ranges], [], ())


def _affine_parallel(reader: Reader, op: Op) -> None:
    if any(isinstance(result.type, IntegerType) and result.type.sign for result in op.results):
        raise refuse(op, "reduces integers with a sign, for which arith has no ops")
    totals = [reader.variable(result) for result in op.results]
    _enter_loop(reader, op, (), ())
    lower, upper = map(reader.values.results, bindings_of(op))
    groups = zip(grouped(op, "lower", lower), grouped(op, "upper", upper), op["steps"], strict=True)
    ranges = [(maximum(*starts), minimum(*stops), as_expr(step)) for starts, stops, step in groups]
    for total, (each, type) in zip(totals, reductions_of(op), strict=True):
        reader.statements.append(Store(total, (), constant(each.identity(type), type), location=op.location))
    combiners = [each.region(type, "affine.yield", op.location) for each, type in reductions_of(op)]
    _band(reader, op, ranges, totals, combiners)


def _band(reader: Reader, op: Op, ranges: Sequence[Range], totals: list[Buffer], combiners: Sequence[Region]) -> None:
    """A loop for each range. They are marked as parallel if each region combines by a known kind of reduction."""

    def combine() -> None:
        for total, value, region in zip(totals, op.body.terminator.operands, combiners, strict=True):
            reader.env.update(zip(region.entry.args, (Load(total), reader.env[value]), strict=True))
            reader.statements += reader.block(region.entry, [total])

    reader.env.update({counter: Var(counter) for counter in op.body.args})
    body = reader.block(op.body, end=combine)
    updates = [each for each in body if isinstance(each, Store) and each.buffer in totals]
    marks = {PARALLEL: UNIT} if sum(bool(each.reduction) for each in updates) == len(totals) else {}
    for counter, (start, stop, step) in reversed(list(zip(op.body.args, ranges, strict=True))):
        _require_progress(op, step)
        body = (Loop(counter, start, stop, body, step, marks, location=op.location),)
    reader.statements += body
    reader.bind(op.results, totals)


def _routine(reader: Reader, op: Op) -> None:
    """Passes and schedules leave its loops as they are."""
    if reader.is_for_run:
        reader.scope(op)
    else:
        reader.effect(op)


STATEMENTS[op_decl("loop.routine")] = _routine
STATEMENTS[op_decl("affine.for")] = lambda reader, op: _for(reader, op, _affine_range)
STATEMENTS[op_decl("scf.for")] = lambda reader, op: _for(reader, op, _scf_range)
STATEMENTS[op_decl("scf.while")] = _while
STATEMENTS[op_decl("affine.parallel")] = _affine_parallel
STATEMENTS[op_decl("scf.parallel")] = _scf_parallel
STATEMENTS[op_decl("scf.forall")] = _forall
STATEMENTS[op_decl("scf.index_switch")] = _index_switch
