"""Terms as formulas of z3. An encoding is a way to write integers, and a way to write floats."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import z3

from tensorlab.checking.proofs.solving.floats import Ieee, Reals, SpecialReals
from tensorlab.checking.proofs.solving.integers import BitVectors, Integers
from tensorlab.checking.proofs.solving.theory import Formula, Theory, Vocabulary
from tensorlab.checking.proofs.terms import BOOL, DType, Term, subterms, translate
from tensorlab.checking.proofs.work import spend
from tensorlab.ir import UnsupportedError

_WORK_PER_FORMULA = 20


class Booleans(Theory):
    ops = {"bitwise_and": z3.And, "bitwise_or": z3.Or, "bitwise_xor": z3.Xor, "invert": z3.Not}  # noqa: RUF012

    def sort(self, dtype: DType) -> z3.SortRef:
        return z3.BoolSort(self.context)

    def constant(self, number: np.generic) -> Formula:
        return z3.BoolVal(bool(number), self.context)

    def number(self, model: z3.ModelRef, formula: Formula, dtype: DType) -> np.generic:
        return np.bool_(z3.is_true(model.eval(formula, True)))


class Encoding:
    def __init__(self, context: z3.Context, integers: type[BitVectors | Integers], floats: type[Ieee | Reals]) -> None:
        self.context, self.words = context, Vocabulary(context)
        self.booleans, self.integers, self.floats = Booleans(self.words), integers(self.words), floats(self.words)
        self._done: dict[Term, Any] = {}
        self._axioms: dict[Term, list[Formula]] = {}

    def _theory(self, dtype: DType) -> Any:
        if dtype.kind == "c":
            raise UnsupportedError("the solver has no complex numbers.")
        return self.booleans if dtype == BOOL else self.integers if dtype.kind in "iuO" else self.floats

    def formula(self, term: Term) -> Any:
        return translate(term, self._with_axioms, self._done)

    def axioms(self, terms: Sequence[Term]) -> list[Formula]:
        """Of terms that have been written."""
        return [each for term in subterms(terms) for each in self._axioms[term]]

    def _with_axioms(self, term: Term, *args: Any) -> Any:
        self._axioms[term] = self.words.axioms = []
        return self._written(term, *args)

    def _written(self, term: Term, *args: Any) -> Any:
        spend(_WORK_PER_FORMULA)
        own = self._theory(term.dtype)
        if term.op == "constant":
            return own.constant(term.value)
        if term.op == "input":
            return own.unknown(term)
        if term.op == "where":
            return own.where(*args)
        if term.op in ("astype", "view"):
            found = self._converted(term, *args)
        else:
            found = None if term.op == "call" else self._theory(term.args[0].dtype).apply(term, *args)
        if found is None:  # All that is known of the function is that equal arguments give equal results.
            self.words.functions.add(f"@{term.value[0]}" if term.op == "call" else term.op)
            parts = [part for arg in args for part in (arg if isinstance(arg, tuple) else [arg])]
            name: Hashable = term.op, term.value, term.dtype, *(arg.dtype for arg in term.args)
            return own.uninterpreted(name, term, parts)
        return found

    def _converted(self, term: Term, x: Any) -> Any:
        (operand,), target = term.args, term.dtype
        source, own = self._theory(operand.dtype), self._theory(target)
        if source is self.booleans:
            return own.where(x, *(own.constant(target.type(number)) for number in (1, 0)))
        if own is self.booleans:
            return z3.Not(source.equal(x, source.constant(operand.dtype.type(0))))
        if source is self.integers:
            return own.resized(x, operand.dtype, target) if own is source else own.from_integer(term, x, source)
        return own.resized(term, x) if own is source else source.to_integer(term, x, own)

    def job(self, conditions: Sequence[Term], effort: int, seconds: float) -> Callable[[], tuple[str, Any, int]]:
        """What gives z3's answer, which may be "stalled", a model if there is one, and the effort that it took."""
        solver = z3.Solver(ctx=self.context)
        solver.set(rlimit=effort, timeout=math.ceil(1000 * seconds), ctrl_c=False)
        solver.add(*map(self.formula, conditions), *self.axioms(conditions))

        def solve() -> tuple[str, Any, int]:
            before = _effort_so_far(solver)
            answer = solver.check()
            model = partial(self._value, solver.model()) if answer == z3.sat else None
            has_stalled = answer == z3.unknown and solver.reason_unknown() == "timeout"
            return "stalled" if has_stalled else str(answer), model, _effort_so_far(solver) - before

        return solve

    def _value(self, model: z3.ModelRef, term: Term) -> np.generic:
        number: np.generic = self._theory(term.dtype).number(model, self.formula(term), term.dtype)
        return number


def _effort_so_far(solver: z3.Solver) -> int:
    statistics = solver.statistics()
    return int(statistics.get_key_value("rlimit count")) if "rlimit count" in statistics.keys() else 0  # noqa: SIM118


def encodings(context: z3.Context, is_strict: bool, has_specials: bool) -> list[Encoding]:
    floats = Ieee if is_strict else SpecialReals if has_specials else Reals
    return [Encoding(context, integers, floats) for integers in (Integers, BitVectors)]
