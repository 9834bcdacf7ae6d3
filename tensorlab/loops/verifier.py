"""The rules that a nest keeps, beyond its grammar. One that breaks them is our own bug, so only the tests check."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from tensorlab.dialects._reductions import KINDS
from tensorlab.ir import Op, Type, Value, VerifyError, i1, index, types_of
from tensorlab.ir.verifier import check_op
from tensorlab.loops.expressions import Apply, Buffer, Choice, Expr, Load, Size, Sum, Var, Whole
from tensorlab.loops.statements import (
    Body,
    Declare,
    Effect,
    If,
    Loop,
    Nest,
    Statement,
    Store,
    While,
    counters_in,
    heading,
    inputs,
    walk,
)

Names = frozenset[Buffer | Value]

_verified: WeakKeyDictionary[Expr, Names] = WeakKeyDictionary()


def verify(code: Nest | Body) -> None:
    """Raises `AssertionError`, which no handler of a user's errors hides. A bare body may use names from outside."""
    body = code.body if isinstance(code, Nest) else code
    arguments = code.arguments if isinstance(code, Nest) else ()
    outside = {name for each in arguments for name in (each, each.value) if isinstance(name, Buffer | Value)}
    defined: set[Buffer | Value] = set(counters_in(body))
    for statement in walk(body):
        if isinstance(statement, Declare):
            _require(statement.buffer not in defined, statement, "declares a local for the second time")
            defined.add(statement.buffer)

    def require_visible(names: Iterable[Buffer | Value], scope: Names, user: Statement | Expr) -> None:
        for name in names:
            is_global = isinstance(name, Buffer) and name.home == "global"
            is_free = name not in defined and not isinstance(code, Nest)
            _require(name in scope or is_global or is_free, user, f"uses '{name.name}' outside its scope")

    def visit(body: Body, scope: Names) -> Names:
        for statement in body:
            inside = scope
            if isinstance(statement, Loop):  # Loops side by side may share a variable, as those of a fission do.
                _require(statement.variable not in scope, statement, "takes a variable that is in use")
                inside = scope | {statement.variable}
            ends = [visit(inner, inside) for inner in statement.bodies]
            require_visible(_statement(statement), ends[0] if isinstance(statement, While) else scope, statement)
            if isinstance(statement, Declare):
                scope |= {statement.buffer}
        return scope

    scope = visit(body, frozenset(outside))
    for result in code.results if isinstance(code, Nest) else ():
        require_visible(_expression(result), scope, result)


def _statement(statement: Statement) -> Names:
    """Checks it, without the statements inside it, and gives the names that it uses."""
    names = frozenset().union(*map(_expression, statement.expressions))
    match statement:
        case Declare(buffer):
            _require(buffer.is_local, statement, "declares a buffer that is no local")
            _require_type(buffer.shape, index, statement, "size")
        case Store(buffer, indices, value, kind):
            _require_type([value], buffer.element, statement, "value")
            _require(not kind or KINDS[kind].takes(value.type), statement, f"cannot reduce {value.type} in that way")
            return names | _expression(Load(buffer, indices))
        case Loop(step=step):
            _require_type([statement.var, *statement.expressions], index, statement, "variable or bound")
            _require(step.number is None or step.number > 0, statement, "has a step that is not positive")
            _require(statement.writes.isdisjoint(names), statement, "has a body that changes its bounds")
            return names.union(statement.no_deps)
        case If(condition) | While(_, condition):
            _require_type([condition], i1, statement, "condition")
        case Effect(op, args, results):
            _require(len(args) == len(inputs(op)), statement, "needs an argument for each input of its op")
            types = tuple(each.element for each in results if not each.shape)
            _require(types == types_of(op.results), statement, "needs a variable of the type of each result")
            return names.union(results)
    return names


def _expression(expr: Expr) -> Names:
    """Checks it and its parts, and gives the names that they use."""
    if (names := _verified.get(expr)) is not None:
        return names
    names = frozenset().union(*map(_expression, expr.parts))
    match expr:
        case Var(name) | Size(name) | Whole(name):
            names = frozenset([name])
        case Load(buffer, indices):
            _require(len(indices) == len(buffer.shape), expr, "has the wrong number of subscripts")
            _require_type(indices, index, expr, "subscript")
            names |= {buffer}
        case Sum():
            _require_type(expr.parts, index, expr, "term")
        case Choice(condition, then, otherwise):
            _require_type([condition], i1, expr, "condition")
            _require_type([otherwise], then.type, expr, "side")
        case Apply(decl, args, type, attrs):
            try:
                check_op(Op(decl, tuple(Value(arg.type) for arg in args), (Value(type),), attrs))
            except VerifyError as error:
                raise AssertionError(f"in '{expr}', {error}") from None
    _verified[expr] = names
    return names


def _require(condition: bool, node: Statement | Expr, fault: str) -> None:
    if not condition:
        raise AssertionError(f"'{heading(node) if isinstance(node, Statement) else node}' {fault}.")


def _require_type(expressions: Iterable[Expr], type: Type, node: Statement | Expr, role: str) -> None:
    for expr in expressions:
        if expr.type is not type:
            _require(False, node, f"has a {role} of type {expr.type}, not {type}")
