"""What the passes share that work on functions as statements."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations

from tensorlab.analysis.aliasing import Aliasing
from tensorlab.ir import MemRefType, Module, Op, UnsupportedError, structural_equal
from tensorlab.ir.effects import is_call
from tensorlab.ir.uses import symbols_used
from tensorlab.loops import Nest, read, write
from tensorlab.loops.cleanup.steps import Cleanup, Steps, cleaned
from tensorlab.rewrite import Log


def clean_nests(module: Module, log: Log, *cleanups: Cleanup) -> Module:
    """Cleans each function up, with one rewrite for each step."""

    def rewrite(op: Op, nest: Nest) -> Op:
        result = cleaned(nest, *cleanups, steps=(steps := Steps()))

        @cache
        def after(count: int) -> Op:
            if count == 0:
                return op
            return write(result if count == len(steps.rules) else cleaned(nest, *cleanups, steps=Steps(count)))

        if structural_equal(after(len(steps.rules)), op):  # As when only variables changed, which SSA does not have.
            return op
        done = 0
        while done < len(steps.rules) and not log.is_full:
            # Lazily, since only a log that keeps its rewrites needs the stages in between.
            log.record(steps.rules[done], map(after, [done]), map(after, [done + 1]))
            done += 1
        return after(done)

    return _each_nest(module, log, rewrite)


def rewrite_nests(module: Module, log: Log, rule: str, change: Callable[[Nest], Nest | None]) -> Module:
    """Changes each function in one rewrite. It stays as it is if `change` gives `None`."""

    def rewrite(op: Op, nest: Nest) -> Op:
        if (changed := change(nest)) is None or structural_equal(new := write(changed), op):
            return op
        log.record(rule, [op], [new])
        return new

    return _each_nest(module, log, rewrite)


def skip_function(log: Log, function: Op, error: UnsupportedError) -> None:
    """Logs that the function is left as it is, at the op that the error is about."""
    log.skip(next((op for op in function.walk() if op.location == error.location), function), error.message)


def _each_nest(module: Module, log: Log, rewrite: Callable[[Op, Nest], Op]) -> Module:
    """Leaves the functions that are no nests, and reports them."""
    aliased = {symbol.name: call for call in _aliasing_calls(module) for symbol in symbols_used(call)}

    def visit(op: Op) -> Op:
        if log.is_full or not is_func_definition(op):
            return op
        if call := aliased.get(str(op.symbol)):
            log.skip(call, f"this call may give @{op.symbol} the same memory under two names, so that stays as it is.")
            return op
        try:
            nest = read(op)
        except UnsupportedError as error:
            skip_function(log, op, error)
            return op
        return rewrite(op, nest)

    return module.with_ops([visit(op) for op in module.ops])


def is_func_definition(op: Op) -> bool:
    """Whether it is a `func.func` with a body. The functions of other dialects hold no loop nests."""
    return op.name == "func.func" and bool(op.regions[0].blocks)


def _aliasing_calls(module: Module) -> Iterator[Op]:
    """Those that may pass the same memory under two names. A nest takes its buffers to be distinct."""
    if not (calls := [op for op in module.walk() if is_call(op)]):
        return
    aliasing, has_globals = Aliasing(module), any(op.name == "memref.global" for op in module.ops)
    for call in calls:
        memrefs = [value for value in call.operands if isinstance(value.type, MemRefType)]
        may_be_global = has_globals and not aliasing.allocations.issuperset(memrefs)
        if (
            may_be_global
            or (aliasing.reinterprets and memrefs)
            or any(aliasing.may_alias(a, b) for a, b in combinations(memrefs, 2))
        ):
            yield call
