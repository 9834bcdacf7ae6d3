"""What the ways of writing numbers for z3 have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import z3

from tensorlab.checking.proofs.terms import DType, Term

Formula: TypeAlias = Any
"""An expression of z3."""


class Vocabulary:
    """The names that an encoding has given out, and what it has said about them."""

    def __init__(self, context: z3.Context) -> None:
        self.context = context
        self.axioms: list[Formula] = []
        """Those about the term that is being written."""
        self.functions: set[str] = set()
        """Those that it has left uninterpreted, in whole or in part."""
        self._numbers: dict[Hashable, int] = {}

    def call(self, name: Hashable, sort: z3.SortRef, *args: Formula) -> Formula:
        """A function of which nothing is known. Without arguments, it is a variable."""
        number = self._numbers.setdefault(name, len(self._numbers))
        return z3.Function(f"f{number}", *(arg.sort() for arg in args), sort)(*args)


class Theory:
    """One kind of number. An op that is neither in `ops` nor a method, or that gives `None`, is uninterpreted."""

    ops: ClassVar[Mapping[str, Callable[..., Formula]]] = {}
    """Functions of the operands. A method of an op's name also gets the term."""

    def __init__(self, words: Vocabulary) -> None:
        self.words, self.context = words, words.context

    def sort(self, dtype: DType) -> z3.SortRef:
        raise NotImplementedError

    def apply(self, term: Term, *args: Any) -> Any:
        if term.op in self.ops:
            return self.ops[term.op](*args)
        method = getattr(self, f"_{term.op}", None)
        return method(term, *args) if method else None

    def unknown(self, term: Term) -> Any:
        return self.uninterpreted(term, term, [])

    def uninterpreted(self, name: Hashable, term: Term, args: Sequence[Formula]) -> Any:
        return self.words.call(name, self.sort(term.dtype), *args)

    def where(self, condition: Formula, a: Any, b: Any) -> Any:
        return z3.If(condition, a, b)
