"""Which of a function's names may still be read. Only those need one type where paths meet."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Set

Names = Set[str]


def _names(nodes: Iterable[ast.AST | None], context: type[ast.expr_context]) -> list[str]:
    found = (each for node in nodes if node for each in ast.walk(node) if isinstance(each, ast.Name))
    return [name.id for name in found if isinstance(name.ctx, context)]


def assigned(node: ast.AST) -> list[str]:
    return list(dict.fromkeys(_names([node], ast.Store)))


def rebound(node: ast.AST) -> set[str]:
    """The names that are assigned other than by `+=` and its like, which change an array in place."""
    updated = {each.target for each in ast.walk(node) if isinstance(each, ast.AugAssign)}
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name) and each not in updated)
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _read(*nodes: ast.AST | None) -> set[str]:
    return set(_names(nodes, ast.Load))


class Liveness:
    def __init__(self, function: ast.FunctionDef) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        """At the start of a loop's next trip, or its end."""
        self._exposed: dict[ast.stmt, Names] = {}
        self._block(function.body, set(), {})

    def _block(self, body: list[ast.stmt], live: Names, exits: Mapping[type, Names]) -> Names:
        for node in reversed(body):
            self.after[node] = live
            live = self._before(node, live, exits)
        return live

    def _before(self, node: ast.stmt, after: Names, exits: Mapping[type, Names]) -> Names:
        match node:
            case ast.If():
                return _read(node.test) | self._block(node.body, after, exits) | self._block(node.orelse, after, exits)
            case ast.With():
                return _read(*node.items) | self._block(node.body, after, exits)
            case ast.For() | ast.While():
                return self._before_loop(node, after, exits)
            case ast.Break() | ast.Continue():
                return exits.get(type(node), set())
            case ast.Return() | ast.Raise():
                return _read(node)
            case ast.AugAssign():
                return after | _read(node) | set(assigned(node))
            case ast.AnnAssign(value=None):
                return after
        return (after - set(assigned(node))) | _read(node)

    def _before_loop(self, node: ast.For | ast.While, after: Names, exits: Mapping[type, Names]) -> Names:
        if node not in self._exposed:  # What a trip reads before it writes. Kept, or nests would take exponential time.
            body = self._block(node.body, set(), {})
            is_for = isinstance(node, ast.For)
            header = node.target if isinstance(node, ast.For) else node.test
            self._exposed[node] = _read(header) | (body - set(assigned(header)) if is_for else body)
        head = self.at_head[node] = self._exposed[node] | self._block(node.orelse, after, exits)
        self._block(node.body, head, {ast.Break: after, ast.Continue: head})
        return head | _read(node.iter) if isinstance(node, ast.For) else head
