"""The `lower-affine` pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

from tensorlab.dialects.affine.bindings import Binding, bindings_of
from tensorlab.dialects.affine.linearization import as_map
from tensorlab.dialects.affine.parallel import grouped
from tensorlab.dialects.affine.reductions import reductions_of
from tensorlab.ir import IntegerType, Module, Op, Region, UnsupportedError, Value, i1, index, op_decl, types_of
from tensorlab.ir.affine import Constant, Operator, Variable
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_ARITH = {"+": "arith.addi", "*": "arith.muli", "floordiv": "arith.floordivsi", "ceildiv": "arith.ceildivsi"}


def lower_affine(module: Module, log: Log) -> Module:
    """Turns affine loops and branches into `scf`, their accesses into `memref` or `vector`, and maps into `arith`.

    It refuses a reduction over `si` or `ui` integers, for which `arith` has no ops.
    """
    rules = [lower_arithmetic, lower_linearization, lower_access, lower_for, lower_if, lower_parallel]
    return rewrite_greedily(module, rules, log, erase="nothing")


def _expand(builder: Rewriter, binding: Binding) -> list[Value]:
    """Adds the arithmetic that computes each result of a map."""

    def leaf(expr: Constant | Variable) -> Value:
        return builder.constant(expr.number, index) if isinstance(expr, Constant) else binding.operand(expr)

    def combine(operator: Operator, left: Value, right: Value) -> Value:
        if operator != "mod":
            return builder.create(_ARITH[operator], [left, right]).result
        remainder = builder.arith.remsi(left, right)  # It has the sign of `left`, but `mod` is never negative.
        is_negative = builder.arith.cmpi(remainder, builder.constant(0, index), predicate="slt")
        return builder.create("arith.select", [is_negative, builder.arith.addi(remainder, right), remainder]).result

    return [expr.fold(leaf, combine) for expr in binding.function.results]


def _reduced(builder: Rewriter, name: str, values: Iterable[Value]) -> Value:
    return reduce(lambda left, right: builder.create(name, (left, right)).result, values)


def _ending_in(name: str, region: Region, inner: Sequence[Region] = ()) -> Region:
    """The region with another op in place of its `affine.yield`."""
    return region.with_blocks(block.ending_in(op_decl(name), tuple(inner)) for block in region.blocks)


@rule("affine.apply | affine.min | affine.max")
def lower_arithmetic(op: Op, builder: Rewriter) -> Value:
    name = "arith.minsi" if op.name == "affine.min" else "arith.maxsi"
    return _reduced(builder, name, _expand(builder, *bindings_of(op)))


@rule("affine.linearize_index | affine.delinearize_index")
def lower_linearization(op: Op, builder: Rewriter) -> list[Value]:
    return _expand(builder, as_map(op))


@rule("affine.load | affine.store | affine.vector_load | affine.vector_store")
def lower_access(op: Op, builder: Rewriter) -> Op:
    (subscripts,) = bindings_of(op)
    others = op.operands[: len(op.operands) - len(subscripts.operands)]
    name = op.name.replace("affine.vector_", "vector.").replace("affine.", "memref.")
    return builder.create(name, [*others, *_expand(builder, subscripts)], results=types_of(op.results))


@rule("affine.for")
def lower_for(op: Op, builder: Rewriter) -> Op:
    lower, upper = bindings_of(op)
    start = _reduced(builder, "arith.maxsi", _expand(builder, lower))
    stop = _reduced(builder, "arith.minsi", _expand(builder, upper))
    step, body = builder.constant(op["step"], index), _ending_in("scf.yield", op.regions[0])
    marks = {name: attr for name, attr in op.attrs.entries if name not in op.decl.attrs and name != SEGMENTS}
    return builder.create(
        "scf.for", [start, stop, step, *op["inits"]], attrs=marks, results=types_of(op.results), regions=[body]
    )


@rule("affine.if")
def lower_if(op: Op, builder: Rewriter) -> Op:
    zero = builder.constant(0, index)
    pairs = zip(_expand(builder, *bindings_of(op)), op["condition"].equalities, strict=True)
    tests = [builder.arith.cmpi(value, zero, predicate="eq" if is_equality else "sge") for value, is_equality in pairs]
    holds = _reduced(builder, "arith.andi", tests or [builder.constant(True, i1)])
    return builder.create("scf.if", [holds], regions=[_ending_in("scf.yield", region) for region in op.regions])


@rule("affine.parallel")
def lower_parallel(op: Op, builder: Rewriter) -> Sequence[Value]:
    lower, upper = bindings_of(op)
    starts = [_reduced(builder, "arith.maxsi", group) for group in grouped(op, "lower", _expand(builder, lower))]
    stops = [_reduced(builder, "arith.minsi", group) for group in grouped(op, "upper", _expand(builder, upper))]
    steps, inits, combiners = [builder.constant(step, index) for step in op["steps"]], [], []
    for reduction, type in reductions_of(op):
        if isinstance(type, IntegerType) and type.sign:
            raise UnsupportedError(f"a reduction of {type} cannot be lowered, since arith's integers are signless.")
        inits.append(builder.constant(reduction.identity(type), type))
        combiners.append(reduction.region(type, "scf.reduce.return", builder.location))
    if not steps:  # A grid without axes has one point, but `scf.parallel` needs an axis.
        rows = zip(combiners, inits, builder.inline(op.body), strict=True)
        return [builder.inline(combine.entry, [init, value])[0] for combine, init, value in rows]
    body = _ending_in("scf.reduce", op.regions[0], combiners)
    return tuple(builder.scf.parallel(starts, stops, steps, inits, region=body))
