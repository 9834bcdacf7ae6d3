"""Expressions and statements as Python would spell them, for messages and diagrams."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from tensorlab.loops.arithmetic import known
from tensorlab.loops.expressions import Apply, Choice, Expr, Load, Size, Sum, Var, Whole
from tensorlab.loops.statements import Declare, Effect, If, Loop, Scope, Statement, Store, While

_SIGNS = {"addf": "+", "addi": "+", "subf": "-", "subi": "-", "mulf": "*", "muli": "*", "divf": "/"}
_SIGNS |= {"floordivsi": "//", "andi": "&", "ori": "|", "xori": "^"}
_CHAINS = {"+", "-"}, {"*", "/"}
"""Signs that group to the left, so that `a + b - c` needs no parentheses."""
_TESTS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_CALLS = {"minsi": "min", "maxsi": "max", "absf": "abs"}
_UPDATES = {None: "=", "add": "+=", "mul": "*=", "and": "&=", "or": "|="}

_MAX_DEPTH = 8
"""A tree that shares its parts can be exponentially long when it is spelled out."""


def spell(expr: Expr, depth: int = 0) -> str:
    def inner(part: Expr) -> str:
        return spell(part, depth + 1)

    def operand(part: Expr) -> str:
        while isinstance(part, Apply) and part.name in ("arith.index_cast", "arith.extsi"):
            part = part.args[0]
        is_infix = isinstance(part, Choice) or (isinstance(part, Sum) and part.terms) or _sign_of(part)
        return f"({inner(part)})" if is_infix else inner(part)

    if (number := known(expr)) is not None:
        return f"{number:g}" if isinstance(number, float) else str(number)
    if depth > _MAX_DEPTH and expr.parts:
        return "..."
    match expr:
        case Var(value):
            return value.name or "arg"
        case Size(argument, axis):
            return f"{argument.name or 'arg'}.shape[{axis}]"
        case Whole(buffer) | Load(buffer, ()):
            return repr(buffer)
        case Load(buffer, indices):
            return f"{buffer}[{', '.join(map(inner, indices))}]"
        case Choice(condition, then, otherwise):
            return f"{operand(then)} if {inner(condition)} else {operand(otherwise)}"
        case Sum(terms, offset):
            pieces = [(scale, f"{abs(scale)} * " * (abs(scale) != 1) + operand(term)) for term, scale in terms]
            pieces += [(offset, str(abs(offset)))] if offset else []
            text = "".join(f" {'-' if scale < 0 else '+'} {piece}" for scale, piece in pieces)
            return text[3:] if text[1] == "+" else f"-{text[3:]}"
        case Apply(decl, args):
            name = decl.name.rpartition(".")[2]
            if sign := _sign_of(expr):
                is_chain = any({sign, _sign_of(args[0])} <= level for level in _CHAINS)
                return f"{inner(args[0]) if is_chain else operand(args[0])} {sign} {operand(args[1])}"
            if name in ("index_cast", "extsi"):
                return inner(args[0])
            if name == "negf":
                return f"-{operand(args[0])}"
            return f"{_CALLS.get(name, name)}({', '.join(map(inner, args))})"
    return "constant"


def _sign_of(expr: Expr) -> str | None:
    if not isinstance(expr, Apply) or not expr.name.startswith("arith."):
        return None
    return _TESTS.get(expr.attr("predicate")[-2:]) if "predicate" in expr.attrs else _SIGNS.get(expr.name[6:])


def heading(statement: Statement) -> str:
    """The statement without those inside it."""
    match statement:
        case Store(_, _, value, reduction):
            return f"{statement.target} {_UPDATES.get(reduction, f'{reduction}=')} {value}"
        case Declare(buffer):
            return f"{buffer}: {buffer.element}{list(buffer.shape) or ''}"
        case Loop(_, start, stop, _, step):
            bounds = [start, stop, step] if step.number != 1 else [start, stop] if start.number != 0 else [stop]
            return f"for {statement.var} in range({', '.join(map(repr, bounds))})"
        case If(condition):
            return f"if {condition}"
        case While(_, condition):
            return f"while {condition}"
        case Scope(op, args):
            return f"with {op.name}({', '.join(map(repr, args))})"
    assert isinstance(statement, Effect)
    results = f"{', '.join(map(repr, statement.results))} = " if statement.results else ""
    return f"{results}{statement.op.name}({', '.join(map(repr, statement.args))})"


def listing(body: Iterable[Statement], note: Callable[[Statement], str] | None = None) -> str:
    """With what `note` says of each statement in the left margin."""
    lines = [(note(statement) if note and statement else "", text) for statement, text in _lines(body)]
    width = max([len(margin) + 2 for margin, _ in lines if margin], default=0)
    return "\n".join(margin.ljust(width) + text for margin, text in lines)


def _lines(body: Iterable[Statement]) -> Iterator[tuple[Statement | None, str]]:
    for statement in body:
        headings = [heading(statement), "else"] if not isinstance(statement, While) else ["do", heading(statement)]
        if not statement.bodies:
            yield statement, headings[0]
        for title, inner in zip(headings, statement.bodies, strict=False):
            if inner or title not in ("else", "do"):
                yield None if title in ("else", "do") else statement, f"{title}:"
                yield from ((each, f"    {line}") for each, line in _lines(inner))
