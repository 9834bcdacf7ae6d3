"""The attributes that are made of affine expressions: maps and integer sets."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from tensorlab.ir.affine import AffineExpr, Dim, Variable, as_expr, flattened
from tensorlab.ir.attributes import Attribute
from tensorlab.ir.errors import Error, counted


@dataclass(frozen=True, eq=False, repr=False)
class AffineFunction(Attribute):
    """What maps and sets share: expressions over so many dimensions and symbols."""

    dims: int
    symbols: int
    results: tuple[AffineExpr, ...]

    def __post_init__(self) -> None:
        vars(self).update(results=tuple(flattened(as_expr(expr)) for expr in self.results))
        for variable in self.variables:
            if not 0 <= variable.position < (self.symbols if variable.is_symbolic else self.dims):
                has = f"{counted(self.dims, 'dimension')} and {counted(self.symbols, 'symbol')}"
                raise Error(f"there is no {variable} among {has}.")

    @property
    def inputs(self) -> int:
        """How many operands it takes: the dimensions, and then the symbols."""
        return self.dims + self.symbols

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """Those that it uses, in the order in which they are first written."""
        return tuple(dict.fromkeys(part for expr in self.results for part in expr.walk() if isinstance(part, Variable)))

    def evaluate(self, *inputs: Any) -> tuple[Any, ...]:
        return tuple([expr.evaluate(inputs[: self.dims], inputs[self.dims :]) for expr in self.results])

    def _spell_inputs(self) -> str:
        dims, symbols = (", ".join(f"{v}{n}" for n in range(k)) for v, k in (("d", self.dims), ("s", self.symbols)))
        return f"({dims})[{symbols}]" if symbols else f"({dims})"


class AffineMap(AffineFunction):
    """`affine_map<(d0)[s0] -> (d0 + s0, 0)>` is `AffineMap(1, 1, (Dim(0) + Symbol(0), Constant(0)))`."""

    @staticmethod
    @lru_cache(maxsize=64)
    def identity(rank: int) -> AffineMap:
        return AffineMap(rank, 0, tuple(map(Dim, range(rank))))

    @staticmethod
    @lru_cache(maxsize=1024)
    def constant(number: int) -> AffineMap:
        return AffineMap(0, 0, (as_expr(number),))

    @property
    def is_identity(self) -> bool:
        return self.results == tuple(map(Dim, range(self.dims)))

    def spell(self) -> str:
        return f"affine_map<{self._spell_inputs()} -> ({', '.join(map(str, self.results))})>"


@dataclass(frozen=True, eq=False, repr=False)
class IntegerSet(AffineFunction):
    """The points at which each of the `results` is zero, if it is one of the `equalities`, or else not negative."""

    equalities: tuple[bool, ...]

    def spell(self) -> str:
        pairs = zip(self.results, self.equalities, strict=True)
        constraints = ", ".join(f"{expr} {'==' if is_equality else '>='} 0" for expr, is_equality in pairs)
        return f"affine_set<{self._spell_inputs()} : ({constraints})>"
