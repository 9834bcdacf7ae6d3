"""How `canonicalize` simplifies `affine`: it moves arithmetic into maps, and decides what the maps then make plain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

from tensorlab.dialects._regions import empty_else
from tensorlab.dialects.affine.bindings import Binding, Inputs, bindings_of, with_bindings
from tensorlab.dialects.affine.dialect import affine
from tensorlab.dialects.affine.parallel import grouped
from tensorlab.ir import Error, Op, Value, single_number
from tensorlab.ir.affine import AffineExpr, Constant, Variable, total
from tensorlab.ir.affine_maps import AffineFunction
from tensorlab.rewrite import Rewriter, rule

Values = Sequence[Value]

_MAX_COMPOSED_SIZE = 200
"""Composing copies an expression to each of its uses, so without a limit a chain could double at every link."""


# Maps.


def _absorbed(binding: Binding, builder: Rewriter, symbols_are_valid: bool) -> Binding:
    """The binding with the constants and the `affine.apply` ops among its operands written into its map."""

    def meaning(value: Value, is_symbol: bool, inputs: Inputs) -> AffineExpr:
        if (number := single_number(builder.constant_of(value))) is not None:
            return Constant(number)
        source = builder.definition(value)
        if source and source.name == "affine.apply":
            (inner,) = bindings_of(source)
            (expr,) = inner.function.results
            # What a valid symbol is computed from are symbols too. Otherwise, a dimension must stay one.
            if expr.size <= _MAX_COMPOSED_SIZE:
                dims = [inputs.variable(operand, is_symbol and symbols_are_valid) for operand in inner.dims]
                return expr.substitute(dims, [inputs.variable(operand, True) for operand in inner.symbols])
        return inputs.variable(value, is_symbol)

    try:
        plain = all(source is None for source in map(builder.definition, binding.operands))  # Such as loops' variables.
        function, operands = (binding if plain else binding.rewritten(meaning)).tidied()
        return Binding(_collected(function), operands).tidied()
    except Error:  # A constant would overflow, or the expression would be too deep, or not affine.
        return binding


@lru_cache(maxsize=1024)
def _collected(function: AffineFunction) -> AffineFunction:
    """With like terms gathered, wherever that makes a result shorter."""

    def collect(expr: AffineExpr) -> AffineExpr:
        if (form := expr.linear()) is None:
            return expr
        gathered = total(variable * scale for variable, scale in form.terms.items()) + form.constant
        return gathered if gathered.size < expr.size else expr

    return replace(function, results=tuple(map(collect, function.results)))


@rule(" | ".join(f"affine.{name}" for name in ("apply", "min", "max", "load", "store", "for", "if", "parallel")))
def simplify_maps(op: Op, builder: Rewriter) -> Op | None:
    old = bindings_of(op)
    new = [_absorbed(binding, builder, symbols_are_valid=op.name != "affine.apply") for binding in old]
    return None if new == old else with_bindings(op, new)


@rule("affine.for | affine.parallel")
def variables_are_dimensions(op: Op) -> Op:
    """`affine.apply` may take `%i + 0` as a symbol, but not the `%i` that this simplifies to."""
    variables = frozenset(op.body.args[: 1 if op.name == "affine.for" else None])

    def meaning(value: Value, is_symbol: bool, inputs: Inputs) -> AffineExpr:
        return inputs.variable(value, is_symbol and value not in variables)

    def is_at_fault(inner: Op) -> bool:
        return inner.name == "affine.apply" and not variables.isdisjoint(bindings_of(inner)[0].symbols)

    def mended(inner: Op) -> list[Op]:
        if is_at_fault(inner):
            return [with_bindings(inner, [bindings_of(inner)[0].rewritten(meaning)])]
        return [inner.map_ops(mended)]

    return op.map_ops(mended) if any(map(is_at_fault, op.walk())) else op


def _contenders(binding: Binding, sign: int) -> Binding:
    """Only the results that can be the largest, or with a negative sign, the smallest."""
    if len(binding.function.results) == 1:
        return binding
    best: dict[object, tuple[int, AffineExpr]] = {}
    for expr in binding.function.results:
        form = expr.linear()
        family, offset = (frozenset(form.terms.items()), sign * form.constant) if form else (expr, 0)
        if family not in best or offset > best[family][0]:
            best[family] = offset, expr
    return Binding(replace(binding.function, results=tuple(expr for _, expr in best.values())), binding.operands)


@rule("affine.min | affine.max | affine.for")
def dominated_results(op: Op) -> Op | None:
    """Of two results that differ by a constant, the same one always wins."""
    old, signs = bindings_of(op), {"affine.min": [-1], "affine.max": [1], "affine.for": [1, -1]}[op.name]
    new = list(map(_contenders, old, signs))
    return None if new == old else with_bindings(op, new)


@rule("affine.apply | affine.min | affine.max")
def trivial_map(op: Op) -> Value | int | None:
    (binding,) = bindings_of(op)
    match binding.function.results:
        case [Constant(number)]:
            return number
        case [Variable() as variable]:
            return binding.operand(variable)
    return None


# Branches.


@rule("affine.if")
def decided_if(op: Op, builder: Rewriter) -> Values | None:
    pairs = zip(op["condition"].results, op["condition"].equalities, strict=True)
    known = [e.number == 0 if is_equality else e.number >= 0 for e, is_equality in pairs if isinstance(e, Constant)]
    if all(known) and len(known) < len(op["condition"].results):
        return None
    taken = op.regions[0 if all(known) else 1]
    return builder.inline(taken.entry) if taken.blocks else ()


# Loops.


def _is_empty(op: Op, starts: Sequence[AffineExpr], stops: Sequence[AffineExpr]) -> bool:
    lower, upper = bindings_of(op)
    pairs = product(map(lower.linear, starts), map(upper.linear, stops))
    return any(
        start and stop and start.terms == stop.terms and start.constant >= stop.constant for start, stop in pairs
    )


@rule("affine.for")
def loop_without_iterations(op: Op) -> Values | None:
    return op["inits"] if _is_empty(op, op["lowerBoundMap"].results, op["upperBoundMap"].results) else None


@rule("affine.for")
def loop_that_changes_nothing(op: Op) -> Values | None:
    only_yields = len(op.body.ops) == 1 and op.body.terminator.operands == op.body.args[1:]
    return op["inits"] if only_yields else None


@rule("affine.parallel")
def parallel_without_iterations(op: Op) -> Values | None:
    starts, stops = (grouped(op, side, op[f"{side}BoundsMap"].results) for side in ("lower", "upper"))
    is_empty = any(_is_empty(op, *bounds) for bounds in zip(starts, stops, strict=True))
    return () if is_empty and not op.results else None


affine.rules += [
    simplify_maps,
    variables_are_dimensions,
    dominated_results,
    trivial_map,
    decided_if,
    rule("affine.if")(empty_else),
    loop_without_iterations,
    loop_that_changes_nothing,
    parallel_without_iterations,
]
