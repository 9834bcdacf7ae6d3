"""Reading loops. The body is read again, with wider types, until each variable ends a trip as it began it."""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tensorlab.dialects.loop.dialect import LABEL, UNROLL
from tensorlab.frontends.python.arithmetic import apply_operator
from tensorlab.frontends.python.choices import choices_in, each_case, without_choices
from tensorlab.frontends.python.code import Draft, Names, Path
from tensorlab.frontends.python.expressions import is_table
from tensorlab.frontends.python.iteration import Counted, from_zero, iterated
from tensorlab.frontends.python.liveness import assigned, rebound
from tensorlab.frontends.python.primitives import convert, size_value
from tensorlab.frontends.python.values import BOOL, KNOWN_NUMBERS, Number, View
from tensorlab.frontends.python.variables import Slot, flag_of, leaves
from tensorlab.ir import UNIT, UnsupportedError, Value, index, suggestion

if TYPE_CHECKING:
    from tensorlab.frontends.python.statements import Call

_HINTS = ("label", "no_deps", "unroll")
_MAX_READINGS = 100


@dataclass
class Trip:
    """One reading of a loop's body."""

    test: Draft
    body: Draft
    condition: bool | Number | None = None
    """That of a `while` loop, which `test` computes."""
    ends: list[Path] = field(default_factory=list)
    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


def read_loop(call: Call, node: ast.For | ast.While) -> bool:
    """Tells whether the statement after the loop can run."""
    if isinstance(node, ast.While):
        return _Loop(call, node, None).read()
    items = iterated(call, node.iter)
    if not isinstance(items, Counted) and is_table(items) and _has_exit(node.body):
        items = from_zero(call, items)
    return _Loop(call, node, items).read() if isinstance(items, Counted) else _unroll(call, node, items)


def _has_exit(body: Iterable[ast.AST]) -> bool:
    return any(
        isinstance(node, ast.Break | ast.Continue)
        or _has_exit(node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node))
        for node in body
    )


def _unroll(call: Call, node: ast.For, items: tuple[Any, ...]) -> bool:
    around, call.trip, held = call.trip, None, call.hidden("items")
    call.names[held] = tuple(leaf for leaf in leaves(items) if isinstance(leaf, View))
    for item in items:
        call.assign(node.target, item)
        if not call.block(node.body):
            call.trip = around
            return False
    call.trip = around
    del call.names[held]
    return call.block(node.orelse)


class _Loop:
    def __init__(self, call: Call, node: ast.For | ast.While, items: Counted | None) -> None:
        self.call, self.code, self.node, self.items = call, call.code, node, items
        self.head, self.after = call.liveness.at_head[node], call.liveness.after[node]
        self.held = call.hidden("items")
        self.finished = call.hidden("finished") if node.orelse else None
        """Whether no `break` was taken, which is when the `else` block runs."""

    def read(self) -> bool:
        call, code = self.call, self.code
        call.names[self.held] = self.items.arrays if self.items else ()
        if self.finished:
            call.names[self.finished] = True
        before, returns = call.names, len(call.returns)
        homes, trip = self.settle(before)
        if self.finished:
            for path in trip.breaks:
                path.names[self.finished] = False
        for path, live in self.paths(trip):
            call.variables.move(path, homes, live)
        code.copies.loops.pop()
        self.add(trip, has_exits=bool(trip.breaks or trip.continues or call.returns[returns:]))
        call.names = before | homes
        del call.names[self.held]
        for name in choices_in(homes).keys() - (self.head if self.finished else set()) - self.after:
            del call.names[name]
        return self.otherwise(bool(trip.breaks), may_end=trip.condition is not True)

    def paths(self, trip: Trip) -> list[tuple[Path, Set[str]]]:
        """Those that end a trip, each with the names that are live there."""
        return [(path, self.head) for path in trip.ends + trip.continues] + [(path, self.after) for path in trip.breaks]

    def settle(self, before: Names) -> tuple[Names, Trip]:
        """Finds homes for the variables that the loop changes, moves them there, and reads a trip that suits them."""
        call, code, node, variables = self.call, self.code, self.node, self.call.variables
        live, rebinds = self.head | self.after, rebound(node)
        changed = [name for name in assigned(node) if name in rebinds or not isinstance(before.get(name), View)]
        changed = [name for name in changed if name in live] + ([self.finished] if self.finished else [])
        flags = [flag_of(name) for name in changed if name not in before or flag_of(name) in before]
        before |= {flag: False for flag in flags if flag not in before}
        changed += flags
        seen = {name: [before[name]] if name in before else [] for name in changed}
        for name in changed:
            seen[name] += call.widened.get((node, name), ())
        ops, returns, copies, since = len(code.ops), len(call.returns), code.copies.count, code.clock
        met = [before]
        for _ in range(_MAX_READINGS):
            homes = variables.choices(met, seen.keys())
            homes |= {name: variables.home(name, seen[name], is_carried=True) for name in seen if name not in homes}
            variables.move(Path(code.block, before), homes, live)
            code.copies.loops.append(code.clock)
            trip = self.trip(before | homes)
            endings = [{name: x for name, x in path.names.items() if name in kept} for path, kept in self.paths(trip)]
            misfits = [(name, each[name]) for each in endings for name in variables.misfits(each, homes, since)]
            if not misfits:
                return homes, trip
            met += endings
            code.drop(ops)
            del call.returns[returns:], code.copies.loops[-1]
            code.copies.forget(copies)
            for name, binding in misfits:
                seen[name].append(binding)
                if isinstance(binding, (Slot, Number, *KNOWN_NUMBERS)):
                    call.widened.setdefault((node, name), []).append(binding)
        raise UnsupportedError(f"no type was found for '{misfits[0][0]}' that holds on every trip.")

    def trip(self, names: Names) -> Trip:
        call, code, node = self.call, self.code, self.node
        counters = [Value(index, next(iter(assigned(node.target)), None))] if isinstance(node, ast.For) else []
        trip = Trip(code.child(), code.child(*counters))
        around, call.trip = call.trip, trip
        if isinstance(node, ast.While):
            with code.inside(trip.test):
                trip.condition = self.condition(node, names)
        if self.items:
            code.bounds.count(counters[0], self.items.start, self.items.stop, self.items.step)
        with code.inside(trip.body), each_case(code, names) as cases:
            for block, call.names in cases:
                with code.inside(block):
                    if isinstance(node, ast.For) and self.items:
                        self.begin(node, self.items.item(*counters), *counters)
                    if call.block(node.body):
                        trip.ends += without_choices(code, [Path(block, call.names)])
        call.trip = around
        return trip

    def condition(self, node: ast.While, names: Names) -> Any:
        call, code, tests = self.call, self.code, []
        if not choices_in(names):
            call.names = names
            return call.test(node.test)
        holds = call.hidden("value")
        with each_case(code, names) as cases:
            for block, call.names in cases:
                with code.inside(block):
                    tests.append(Path(block, {holds: call.test(node.test)}))
            joined = call.variables.join(tests, set())
        return joined and call.variables.value(joined[holds])

    def begin(self, node: ast.For, item: Any, counter: Value) -> None:
        call = self.call
        if isinstance(node.target, ast.Name) and isinstance(item, Number) and item.value is counter:
            call.rebind(node.target.id, item)
        else:
            call.assign(node.target, item)
        for hint in call.function.hints(node):
            if hint.key not in _HINTS:
                hint_names = suggestion(hint.key, _HINTS) or f" There are: {', '.join(_HINTS)}."
                raise UnsupportedError(f"unknown hint '{hint.key}'.{hint_names}", hint.location)
            for name in hint.value.split(",") if hint.key == "no_deps" else ():
                if not isinstance(view := call.names.get(name.strip()), View):
                    raise UnsupportedError(f"no_deps needs an array, which '{name.strip()}' is not.", hint.location)
                self.code.loop.no_deps(view.buffer.memref)

    def add(self, trip: Trip, has_exits: bool) -> None:
        code = self.code
        if self.items:
            start, stop, step = self.items[:3]
            hints = {hint.key: hint.value for hint in self.call.function.hints(self.node)}
            attrs = {LABEL: hints.get("label") or None, UNROLL: UNIT if "unroll" in hints else None}
            name = "scf.for" if isinstance(step, int) and step > 0 and not has_exits else "flow.for"
            code.nest(name, [size_value(code, each) for each in (start, stop, step)], trip.body, **attrs)
        elif has_exits:
            with code.inside(trip.test):
                if trip.condition is not True:
                    code.finish(leave := code.child(), "flow.break")
                    fails = apply_operator(code, operator.xor, convert(code, trip.condition, BOOL), True)
                    code.nest("flow.if", [fails.value], leave, code.child())
            trip.body.ops[:0] = trip.test.ops
            code.nest("flow.loop", [], trip.body)
        else:
            with code.inside(trip.test):
                code.finish(trip.test, "scf.condition", convert(code, trip.condition, BOOL).value)
            code.nest("scf.while", [], trip.test, trip.body)

    def otherwise(self, has_breaks: bool, may_end: bool) -> bool:
        call = self.call
        finished = call.variables.value(call.names.pop(self.finished)) if self.finished else None
        if not (finished and may_end and has_breaks):
            return call.block(self.node.orelse) if may_end else has_breaks
        (then, first), (skip, second) = call.branch(self.node.orelse), call.branch([])
        names = call.variables.join(first + second, self.after)
        self.code.nest("flow.if", [finished.value], then, skip)
        return call.resume(names)
