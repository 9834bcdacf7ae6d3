"""Which of a function's names may still be read. Only those need one type where paths meet."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import cast

from tensorlab.analysis.dataflow import Flow, Jump, OneOf, Point, Repeat, Step, Touches, live

Names = Set[str]
Scope = ast.FunctionDef | ast.Lambda | ast.ListComp | ast.GeneratorExp


def walk(*nodes: ast.AST | None) -> list[ast.AST]:
    """As `ast.walk`, but it stays out of nested scopes."""
    found = [node for node in nodes if node]
    for node in found:
        if not isinstance(node, Scope):
            found += ast.iter_child_nodes(node)
    return found


def _stored(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.arg(name):
                yield name


def assigned(*nodes: ast.AST) -> list[str]:
    return list(dict.fromkeys(_stored(walk(*nodes))))


def rebound(node: ast.AST) -> set[str]:
    """The names that are assigned other than by `+=` and its like, which change an array in place."""
    updated = {each.target for each in walk(node) if isinstance(each, ast.AugAssign)}
    return set(_stored(each for each in walk(node) if each not in updated))


def _read(*nodes: ast.AST | None) -> set[str]:
    found = walk(*nodes)
    names = {each.id for each in found if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store)}
    return names.union(*(free_names(each) for each in found if isinstance(each, Scope)))


def free_names(scope: Scope) -> set[str]:
    """Those that it reads from the function around it."""
    parts = [*ast.iter_child_nodes(scope)]
    outside = scope.generators[0].iter if isinstance(scope, ast.ListComp | ast.GeneratorExp) else None
    return _read(*parts) - set(assigned(*parts)) | _read(outside)


@dataclass
class LiveNames:
    after: dict[ast.stmt, Names]
    at_head: dict[ast.stmt, Names]
    """At the start of a loop's next iteration, or its end."""


def live_names(function: ast.FunctionDef) -> LiveNames:
    touches: dict[Step, Touches[str]] = {}
    closures = (each for each in walk(*function.body) if isinstance(each, ast.FunctionDef | ast.Lambda))
    captured = _read(*closures)  # Any call may read these.

    def step(node: Step, reads: Iterable[str], writes: Iterable[str] = ()) -> Step:
        touches[node] = Touches({*reads, *captured}, set(writes))
        return node

    def block(body: list[ast.stmt], loop: ast.stmt | None) -> Flow:
        return [[statement(node, loop), Point(node, "after")] for node in body]

    def statement(node: ast.stmt, loop: ast.stmt | None) -> Flow:
        match node:
            case ast.If():
                return [step(node, _read(node.test)), OneOf([block(node.body, loop), block(node.orelse, loop)])]
            case ast.With():
                return [step(node, _read(*node.items)), block(node.body, loop)]
            case ast.For():
                head = step(Point(node, "head"), _read(node.target))
                counter = step(node.target, (), assigned(node.target))
                body = Repeat(head, [counter, block(node.body, node)])
                return [step(node, _read(node.iter)), body, block(node.orelse, loop)]
            case ast.While():
                head = step(Point(node, "head"), _read(node.test))
                return [Repeat(head, block(node.body, node)), block(node.orelse, loop)]
            case ast.Break() | ast.Continue():
                return Jump([Point(loop, "after" if isinstance(node, ast.Break) else "head")])
            case ast.Return() | ast.Raise():
                return [step(node, _read(node)), Jump([])]
            case ast.AugAssign():
                return step(node, [*_read(node), *assigned(node)])
            case ast.AnnAssign(value=None):
                return []
        return step(node, _read(node), assigned(node))

    before = live(block(function.body, None), touches).before

    def at(place: str) -> dict[ast.stmt, Names]:
        points = (each for each in before if isinstance(each, Point) and each.place == place)
        return {cast(ast.stmt, point.node): before[point] for point in points}

    return LiveNames(at("after"), at("head"))
