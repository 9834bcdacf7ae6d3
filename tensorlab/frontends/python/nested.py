"""Functions inside a function, lambdas and comprehensions. Each is read as a helper that also takes its free names."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from tensorlab.frontends.python.frame import Frame
from tensorlab.frontends.python.liveness import assigned
from tensorlab.frontends.python.source import Function
from tensorlab.frontends.python.values import Object
from tensorlab.frontends.python.variables import HIDDEN
from tensorlab.ir import UnsupportedError

_FIRST = "found = best = False"
_BETTER = "item = ITEM\nif not found or item {} best: best = item\nfound = True"
_BEST = "if not found: raise ERROR('the sequence is empty')\nreturn best"

_CONSUMERS: dict[object, tuple[str, str, str]] = {
    sum: ("total = 0", "total = total + ITEM", "return total"),
    any: ("", "if ITEM: return True", "return False"),
    all: ("", "if not ITEM: return False", "return True"),
    max: (_FIRST, _BETTER.format(">"), _BEST),
    min: (_FIRST, _BETTER.format("<"), _BEST),
    list: ("comprehension = []", "comprehension = comprehension + [ITEM]", "return comprehension"),
    tuple: ("comprehension = ()", "comprehension = comprehension + (ITEM,)", "return comprehension"),
}
"""What each does before the loops of a comprehension, for each item, and after them."""


class Unrolled(ast.For):
    """A loop that makes a list, whose length the reader must know."""


@dataclass(frozen=True, eq=False)
class Nested:
    node: ast.FunctionDef
    free: Set[str]
    frame: Frame
    """That of the function around it."""
    look_up: Callable[[str], Object]

    @property
    def function(self) -> Function:
        return self.frame.function.nested(self.node, assigned(*ast.iter_child_nodes(self.node)))

    @property
    def signature(self) -> inspect.Signature:
        args = self.node.args
        is_plain = not (args.posonlyargs or args.kwonlyargs or args.vararg or args.kwarg or args.defaults)
        if self.node.decorator_list or not is_plain:
            raise UnsupportedError("a function inside a function can have only plain parameters, and no decorator.")
        return inspect.Signature([inspect.Parameter(x.arg, inspect.Parameter.POSITIONAL_OR_KEYWORD) for x in args.args])

    def captured(self) -> dict[str, Object]:
        """As in Python, a name has the value that it has at the call."""
        return {name: self.look_up(name) for name in sorted(self.free & self.frame.names.keys())}


Inline = Callable[[FunctionType | Nested, Sequence[Object], dict[str, Object]], Object]
"""Gives what a call of a helper function returns, for these arguments and keywords."""


def of_lambda(node: ast.Lambda) -> ast.FunctionDef:
    return _function(node, node.args, [ast.Return(node.body)])


def consumes(function: object, node: ast.ListComp | ast.GeneratorExp) -> bool:
    """`any` and `all` stop early, which the making of a list does not."""
    known = (each for each in _CONSUMERS if isinstance(node, ast.GeneratorExp) or each not in (any, all))
    return any(function is each for each in known)


def of_comprehension(node: ast.ListComp | ast.GeneratorExp, consumer: object) -> ast.FunctionDef:
    """The function that computes `consumer(node)`."""
    before, body, after = (_Filler(node.elt).visit(ast.parse(text)).body for text in _CONSUMERS[consumer])
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = [ast.If(test, body, [])]
        body = [(Unrolled if consumer in (list, tuple) else ast.For)(clause.target, clause.iter, body, [])]
    return _function(node, ast.arguments([], [], None, [], [], None, []), [*before, *body, *after])


def _function(at: ast.expr, parameters: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    function = ast.FunctionDef(name="<lambda>", args=parameters, body=body, decorator_list=[])
    return ast.fix_missing_locations(ast.copy_location(function, at))


class _Filler(ast.NodeTransformer):
    """Puts the item into a template, whose own names it hides from the user's."""

    def __init__(self, item: ast.expr) -> None:
        error: Object = ValueError  # As an object, since its name may mean something else in the user's code.
        self.holes = {"ITEM": item, "ERROR": ast.Constant(error)}

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name):
            return self.holes.get(node.id) or ast.Name(f"{HIDDEN}{node.id}", node.ctx)
        return ast.copy_location(self.generic_visit(node), self.holes["ITEM"])
