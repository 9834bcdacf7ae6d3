"""The passes that repeat the body of a loop: `affine-loop-unroll` and `unroll-loops`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tensorlab.dialects.affine.bindings import Inputs, bindings_of, with_bindings
from tensorlab.dialects.loop.dialect import LABEL, UNROLL
from tensorlab.dialects.scf.loops import loop_reading
from tensorlab.ir import Cloner, Error, Module, Op, UnsupportedError, Value, index, single_number
from tensorlab.ir.affine import Dim, as_expr
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.numbers import known_array
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily

MAX_UNROLLED_OPS = 100_000

_AFFINE, _SCF = "affine.for", "scf.for"
_FULL = -1
Values = Sequence[Value]


def affine_loop_unroll(module: Module, log: Log, *, unroll_factor: int = 4, unroll_full_threshold: int = 0) -> Module:
    """Repeats the body of each innermost `affine.for` `unroll-factor` times, or for all its iterations if that is -1.

    With -1 and `unroll-full-threshold`, it instead expands every `affine.for` that has at most so many iterations.

    Unrolling by a factor adds a loop for the iterations that remain. It accepts bounds that are known only at run time,
    unless such a bound is a `min` or a `max`.
    """

    def factor(op: Op, space: range | None) -> int:
        if op.name != _AFFINE:
            return 1
        if unroll_full_threshold and unroll_factor == _FULL:
            return _FULL if space is not None and not space[unroll_full_threshold:] else 1
        return unroll_factor if op.body.args[0] in innermost else 1

    innermost = _innermost(module, [_AFFINE])
    return _unroll(module, log, factor, unroll_factor)


def unroll_loops(module: Module, log: Log, *, factor: int = _FULL, innermost: bool = False) -> Module:
    """Expands each `scf.for` and `affine.for` that is marked `loop.unroll`, and with `innermost`, those loops too.

    With a `factor`, it repeats the body so many times, and leaves a loop for the iterations that remain. The bounds may
    then be known only at run time, unless one is a `min` or a `max`. The step must be a constant.
    """

    def chosen(op: Op, space: range | None) -> int:
        if UNROLL in op.attrs and factor == _FULL and space is None:
            raise UnsupportedError("a loop marked loop.unroll needs constant bounds, or a factor.", op.location)
        return factor if UNROLL in op.attrs or op.body.args[0] in variables else 1

    variables = _innermost(module, [_AFFINE, _SCF]) if innermost else set()
    return _unroll(module, log, chosen, factor)


def _innermost(module: Module, names: Sequence[str]) -> set[Value]:
    """Loops go by their variables, which are new in the loops that unrolling makes."""
    loops = (op for op in module.walk() if op.name in names)
    return {op.body.args[0] for op in loops if not any(inner.name in names for inner in op.walk())}


def _unroll(module: Module, log: Log, factor_of: Callable[[Op, range | None], int], option: int) -> Module:
    if option < 1 and option != _FULL:
        raise Error(f"a loop is unrolled by a positive factor, or by -1 for all its iterations, and not by {option}.")

    def unroll(op: Op, builder: Rewriter) -> Values | None:
        if op.name not in (_AFFINE, _SCF):
            return None
        space = _iteration_space(op, builder)
        factor = factor_of(op, space)
        if factor == _FULL:
            return None if space is None else _expand(op, space, builder)
        if factor == 1 or (space is not None and not space[factor - 1 :]):
            return None
        if space is not None and not space[factor:]:
            return _expand(op, space, builder)
        _limit(op, range(factor))
        return (_affine_by if op.name == _AFFINE else _scf_by)(op, factor, space, builder)

    return rewrite_greedily(module, [OpRule("unroll", "loop", unroll)], log)


def _iteration_space(op: Op, builder: Rewriter) -> range | None:
    """The values of the loop's variable, if they are known."""
    if op.name == _SCF:
        known = [known_array(builder.constant_of(value)) for value in op.operands[:3]]
        bounds = [int(loop_reading(op)(number)) for number in known if number is not None]
        return range(*bounds) if len(bounds) == 3 and bounds[2] > 0 else None
    ends = []
    for function, operands in bindings_of(op):
        numbers = [single_number(builder.constant_of(value)) for value in operands]
        if None in numbers or not (op.decl.safe and op.decl.safe(op)):
            return None
        ends.append(function.evaluate(*numbers))
    return range(max(ends[0]), min(ends[1]), op["step"])


def _limit(op: Op, copies: range) -> None:
    if copies[MAX_UNROLLED_OPS // len(list(op.walk())) :]:
        raise UnsupportedError(f"unrolling this loop would make over {MAX_UNROLLED_OPS:,} ops.", op.location)


def _inits(op: Op) -> Values:
    return op.operands[len(op.operands) - len(op.results) :]


def _repeat(op: Op, counters: Iterable[Value], carries: Values, builder: Rewriter) -> Values:
    """Adds a copy of the body for each value of the variable. A promise about the loop goes with the loop."""
    ops = [inner for inner in op.body.ops[:-1] if not inner.decl.parents]
    for counter in counters:
        cloner = Cloner(zip(op.body.args, [counter, *carries], strict=True))
        builder.ops += cloner.ops(ops)
        carries = [cloner[value] for value in op.body.terminator.operands]
    return carries


def _constant(op: Op, number: int, builder: Rewriter) -> Value:
    return builder.constant(number, op.body.args[0].type)


def _expand(op: Op, space: range, builder: Rewriter) -> Values:
    _limit(op, space)
    return _repeat(op, (_constant(op, number, builder) for number in space), _inits(op), builder)


def _copy(op: Op, counters: Callable[[Value], Iterable[Value]], inits: Values, builder: Rewriter) -> Op:
    """A new loop with the same bounds, whose body is the old one once for each of `counters(variable)`."""
    args = [Value(arg.type, arg.name) for arg in op.body.args]
    region = builder.region(args, lambda i, *rest: _repeat(op, counters(i), rest, builder), op.body.terminator.name)
    operands = [*op.operands[: len(op.operands) - len(inits)], *inits]
    results = [Value(result.type) for result in op.results]
    return op.replace(operands=operands, results=results, attrs={UNROLL: None, LABEL: None}, regions=[region])


def _affine_by(op: Op, factor: int, space: range | None, builder: Rewriter) -> Values | None:
    lower, upper = bindings_of(op)
    step, stride, inputs = op["step"], op["step"] * factor, Inputs()
    if space is not None:
        split = rest = inputs.map([as_expr(space.start + len(space) // factor * stride)])
    elif len(lower.function.results) == len(upper.function.results) == 1 and index.holds(stride):
        start, stop = (
            bound.function.results[0].substitute(
                [inputs.variable(value) for value in bound.dims], [inputs.variable(x, True) for x in bound.symbols]
            )
            for bound in (lower, upper)
        )
        middle = start + (stop - start) // stride * stride
        split, rest = inputs.map([middle]), inputs.map([start, middle])  # An empty loop has `middle < start`.
    else:
        return None

    def counters(i: Value) -> Iterable[Value]:
        yield i
        for copy in range(1, factor):
            yield builder.create("affine.apply", [i], attrs={"map": AffineMap(1, 0, (Dim(0) + copy * step,))}).result

    main = with_bindings(_copy(op, counters, _inits(op), builder), [lower, split]).replace(attrs={"step": stride})
    carries = builder.add(main).results
    if space is not None and len(space) % factor == 0:
        return carries
    return builder.add(with_bindings(_copy(op, lambda i: [i], carries, builder), [rest, upper])).results


def _scf_by(op: Op, factor: int, space: range | None, builder: Rewriter) -> Values | None:
    (start, stop, step_value), constant = op.operands[:3], partial(_constant, op, builder=builder)
    step = single_number(builder.constant_of(step_value))
    if step is None or not 0 < step * factor < 1 << (op["step"].type.width - 1):
        return None
    stride = constant(step * factor)
    if space is not None and len(space) % factor == 0:
        split = stop
    elif space is not None:
        split = constant(space[len(space) // factor * factor])
    else:  # The distance between the bounds fits their type only without a sign.
        end = builder.build("arith.maxui" if op["unsignedCmp"] else "arith.maxsi", start, stop)
        split = builder.arith.subi(end, builder.arith.remui(builder.arith.subi(end, start), stride))

    def counters(i: Value) -> Iterable[Value]:
        yield i
        for copy in range(1, factor):
            yield builder.arith.addi(i, constant(copy * step))

    main = _copy(op, counters, _inits(op), builder)
    carries = builder.add(main.replace(operands=[start, split, stride, *_inits(op)])).results
    if split is stop:
        return carries
    tail = _copy(op, lambda i: [i], carries, builder)
    return builder.add(tail.replace(operands=[split, stop, step_value, *carries])).results
