"""Reading statements, and the calls of functions that they make up."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from types import FunctionType
from typing import Any

import numpy as np

from tensorlab.frontends import custom_grad, section
from tensorlab.frontends.python.arrays import array
from tensorlab.frontends.python.choices import choices_in, each_case
from tensorlab.frontends.python.code import Code, Draft, Names, Path
from tensorlab.frontends.python.expressions import Expressions, unsupported
from tensorlab.frontends.python.gradients import Gradients
from tensorlab.frontends.python.liveness import Liveness, assigned
from tensorlab.frontends.python.loops import Trip, read_loop
from tensorlab.frontends.python.primitives import convert
from tensorlab.frontends.python.source import Function
from tensorlab.frontends.python.values import BOOL, Number, View, describe, is_array, kind_of, shape_of
from tensorlab.frontends.python.variables import HIDDEN, Variables, flag_of
from tensorlab.frontends.python.varying import assign
from tensorlab.frontends.python.views import in_memory, read, subscript
from tensorlab.ir import UnsupportedError, counted

RESULT = f"{HIDDEN}result"
MAX_CALL_DEPTH = 50


class Call(Expressions):
    """Reads one call of a function into the present block. A statement's method tells whether the next one can run."""

    def __init__(self, code: Code, function: Function, caller: Call | None = None) -> None:
        super().__init__(code, function, code.location if caller else None)
        self.callers: list[Function] = [*caller.callers, caller.function] if caller else []
        self.helpers: Callable[[FunctionType], Function] = caller.helpers if caller else cache(Function)
        self.liveness = Liveness(function.node)
        self.returns: list[Path] = []
        self.trip: Trip | None = None
        """That of the innermost loop."""
        self.barrier = ""
        """What stands between here and the function's top that a `return` cannot leave."""
        self.widened: dict[tuple[ast.stmt, str], list[Any]] = {}
        """The kinds that each loop was found to give to each variable, which saves finding them again."""

    def run(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """What the function returns."""
        code, (*body, last) = self.code, self.function.node.body
        try:
            bound = inspect.signature(self.function.function, follow_wrapped=False).bind(*args, **keywords)
        except TypeError as error:
            raise UnsupportedError(f"'{self.function.name}' cannot take these arguments: {error}.") from None
        bound.apply_defaults()
        changed = assigned(self.function.node)
        for name, value in bound.arguments.items():
            value = code.capture(name, value)
            is_fixed = name not in changed and isinstance(value, Number) and not value.shape
            self.names[name] = value if is_fixed else self.variables.bind(name, value)
        if not any(isinstance(node, ast.Return) and node is not last for node in ast.walk(self.function.node)):
            if not isinstance(last, ast.Return):
                self.block([*body, last])
                return None
            if not self.block(body):
                return None
            if not choices_in(self.names):
                return last.value and self.evaluate(last.value)
            body = []
        with code.inside(code.child()) as scope:
            if self.block([*body, last]) and not (self.returns and _never_ends([last])):
                self.returns.append(Path(scope, {RESULT: None}))
        with self.at(last):
            names = self.variables.join(self.returns, set())
        code.nest("flow.scope", [], scope)
        return names and self.variables.value(names[RESULT])

    def inline(self, function: FunctionType, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        active = [*self.callers, self.function]
        if any(each.function is function for each in active):
            cycle = " -> ".join([*(each.name for each in active), function.__name__])
            raise UnsupportedError(f"recursion is not supported, since helpers are inlined: {cycle}.")
        if len(active) > MAX_CALL_DEPTH:
            raise UnsupportedError(f"helpers call each other more than {MAX_CALL_DEPTH} deep.")
        self.code.tick()
        assignee = self.code.assignee
        result = Call(self.code, self.helpers(function), self).run(args, keywords)
        self.code.assignee = assignee
        return result

    def block(self, body: Sequence[ast.stmt]) -> bool:
        for at, node in enumerate(body):
            with self.at(node):
                if self.code.avoids_copies and choices_in(self.names):
                    return self._in_each_case(body[at:])
                if not self._statement(node):
                    return False
        return True

    def _in_each_case(self, body: Sequence[ast.stmt]) -> bool:
        ends = []
        with each_case(self.code, self.names) as cases:
            for block, self.names in cases:
                with self.code.inside(block):
                    ends += [Path(block, self.names)] if self.block(body) else []
            return self.resume(self.variables.join(ends, self.liveness.after.get(body[-1], set())))

    def _statement(self, node: ast.stmt) -> bool:
        self.code.tick()
        self.code.assignee = None
        if (hints := self.function.hints(node)) and not isinstance(node, ast.For):
            raise UnsupportedError("a hint belongs on a 'for' loop, or on the line above one.", hints[0].location)
        match node:
            case ast.Assign(targets, ast.IfExp() as either) if self.code.avoids_copies:
                return self._assign_either(node, targets, either)
            case ast.Assign(targets, value):
                self._assign_all(targets, value)
            case ast.AnnAssign(target, _, value):
                if value:
                    self._assign_all([target], value)
            case ast.AugAssign():
                self._update(node)
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Assert(test, message):
                text = str(message.value) if isinstance(message, ast.Constant) else ast.unparse(test)
                self._require(self.test(test), text)
            case ast.Raise(exception):
                self._require(False, ast.unparse(exception) if exception else "raise")
            case ast.If():
                return self._if(node)
            case ast.For() | ast.While():
                return read_loop(self, node)
            case ast.With():
                return self._with(node)
            case ast.Break() | ast.Continue():
                self._leave_trip(node)
                return False
            case ast.Return(value):
                self._return(value and self.evaluate(value))
                return False
            case ast.Pass():
                pass
            case _:
                raise unsupported(node)
        return True

    def _require(self, holds: Any, message: str) -> None:
        if holds is not True:
            self.code.cf.assert_(convert(self.code, holds, BOOL).value, msg=message)

    # Assignments.

    def _assign_all(self, targets: Sequence[ast.expr], node: ast.expr) -> None:
        self.code.assignee = targets[0].id if isinstance(targets[0], ast.Name) else None
        value = self.evaluate(node)
        if len(targets) > 1 and isinstance(value, Number) and value.shape:  # They all name one array.
            value = in_memory(self.code, value, self.code.assignee)
        for target in targets:
            self.assign(target, value)

    def _assign_either(self, node: ast.stmt, targets: list[ast.expr], either: ast.IfExp) -> bool:
        """As an `if` statement, after which a name can be a `Choice`."""
        arms = [ast.copy_location(ast.Assign(targets, arm), node) for arm in (either.body, either.orelse)]
        branch = ast.If(either.test, [arms[0]], [arms[1]])
        self.liveness.after |= dict.fromkeys([branch, *arms], self.liveness.after.get(node, set()))
        return self._if(branch)

    def assign(self, target: ast.expr, value: Any) -> None:
        with self.at(target):
            match target:
                case ast.Name(name):
                    self.rebind(name, self.variables.bind(name, value))
                case ast.Tuple(targets) | ast.List(targets):
                    items = self.unpacked(value)
                    if len(items) != len(targets) and not any(isinstance(each, ast.Starred) for each in targets):
                        raise UnsupportedError(f"cannot unpack {counted(len(items), 'value')} into {len(targets)}.")
                    for each, item in zip(targets, items, strict=False):
                        self.assign(each, item)
                case ast.Subscript():
                    assign(
                        self.code, self._place(target), array(self.code, value) if isinstance(value, tuple) else value
                    )
                case ast.Attribute():
                    raise UnsupportedError("assigning an attribute is not supported by from_python.")
                case _:
                    raise unsupported(target)

    def rebind(self, name: str, binding: Any) -> None:
        self.names[name] = binding
        if flag_of(name) in self.names:
            self.names[flag_of(name)] = True

    def _place(self, target: ast.Subscript) -> View:
        if not is_array(owner := self.evaluate(target.value)):
            raise UnsupportedError(f"only an array's items can be assigned, and this is {describe(owner)}.")
        return subscript(self.code, in_memory(self.code, owner), self.evaluate(target.slice))

    def _update(self, node: ast.AugAssign) -> None:
        code, target = self.code, node.target
        place = self._place(target) if isinstance(target, ast.Subscript) else self.evaluate(target)
        old = place if shape_of(place) else read(code, place)
        if isinstance(old, tuple):
            raise UnsupportedError("a tuple or a list cannot be changed. Use an array.")
        new = self.binary(node.op, old, self.evaluate(node.value))
        is_element = isinstance(target, ast.Subscript) and not shape_of(place) and "..." not in ast.unparse(target)
        if not isinstance(place, View):
            self.assign(target, new)
        elif not is_element and not np.can_cast(kind_of(new).dtype, place.kind.dtype, "same_kind"):
            raise UnsupportedError(f"cannot update an array of {place.kind.dtype} in place with {kind_of(new).dtype}.")
        else:
            assign(code, place, new)

    # Branches and exits.

    def branch(self, body: Sequence[ast.stmt]) -> tuple[Draft, list[Path]]:
        """Reads statements into a new block, and gives that with the path that reaches its end, if there is one."""
        names, self.names = self.names, dict(self.names)
        with self.code.inside(self.code.child()) as block:
            paths = [Path(block, self.names)] if self.block(body) else []
        self.names = names
        return block, paths

    def resume(self, names: Names | None) -> bool:
        self.names = names or {}
        return names is not None

    def _if(self, node: ast.If) -> bool:
        condition = self.test(node.test)
        if not isinstance(condition, Number):
            return self.block(node.body if condition else node.orelse)
        (then, first), (otherwise, second) = self.branch(node.body), self.branch(node.orelse)
        names = self.variables.join(first + second, self.liveness.after[node])
        self.code.nest("flow.if", [condition.value], then, otherwise)
        return self.resume(names)

    def _with(self, node: ast.With) -> bool:
        match node.items:
            case [ast.withitem(ast.Call(callee, [argument], []), None)] if self.evaluate(callee) is section:
                kind = self.evaluate(argument)
            case [ast.withitem(ast.Call(callee, [], []), None | ast.Name() as target)] if (
                self.evaluate(callee) is custom_grad
            ):
                return self._custom_grad(node, target.id if target else self.hidden("gradients"))
            case _:
                raise UnsupportedError("'with' is supported only for tl.section(kind) and tl.custom_grad().")
        section(kind)
        *body, last = node.body
        if returns := isinstance(last, ast.Return):  # The result is computed inside, and returned outside.
            name = ast.copy_location(ast.Name(RESULT, ast.Store()), last)
            last = ast.copy_location(
                ast.Assign([name], last.value or ast.copy_location(ast.Constant(None), last)), last
            )
        around, self.trip, self.barrier = (self.trip, self.barrier), None, "a section"
        block, paths = self.branch([*body, last])
        self.trip, self.barrier = around
        names = self.variables.join(paths, self.liveness.after[node])
        self.code.nest("flow.section", [], block, kind=kind)
        if self.resume(names) and returns:
            self._return(self.variables.value(self.names.pop(RESULT)))
            return False
        return names is not None

    def _custom_grad(self, node: ast.With, name: str) -> bool:
        body, backward = node.body, None
        match body[-1]:
            case ast.If(ast.Attribute(ast.Name(owner), "backward"), _, []) as last if owner == name:
                body, backward = body[:-1], last
        if returns := [each for each in ast.walk(node) if isinstance(each, ast.Return)]:
            raise UnsupportedError("'return' cannot leave a custom gradient.", self.function.place(returns[0]))
        around, self.trip = self.trip, None
        self.rebind(name, gradients := Gradients())
        with self.code.inside(self.code.child()) as block:
            self.block(body)
            if backward:
                with self.at(backward):
                    self._backward(backward.body, gradients)
        self.trip = around
        self.names.pop(name)
        names = self.variables.join([Path(block, self.names)], self.liveness.after[node])
        self.code.nest("loop.custom_grad", [], block)
        return self.resume(names)

    def _backward(self, body: Sequence[ast.stmt], gradients: Gradients) -> None:
        """The forward run skips this code, so what it assigns goes to variables of its own."""
        code, around = self.code, (self.names, self.variables, self.code.slots)
        self.names, self.variables, code.slots = dict(self.names), Variables(code), {}
        gradients.since = code.clock
        with code.inside(code.child()) as gradients.block, code.inside(code.child()) as statements:
            self.block(body)
        gradients.block.ops += [*chain(*code.slots.values()), *statements.ops]
        code.nest("loop.backward", [], gradients.block)
        self.names, self.variables, code.slots = around

    def _leave_trip(self, node: ast.Break | ast.Continue) -> None:
        keyword = type(node).__name__.lower()
        if self.trip is None:
            raise UnsupportedError(f"'{keyword}' cannot leave a section, or a loop over a tuple of more than numbers.")
        (self.trip.breaks if keyword == "break" else self.trip.continues).append(Path(self.code.block, self.names))
        self.code.finish(self.code.block, f"flow.{keyword}")

    def _return(self, value: Any) -> None:
        if self.barrier:
            raise UnsupportedError(f"'return' can leave {self.barrier} only as its last statement.")
        self.returns.append(Path(self.code.block, {RESULT: value}))
        self.code.finish(self.code.block, "flow.return")


def _never_ends(body: Sequence[ast.stmt]) -> bool:
    """Whether every path returns or raises. A `raise` is an assertion, after which the IR still goes on."""
    match body:
        case [*_, ast.If(_, then, otherwise)]:
            return _never_ends(then) and _never_ends(otherwise)
    return bool(body) and isinstance(body[-1], ast.Return | ast.Raise)
