"""The chain rule within one expression: each load becomes an update of that element's gradient."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from tensorlab.autodiff.loops.activity import sources
from tensorlab.autodiff.loops.derivatives import operand_gradients, plus, sides_of
from tensorlab.ir import Location
from tensorlab.loops import Apply, Body, Buffer, Declare, Expr, If, Load, Statement, Store
from tensorlab.loops.arithmetic import constant, negation


def pull_back(expr: Expr, gradient: Expr, adjoints: Mapping[Buffer, Buffer], location: Location) -> Body:
    """Adds `gradient` times the expression's derivative to the adjoint of each element that it reads."""
    return _Pullback(expr, adjoints, location, None).statements(gradient)


@lru_cache(maxsize=1024)
def sure_parts(expr: Expr) -> frozenset[Expr]:
    """The parts whose values count whichever way its choices go."""
    if not sources(expr):
        return frozenset()
    if sides := sides_of(expr):
        return (sure_parts(sides[1]) & sure_parts(sides[2])) | {expr}
    return frozenset([expr]).union(*map(sure_parts, () if isinstance(expr, Load) else expr.parts))


class _Pullback:
    """Handles the sure parts of an expression. Each side of a choice gets a pullback of its own, inside a branch,
    so that a side that is not taken adds nothing: not even zero times infinity."""

    def __init__(
        self, root: Expr, adjoints: Mapping[Buffer, Buffer], location: Location, around: _Pullback | None
    ) -> None:
        self.root, self.adjoints, self.location, self.around = root, adjoints, location, around
        self.gradients: dict[Expr, Expr] = {}
        self.variables: dict[Expr, Buffer] = {}
        """For the parts that also get gradient from inside a branch."""
        self.body: list[Statement] = []

    def statements(self, gradient: Expr) -> Body:
        self._add(self.root, gradient)
        for part in reversed(list(self.root.walk())):
            if part in self.gradients:
                self._pass_on(part, self.gradients[part])
        return tuple(self.body)

    def _add(self, part: Expr, share: Expr) -> None:
        if not sources(part).isdisjoint(self.adjoints):
            self.gradients[part] = plus(self.gradients[part], share) if part in self.gradients else share

    def _pass_on(self, part: Expr, gradient: Expr) -> None:
        if isinstance(part, Load):
            self.body.append(Store(self.adjoints[part.buffer], part.indices, gradient, "add", location=self.location))
        elif variable := self.around and self.around.variable_for(part):
            self.body.append(Store(variable, (), gradient, "add", location=self.location))
        elif sides := sides_of(part):
            then, otherwise = (
                _Pullback(side, self.adjoints, self.location, self).statements(gradient) for side in sides[1:]
            )
            branch = (sides[0], then, otherwise) if then else (negation(sides[0]), otherwise, ())
            self.body.append(If(*branch, location=self.location))
        else:
            assert isinstance(part, Apply)
            for operand, share in operand_gradients(part, gradient):
                self._add(operand, share)

    def variable_for(self, part: Expr) -> Buffer | None:
        """Where a branch leaves its share for a part that is handled once, after the branch."""
        if part not in sure_parts(self.root):
            return self.around.variable_for(part) if self.around else None
        if part not in self.variables:
            hint = getattr(part, "hint", None)
            variable = self.variables[part] = Buffer(hint and f"d{hint}", part.type)
            self.body += [Declare(variable), Store(variable, (), constant(0.0, part.type))]
            self._add(part, variable[()])
        return self.variables[part]
