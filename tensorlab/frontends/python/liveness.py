"""Which of a function's names may still be read. Only those need one type where paths meet."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import cast

from tensorlab.analysis.dataflow import Flow, Jump, OneOf, Point, Repeat, Step, Touches, live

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


@dataclass
class LiveNames:
    after: dict[ast.stmt, Names]
    at_head: dict[ast.stmt, Names]
    """At the start of a loop's next iteration, or its end."""


def live_names(function: ast.FunctionDef) -> LiveNames:
    touches: dict[Step, Touches[str]] = {}

    def step(node: Step, reads: Iterable[str], writes: Iterable[str] = ()) -> Step:
        touches[node] = Touches(set(reads), set(writes))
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
                head, counter = (
                    step(Point(node, "head"), _read(node.target)),
                    step(node.target, (), assigned(node.target)),
                )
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
