"""Reading loops. The body is read again, with wider types, until each variable ends a trip as it began it."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tensorlab.dialects.loop.dialect import LABEL, UNROLL
from tensorlab.frontends.python.code import Draft
from tensorlab.frontends.python.iteration import Counted, iterated
from tensorlab.frontends.python.liveness import assigned, rebound
from tensorlab.frontends.python.primitives import convert, size_value
from tensorlab.frontends.python.values import BOOL, Number, View
from tensorlab.frontends.python.variables import Names, Path, Slot, leaves
from tensorlab.ir import UNIT, UnsupportedError, Value, index, suggestion

if TYPE_CHECKING:
    from tensorlab.frontends.python.statements import Call

_HINTS = ("label", "no_deps", "unroll")
_MAX_READINGS = 100


@dataclass
class Exits:
    """The paths that leave a trip early."""

    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


def read_loop(call: Call, node: ast.For | ast.While) -> bool:
    """Tells whether the statement after the loop can run."""
    items = iterated(call, node.iter) if isinstance(node, ast.For) else None
    if isinstance(node, ast.For) and not isinstance(items, Counted):
        return _unroll(call, node, items or ())
    return _Loop(call, node, items).read()


def _unroll(call: Call, node: ast.For, items: tuple[Any, ...]) -> bool:
    around, call.exits, held = call.exits, None, call.hidden("items")
    call.names[held] = tuple(leaf for leaf in leaves(items) if isinstance(leaf, View))
    for item in items:
        call.assign(node.target, item)
        if not call.block(node.body):
            call.exits = around
            return False
    call.exits = around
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
        call, code, node = self.call, self.code, self.node
        call.names[self.held] = self.items.arrays if self.items else ()
        if self.finished:
            call.names[self.finished] = True
        before, marks = call.names, (len(code.ops), len(call.returns), code.copies.count)
        changed = [name for name in assigned(node) if name in self.head or name in self.after]
        rebinds = rebound(node)
        changed = [name for name in changed if name in rebinds or not isinstance(before.get(name), View)]
        seen = {name: [*call.widened.get((node, name), ())] for name in [*changed, *filter(None, [self.finished])]}
        for _ in range(_MAX_READINGS):
            homes = {
                name: call.variables.home(name, [before[name], *more] if name in before else more, name in before)
                for name, more in seen.items()
            }
            call.variables.move(Path(code.block, before), homes, self.head | self.after)
            code.copies.loops.append(code.clock)
            test, body, ends, exits = self.trip(before | homes)
            paths = [(path, self.head) for path in ends + exits.continues] + [
                (path, self.after) for path in exits.breaks
            ]
            misfits = [
                (name, path.names[name])
                for path, live in paths
                for name, home in homes.items()
                if name in live and name in path.names and not call.variables.suits(home, path.names[name])
            ]
            if not misfits:
                break
            code.copies.loops.pop()
            del code.ops[marks[0] :], call.returns[marks[1] :]
            code.copies.forget(marks[2])
            for name, binding in misfits:
                seen[name].append(binding)
                call.widened.setdefault((node, name), []).extend([binding] * isinstance(binding, Slot))
        else:
            raise UnsupportedError(f"no type was found for '{misfits[0][0]}' that holds on every trip.")
        for path in exits.breaks if self.finished else ():
            path.names[self.finished] = False
        for path, live in paths:
            call.variables.move(path, homes, live)
        code.copies.loops.pop()
        may_end = self.add(test, body, bool(exits.breaks or exits.continues or len(call.returns) > marks[1]))
        call.names = before | homes
        del call.names[self.held]
        return self.otherwise(bool(exits.breaks), may_end)

    def trip(self, names: Names) -> tuple[Draft | None, Draft, list[Path], Exits]:
        """The block that tests a `while` loop's condition, the body, the path through that, and its exits."""
        call, code, node = self.call, self.code, self.node
        around, call.names = call.exits, dict(names)
        exits = call.exits = Exits()
        test = None
        if isinstance(node, ast.While):
            with code.inside(code.child()) as test:
                self.condition = call.test(node.test)
        with code.inside(code.child(*[Value(index, self.counter_name())] * bool(self.items))) as body:
            if isinstance(node, ast.For) and self.items:
                self.begin(node, self.items.item(body.args[0]), body.args[0])
            ends = [Path(body, call.names)] if call.block(node.body) else []
        call.exits = around
        return test, body, ends, exits

    def counter_name(self) -> str | None:
        return next(iter(assigned(self.node.target)), None) if isinstance(self.node, ast.For) else None

    def begin(self, node: ast.For, item: Any, counter: Value) -> None:
        call = self.call
        if isinstance(node.target, ast.Name) and isinstance(item, Number) and item.value is counter:
            call.names[node.target.id] = item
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

    def add(self, test: Draft | None, body: Draft, has_exits: bool) -> bool:
        """Adds the loop's op, and tells whether it can end without an exit."""
        code = self.code
        if self.items:
            start, stop, step = self.items[:3]
            hints = {hint.key: hint.value for hint in self.call.function.hints(self.node)}
            attrs = {LABEL: hints["label"]} if hints.get("label") else {}
            name = "scf.for" if isinstance(step, int) and step > 0 and not has_exits else "flow.for"
            bounds = [size_value(code, each) for each in (start, stop, step)]
            code.nest(name, bounds, body, **attrs, **({UNROLL: UNIT} if "unroll" in hints else {}))
            return True
        assert test
        with code.inside(test):
            if not has_exits:
                code.finish(test, "scf.condition", convert(code, self.condition, BOOL).value)
            elif self.condition is not True:
                code.finish(leave := code.child(), "flow.break")
                code.nest(
                    "flow.if",
                    [code.arith.xori(convert(code, self.condition, BOOL).value, code.constant(True, "i1"))],
                    leave,
                    code.child(),
                )
        if has_exits:
            body.ops[:0] = test.ops
            code.nest("flow.loop", [], body)
        else:
            code.nest("scf.while", [], test, body)
        return self.condition is not True

    def otherwise(self, has_breaks: bool, may_end: bool) -> bool:
        call = self.call
        finished = call.variables.value(call.names.pop(self.finished)) if self.finished else None
        if not (finished and may_end and has_breaks):
            return call.block(self.node.orelse) if may_end else has_breaks
        (then, first), (skip, second) = call.branch(self.node.orelse), call.branch([])
        names = call.variables.join(first + second, self.after)
        self.code.nest("flow.if", [finished.value], then, skip)
        return call.resume(names)
