"""The `inline` pass."""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from tensorlab import ir
from tensorlab.dialects.func import known_callee
from tensorlab.ir import Location, Module, Op, Region, Type, Value
from tensorlab.ir.limits import MAX_ADDED_OPS
from tensorlab.ir.locations import CallSiteLocation
from tensorlab.ir.uses import is_private, symbols_used
from tensorlab.passes.symbol_dce import symbol_dce
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily

_MAX_CALL_SITES = 32


def inline(module: Module, log: Log) -> Module:
    """Replaces calls by the bodies of their functions, then removes the private symbols that are no longer used.

    Recursive functions, and calls and functions marked `no_inline`, stay as they are. So does a call
    inside a loop or a branch, if its function has affine ops, whose symbols would no longer be valid there.

    Unlike MLIR's, it does not canonicalize. A body with branches goes into an `scf.execute_region`.
    """
    if any(op.name == "func.call_indirect" for op in module.walk()):
        module = rewrite_greedily(module, [known_callee], log)
    tables = [op for op in ir.all_ops([module.op]) if ir.is_symbol_table(op)]
    inlinable = {function for table in tables for function in _inlinable(ir.symbols_in(table))}
    scoped = {each for each in inlinable if any("scoped" in op.decl.traits for op in each.walk())}
    # A private function that is only ever inlined will go, so the calls in its own body are not worth the work.
    kept = {symbol.name for op in module.walk() if not _is_plain_call(op) for symbol in symbols_used(op)}
    doomed = {op for each in inlinable if is_private(each) and each.symbol not in kept for op in each.walk()}

    def inline_call(call: Op, rewriter: Rewriter) -> Sequence[Value] | None:
        function = rewriter.symbol(call["callee"])
        is_wanted = function in inlinable and _is_plain_call(call) and call not in doomed
        is_top_level = "isolated" in rewriter.parent.decl.traits and len(function.regions[0].blocks) == 1
        return _body_for(call, function, rewriter) if is_wanted and (is_top_level or function not in scoped) else None

    rule = OpRule("inline", "call", inline_call)
    return symbol_dce(rewrite_greedily(module, [rule], log, erase="nothing"), log)


def _is_plain_call(op: Op) -> bool:
    return "call" in op.decl.traits and "no_inline" not in op.attrs


def _returns_plainly(function: Op) -> bool:
    """False without a body, or if an op of an unknown dialect may leave the function."""
    ends = [block.terminator for block in function.regions[0].blocks]
    return bool(ends) and all(end.successors or "returns" in end.decl.traits for end in ends)


def _inlinable(symbols: dict[str, Op]) -> list[Op]:
    """The functions that have bodies and are not recursive. Refuses if inlining them would be too much."""
    callees = {
        name: [op["callee"] for op in function.walk() if "call" in op.decl.traits]
        for name, function in symbols.items()
        if "function" in function.decl.traits and _returns_plainly(function) and "no_inline" not in function.attrs
    }
    order = _callees_first(callees)
    sizes: dict[str, int] = {}
    for name in order:
        brought = sum(sizes.get(callee, 0) for callee in callees[name])
        sizes[name] = len(list(symbols[name].walk())) + brought
        if brought > MAX_ADDED_OPS:
            raise ir.Error(f"inlining would add more than {MAX_ADDED_OPS:,} ops to @{name}.", symbols[name].location)
    return [symbols[name] for name in order]


def _callees_first(callees: dict[str, list[str]]) -> list[str]:
    """Leaves out the functions on cycles."""
    graph = dict(callees)
    while True:
        try:
            return [name for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            for name in error.args[1]:
                graph.pop(name, None)


def _body_for(call: Op, function: Op, rewriter: Rewriter) -> Sequence[Value] | None:
    cast = call.decl.dialect.make_cast if call.decl.dialect else None

    def converted(values: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        pairs = zip(values, types, strict=True)
        return [cast(rewriter, value, type) if cast and value.type is not type else value for value, type in pairs]

    caller = _shortened(call.location)
    body = ir.Cloner(relocate=lambda location: CallSiteLocation(location, caller)).region(function.regions[0])
    args = converted(call.operands, ir.types_of(body.entry.args))
    if len(body.blocks) > 1:
        results = _as_nested_region(body, args, function["function_type"].results, rewriter)
    else:
        results = rewriter.inline(body.entry, args)
    return converted(results, ir.types_of(call.results)) if len(results) == len(call.results) else None


def _as_nested_region(
    body: Region, args: Sequence[Value], types: Sequence[Type], rewriter: Rewriter
) -> Sequence[Value]:
    """A body with branches keeps them, inside an `scf.execute_region`, which can stand in any block."""
    body = ir.substitute_region(body, dict(zip(body.entry.args, args, strict=True)))
    end = ir.op_decl("scf.yield")
    entry, *others = [each.ending_in(end) if "returns" in each.terminator.decl.traits else each for each in body.blocks]
    region = Region((ir.Block(entry.ops, (), entry.label), *others))
    return rewriter.create("scf.execute_region", results=types, regions=[region]).results


def _shortened(location: Location) -> Location:
    """A very long chain of call sites loses its innermost link."""
    depth, outer = 0, location
    while isinstance(outer, CallSiteLocation):
        depth, outer = depth + 1, outer.caller
    return location.caller if isinstance(location, CallSiteLocation) and depth >= _MAX_CALL_SITES else location
