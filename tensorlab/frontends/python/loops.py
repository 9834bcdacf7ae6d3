"""Reading loops. The body is read again, with wider types, until no variable changes its type."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Sequence, Set

from tensorlab.dialects.loop.dialect import LABEL, UNROLL
from tensorlab.frontends.python.arithmetic import apply_operator
from tensorlab.frontends.python.assignments import assign
from tensorlab.frontends.python.choices import choices_in, each_case, without_choices
from tensorlab.frontends.python.code import Names, Path
from tensorlab.frontends.python.expressions import Expressions, is_table
from tensorlab.frontends.python.frame import Iteration
from tensorlab.frontends.python.iteration import Counted, from_zero, iterated
from tensorlab.frontends.python.liveness import assigned, rebound
from tensorlab.frontends.python.nested import Unrolled
from tensorlab.frontends.python.primitives import convert, size_value
from tensorlab.frontends.python.values import BOOL, KNOWN_NUMBERS, Number, Object, View, leaves
from tensorlab.frontends.python.variables import Slot, flag_of
from tensorlab.ir import UNIT, UnsupportedError, Value, index, suggestion

_HINTS = ("label", "no_deps", "unroll")
_MAX_READINGS = 100
_MAX_LIST = 64

ReadBlock = Callable[[Sequence[ast.stmt]], bool]
"""Reads statements, and tells whether the next one can run."""


def read_loop(reader: Expressions, read: ReadBlock, node: ast.For | ast.While) -> bool:
    """Tells whether the statement after the loop can run."""
    if isinstance(node, ast.While):
        return _Loop(reader, read, node, None).read()
    items = iterated(reader, node.iter)
    if isinstance(node, Unrolled) and isinstance(items, Counted):
        items = _listed(from_zero(reader, items))
    if not isinstance(items, Counted) and is_table(items) and _has_exit(node.body):
        items = from_zero(reader, items)
    return _Loop(reader, read, node, items).read() if isinstance(items, Counted) else _unroll(reader, read, node, items)


def _listed(items: Counted) -> tuple[Object, ...]:
    if not isinstance(items.stop, int) or items.stop > _MAX_LIST:
        raise UnsupportedError(f"a list needs a constant length of at most {_MAX_LIST}. Fill an array in a loop.")
    return tuple(map(items.item, range(items.stop)))


def _has_exit(body: Iterable[ast.AST]) -> bool:
    return any(
        isinstance(node, ast.Break | ast.Continue)
        or _has_exit(node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node))
        for node in body
    )


def _unroll(reader: Expressions, read: ReadBlock, node: ast.For, items: tuple[Object, ...]) -> bool:
    frame = reader.frame
    around, frame.iteration, held = frame.iteration, None, frame.hidden("items")
    frame.names[held] = tuple(leaf for leaf in leaves(items) if isinstance(leaf, View))
    for item in items:
        assign(reader, node.target, item)
        if not read(node.body):
            frame.iteration = around
            return False
    frame.iteration = around
    del frame.names[held]
    return read(node.orelse)


class _Loop:
    def __init__(self, reader: Expressions, read: ReadBlock, node: ast.For | ast.While, items: Counted | None) -> None:
        self.reader, self.read_block, self.node, self.items = reader, read, node, items
        self.frame = frame = reader.frame
        self.code = reader.code
        self.head, self.after = frame.liveness.at_head[node], frame.liveness.after[node]
        self.held = frame.hidden("items")
        self.finished = frame.hidden("finished") if node.orelse else None
        """Whether no `break` was taken, which is when the `else` block runs."""

    def read(self) -> bool:
        frame, code = self.frame, self.code
        frame.names[self.held] = self.items.arrays if self.items else ()
        if self.finished:
            frame.names[self.finished] = True
        before, returns = frame.names, len(frame.returns)
        homes, iteration = self.settle(before)
        if self.finished:
            for path in iteration.breaks:
                path.names[self.finished] = False
        for path, live in self.paths(iteration):
            frame.variables.move(path, homes, live)
        code.copies.loops.pop()
        self.add(iteration, has_exits=bool(iteration.breaks or iteration.continues or frame.returns[returns:]))
        frame.names = frame.variables.entered(before | homes)
        del frame.names[self.held]
        for name in choices_in(homes).keys() - (self.head if self.finished else set()) - self.after:
            del frame.names[name]
        return self.otherwise(bool(iteration.breaks), may_end=iteration.condition is not True)

    def paths(self, iteration: Iteration) -> list[tuple[Path, Set[str]]]:
        """Those that end an iteration, each with the names that are live there."""
        repeats = [(path, self.head) for path in iteration.ends + iteration.continues]
        return repeats + [(path, self.after) for path in iteration.breaks]

    def settle(self, before: Names) -> tuple[Names, Iteration]:
        """Finds homes for the variables that the loop changes, moves them there, and reads the body to suit them."""
        frame, code, node, variables = self.frame, self.code, self.node, self.frame.variables
        live, rebinds = self.head | self.after, rebound(node)
        changed = [name for name in assigned(node) if name in rebinds or not isinstance(before.get(name), View)]
        changed = [name for name in changed if name in live] + ([self.finished] if self.finished else [])
        flags = [flag_of(name) for name in changed if name not in before or flag_of(name) in before]
        before |= {flag: False for flag in flags if flag not in before}
        changed += flags
        seen = {name: [before[name]] if name in before else [] for name in changed}
        for name in changed:
            seen[name] += frame.widened.get((node, name), ())
        ops, returns, copies, since = len(code.ops), len(frame.returns), len(code.copies.made), code.clock
        met = [before]
        for _ in range(_MAX_READINGS):
            homes = variables.choices(met, seen.keys())
            homes |= {name: variables.home(name, seen[name], is_carried=True) for name in seen if name not in homes}
            variables.move(Path(code.block, before), homes, live)
            code.copies.loops.append(code.clock)
            iteration = self.iteration(before | homes)
            endings = [
                {name: x for name, x in path.names.items() if name in kept} for path, kept in self.paths(iteration)
            ]
            misfits = [(name, each[name]) for each in endings for name in variables.misfits(each, homes, since)]
            if not misfits:
                return homes, iteration
            met += endings
            code.drop(ops)
            del frame.returns[returns:], code.copies.loops[-1], code.copies.made[copies:]
            for name, binding in misfits:
                seen[name].append(binding)
                if isinstance(binding, (Slot, Number, *KNOWN_NUMBERS)):
                    frame.widened.setdefault((node, name), []).append(binding)
        raise UnsupportedError(f"no type was found for '{misfits[0][0]}' that holds on every iteration.")

    def iteration(self, names: Names) -> Iteration:
        frame, code, node = self.frame, self.code, self.node
        counters = [Value(index, next(iter(assigned(node.target)), None))] if isinstance(node, ast.For) else []
        iteration = Iteration(code.child(), code.child(*counters))
        around, frame.iteration = frame.iteration, iteration
        if isinstance(node, ast.While):
            with code.inside(iteration.test):
                iteration.condition = self.condition(node, frame.variables.entered(names))
        if self.items:
            code.bounds.count(counters[0], self.items.start, self.items.stop, self.items.step)
        with code.inside(iteration.body), each_case(code, frame.variables.entered(names)) as cases:
            for block, frame.names in cases:
                with code.inside(block):
                    if isinstance(node, ast.For) and self.items:
                        self.begin(node, self.items.item(*counters), *counters)
                    if self.read_block(node.body):
                        iteration.ends += without_choices(code, [Path(block, frame.names)])
        frame.iteration = around
        return iteration

    def condition(self, node: ast.While, names: Names) -> Object:
        frame, code, tests = self.frame, self.code, []
        if not choices_in(names):
            frame.names = names
            return self.reader.test(node.test)
        holds = frame.hidden("value")
        with each_case(code, names) as cases:
            for block, frame.names in cases:
                with code.inside(block):
                    tests.append(Path(block, {holds: self.reader.test(node.test)}))
            joined = frame.variables.join(tests, set())
        return joined and frame.variables.value(joined[holds])

    def begin(self, node: ast.For, item: Object, counter: Value) -> None:
        frame = self.frame
        if isinstance(node.target, ast.Name) and isinstance(item, Number) and item.value is counter:
            frame.rebind(node.target.id, item)
        else:
            assign(self.reader, node.target, item)
        for hint in frame.function.hints(node):
            if hint.key not in _HINTS:
                hint_names = suggestion(hint.key, _HINTS) or f" There are: {', '.join(_HINTS)}."
                raise UnsupportedError(f"unknown hint '{hint.key}'.{hint_names}", hint.location)
            for name in hint.value.split(",") if hint.key == "no_deps" else ():
                if not isinstance(view := frame.names.get(name.strip()), View):
                    raise UnsupportedError(f"no_deps needs an array, which '{name.strip()}' is not.", hint.location)
                self.code.loop.no_deps(view.buffer.memref)

    def add(self, iteration: Iteration, has_exits: bool) -> None:
        code = self.code
        if self.items:
            start, stop, step = self.items[:3]
            hints = {hint.key: hint.value for hint in self.frame.function.hints(self.node)}
            attrs = {LABEL: hints.get("label") or None, UNROLL: UNIT if "unroll" in hints else None}
            name = "scf.for" if isinstance(step, int) and step > 0 and not has_exits else "flow.for"
            code.nest(name, [size_value(code, each) for each in (start, stop, step)], iteration.body, **attrs)
        elif has_exits:
            with code.inside(iteration.test):
                if iteration.condition is not True:
                    code.finish(leave := code.child(), "flow.break")
                    fails = apply_operator(code, operator.xor, convert(code, iteration.condition, BOOL), True)
                    code.nest("flow.if", [fails.value], leave, code.child())
            iteration.body.ops[:0] = iteration.test.ops
            code.nest("flow.loop", [], iteration.body)
        else:
            with code.inside(iteration.test):
                code.finish(iteration.test, "scf.condition", convert(code, iteration.condition, BOOL).value)
            code.nest("scf.while", [], iteration.test, iteration.body)

    def otherwise(self, has_breaks: bool, may_end: bool) -> bool:
        frame = self.frame
        finished = frame.variables.value(frame.names.pop(self.finished)) if self.finished else None
        if not (finished and may_end and has_breaks):
            return self.read_block(self.node.orelse) if may_end else has_breaks
        return frame.fork(finished, lambda: self.read_block(self.node.orelse), lambda: True, self.after)
