"""Reading statements, and the calls of functions that they make up."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from types import FunctionType

import numpy as np

from tensorlab.frontends.python.assignments import assign_all, update
from tensorlab.frontends.python.choices import choices_in, each_case
from tensorlab.frontends.python.code import Code, Path
from tensorlab.frontends.python.expressions import Expressions, unsupported
from tensorlab.frontends.python.frame import Frame
from tensorlab.frontends.python.gradients import Gradients
from tensorlab.frontends.python.liveness import assigned, walk
from tensorlab.frontends.python.loops import read_loop
from tensorlab.frontends.python.markers import custom_grad, section
from tensorlab.frontends.python.nested import Nested
from tensorlab.frontends.python.primitives import convert
from tensorlab.frontends.python.source import Function
from tensorlab.frontends.python.values import BOOL, Number, Object, leaves
from tensorlab.frontends.python.variables import HIDDEN, Variables
from tensorlab.ir import UnsupportedError

RESULT = f"{HIDDEN}result"
MAX_CALL_DEPTH = 50


class Inliner:
    """Reads one call of a function into the present block. A statement's method tells whether the next one can run."""

    def __init__(self, code: Code, function: Function, caller: Inliner | None = None) -> None:
        self.code, self.frame = code, Frame(code, function, code.location if caller else None)
        self.reader = Expressions(self.frame, self.inline)
        self.callers: list[Function] = [*caller.callers, caller.frame.function] if caller else []
        self.helpers: Callable[[FunctionType], Function] = caller.helpers if caller else cache(Function)

    def run(self, args: Sequence[Object], keywords: dict[str, Object], nested: Nested | None = None) -> Object:
        """What the function returns."""
        function = self.frame.function
        signature = nested.signature if nested else inspect.signature(function.function, follow_wrapped=False)
        try:
            bound = signature.bind(*args, **keywords)
        except TypeError as error:
            raise UnsupportedError(f"'{function.name}' cannot take these arguments: {error}.") from None
        bound.apply_defaults()
        result = self._read({**(nested.captured() if nested else {}), **bound.arguments})
        if any(isinstance(each, Nested) for each in leaves(result)):
            raise UnsupportedError("a function that is defined inside another cannot be returned.")
        return result

    def _read(self, arguments: dict[str, Object]) -> Object:
        code, (*body, last) = self.code, self.frame.function.node.body
        changed = assigned(*body, last)
        for name, value in arguments.items():
            value = code.capture(name, value)
            is_fixed = name not in changed and isinstance(value, Number) and not value.shape
            self.frame.names[name] = value if is_fixed else self.frame.variables.bind(name, value)
        if not any(isinstance(node, ast.Return) and node is not last for node in walk(*body, last)):
            if not isinstance(last, ast.Return):
                self.block([*body, last])
                return None
            if not self.block(body):
                return None
            if not choices_in(self.frame.names):
                return last.value and self.reader.evaluate(last.value)
            body = []
        with code.inside(code.child()) as scope:
            if self.block([*body, last]) and not (self.frame.returns and _never_ends([last])):
                self.frame.returns.append(Path(scope, {RESULT: None}))
        with self.frame.at(last):
            names = self.frame.variables.join(self.frame.returns, set())
        code.nest("flow.scope", [], scope)
        return names and self.frame.variables.value(names[RESULT])

    def inline(self, callee: FunctionType | Nested, args: Sequence[Object], keywords: dict[str, Object]) -> Object:
        function, nested = (callee.function, callee) if isinstance(callee, Nested) else (self.helpers(callee), None)
        active = [*self.callers, self.frame.function]
        if any(each.function is function.function and each.node is function.node for each in active):
            cycle = " -> ".join(each.name for each in [*active, function])
            raise UnsupportedError(f"recursion is not supported, since helpers are inlined: {cycle}.")
        if len(active) > MAX_CALL_DEPTH:
            raise UnsupportedError(f"helpers call each other more than {MAX_CALL_DEPTH} deep.")
        self.code.tick()
        assignee = self.code.assignee
        result = Inliner(self.code, function, self).run(args, keywords, nested)
        self.code.assignee = assignee
        return result

    def block(self, body: Sequence[ast.stmt]) -> bool:
        for at, node in enumerate(body):
            with self.frame.at(node):
                if self.code.avoids_copies and choices_in(self.frame.names):
                    return self._in_each_case(body[at:])
                if not self._statement(node):
                    return False
        return True

    def _in_each_case(self, body: Sequence[ast.stmt]) -> bool:
        ends = []
        with each_case(self.code, self.frame.names) as cases:
            for block, self.frame.names in cases:
                with self.code.inside(block):
                    ends += [Path(block, self.frame.names)] if self.block(body) else []
            names = self.frame.variables.join(ends, self.frame.liveness.after.get(body[-1], set()))
        return self.frame.resume(names)

    def _statement(self, node: ast.stmt) -> bool:
        self.code.tick()
        self.code.assignee = None
        if (hints := self.frame.function.hints(node)) and not isinstance(node, ast.For):
            raise UnsupportedError("a hint belongs on a 'for' loop, or on the line above one.", hints[0].location)
        match node:
            case ast.Assign(targets, ast.IfExp() as either) if self.code.avoids_copies:
                return self._assign_either(node, targets, either)
            case ast.Assign(targets, value):
                assign_all(self.reader, targets, value)
            case ast.AnnAssign(target, _, value):
                if value:
                    assign_all(self.reader, [target], value)
            case ast.AugAssign():
                update(self.reader, node)
            case ast.Expr(value):
                self.reader.evaluate(value)
            case ast.Assert(test, message):
                text = str(message.value) if isinstance(message, ast.Constant) else ast.unparse(test)
                self.code.raised[text] = partial(AssertionError, text)
                self._require(self.reader.test(test), text)
            case ast.Raise(exception):
                self._raise(exception or ast.copy_location(ast.Name("raise"), node))
            case ast.If():
                return self._if(node)
            case ast.For() | ast.While():
                return read_loop(self.reader, self.block, node)
            case ast.With():
                return self._with(node)
            case ast.Break() | ast.Continue():
                self._leave_iteration(node)
                return False
            case ast.Return(value):
                self._return(value and self.reader.evaluate(value))
                return False
            case ast.FunctionDef(name):
                self.frame.rebind(name, self.reader.closure(node, node))
            case ast.Delete(targets) if all(isinstance(each, ast.Name) for each in targets):
                self.reader.items(targets)  # Memory is freed after its last use anyway.
            case ast.Pass():
                pass
            case _:
                raise unsupported(node)
        return True

    def _require(self, holds: Object, message: str) -> None:
        if holds is not True:
            self.code.cf.assert_(convert(self.code, holds, BOOL).value, msg=message)

    def _raise(self, exception: ast.expr) -> None:
        call = exception if isinstance(exception, ast.Call) else ast.Call(exception, [], [])
        with suppress(UnsupportedError):  # The assertion fails all the same, as Python would.
            if isinstance(kind := self.reader.evaluate(call.func), type) and issubclass(kind, BaseException):
                keywords = {each.arg: _literal(each.value) for each in call.keywords if each.arg}
                self.code.raised[ast.unparse(exception)] = partial(kind, *map(_literal, call.args), **keywords)
        self._require(False, ast.unparse(exception))

    def _assign_either(self, node: ast.stmt, targets: list[ast.expr], either: ast.IfExp) -> bool:
        """As an `if` statement, after which a name can be a `Choice`."""
        arms = [ast.copy_location(ast.Assign(targets, arm), node) for arm in (either.body, either.orelse)]
        branch = ast.If(either.test, [arms[0]], [arms[1]])
        self.frame.liveness.after |= dict.fromkeys([branch, *arms], self.frame.liveness.after.get(node, set()))
        return self._if(branch)

    # Branches and exits.

    def _if(self, node: ast.If) -> bool:
        condition = self.reader.test(node.test)
        if not isinstance(condition, Number):
            return self.block(node.body if condition else node.orelse)
        then, otherwise = partial(self.block, node.body), partial(self.block, node.orelse)
        return self.frame.fork(condition, then, otherwise, self.frame.liveness.after[node])

    def _with(self, node: ast.With) -> bool:
        match node.items:
            case [ast.withitem(ast.Call(callee, [argument], []), None)] if self.reader.evaluate(callee) is section:
                kind = self.reader.evaluate(argument)
            case [ast.withitem(ast.Call(callee, [], []), None | ast.Name() as target)] if (
                self.reader.evaluate(callee) is custom_grad
            ):
                return self._custom_grad(node, target.id if target else self.frame.hidden("gradients"))
            case [ast.withitem(ast.Call(callee, [], keywords), None)] if self.reader.evaluate(callee) is np.errstate:
                if any(self.reader.evaluate(each.value) not in ("ignore", "warn") for each in keywords):
                    raise UnsupportedError("np.errstate can only ignore or warn, and a program gives no warnings.")
                return self.block(node.body)
            case _:
                raise UnsupportedError("'with' is supported only for tl.section, tl.custom_grad and np.errstate.")
        section(kind)
        *body, last = node.body
        if returns := isinstance(last, ast.Return):  # The result is computed inside, and returned outside.
            name = ast.copy_location(ast.Name(RESULT, ast.Store()), last)
            value = last.value or ast.copy_location(ast.Constant(None), last)
            last = ast.copy_location(ast.Assign([name], value), last)
        around = self.frame.iteration, self.frame.is_in_section
        self.frame.iteration, self.frame.is_in_section = None, True
        block, paths = self.frame.branch(partial(self.block, [*body, last]))
        self.frame.iteration, self.frame.is_in_section = around
        names = self.frame.variables.join(paths, self.frame.liveness.after[node])
        self.code.nest("flow.section", [], block, kind=kind)
        if self.frame.resume(names) and returns:
            self._return(self.frame.variables.value(self.frame.names.pop(RESULT)))
            return False
        return names is not None

    def _custom_grad(self, node: ast.With, name: str) -> bool:
        body, backward = node.body, None
        match body[-1]:
            case ast.If(ast.Attribute(ast.Name(owner), "backward"), _, []) as last if owner == name:
                body, backward = body[:-1], last
        if returns := [each for each in ast.walk(node) if isinstance(each, ast.Return)]:
            raise UnsupportedError("'return' cannot leave a custom gradient.", self.frame.function.place(returns[0]))
        around, self.frame.iteration = self.frame.iteration, None
        self.frame.rebind(name, gradients := Gradients())
        with self.code.inside(self.code.child()) as block:
            self.block(body)
            if backward:
                with self.frame.at(backward):
                    self._backward(backward.body, gradients)
        self.frame.iteration = around
        self.frame.names.pop(name)
        names = self.frame.variables.join([Path(block, self.frame.names)], self.frame.liveness.after[node])
        self.code.nest("loop.custom_grad", [], block)
        return self.frame.resume(names)

    def _backward(self, body: Sequence[ast.stmt], gradients: Gradients) -> None:
        """The forward run skips this code, so what it assigns goes to variables of its own."""
        code, around = self.code, (self.frame.names, self.frame.variables, self.code.slots)
        self.frame.names, self.frame.variables, code.slots = dict(self.frame.names), Variables(code), {}
        gradients.since = code.clock
        with code.inside(code.child()) as gradients.block, code.inside(code.child()) as statements:
            self.block(body)
        gradients.block.ops += [*chain(*code.slots.values()), *statements.ops]
        code.nest("loop.backward", [], gradients.block)
        self.frame.names, self.frame.variables, code.slots = around

    def _leave_iteration(self, node: ast.Break | ast.Continue) -> None:
        keyword = type(node).__name__.lower()
        if self.frame.iteration is None:
            raise UnsupportedError(f"'{keyword}' cannot leave a section, or a loop over a tuple of more than numbers.")
        paths = self.frame.iteration.breaks if keyword == "break" else self.frame.iteration.continues
        paths.append(Path(self.code.block, self.frame.names))
        self.code.finish(self.code.block, f"flow.{keyword}")

    def _return(self, value: Object) -> None:
        if self.frame.is_in_section:
            raise UnsupportedError("'return' can leave a section only as its last statement.")
        self.frame.returns.append(Path(self.code.block, {RESULT: value}))
        self.code.finish(self.code.block, "flow.return")


def _literal(node: ast.expr) -> object:
    """A constant, or else its source, since the program makes no strings."""
    return node.value if isinstance(node, ast.Constant) else ast.unparse(node)


def _never_ends(body: Sequence[ast.stmt]) -> bool:
    """Whether every path returns or raises. A `raise` is an assertion, after which the IR still goes on."""
    match body:
        case [*_, ast.If(_, then, otherwise)]:
            return _never_ends(then) and _never_ends(otherwise)
    return bool(body) and isinstance(body[-1], ast.Return | ast.Raise)
