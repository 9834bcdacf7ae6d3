"""Asking z3 whether conditions can hold together. Only a "no" is certain: a model must still be tried."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorlab.checking.proofs.terms import FALSE, TRUE, T, Term, constant, form_of, rebuilt, subterms, translate
from tensorlab.checking.proofs.work import MAX_EFFORT, LimitError, budget, spend
from tensorlab.ir import UnsupportedError
from tensorlab.ir.loading import uninterrupted

if TYPE_CHECKING:
    from tensorlab.checking.proofs.solving.encoding import Encoding

Model = Callable[[Term], np.generic]
"""Gives the value of an input, or of any integer."""

_SHORTEST_STALL, _LONGEST_STALL = 5, 45
"""The seconds after which a solver gives up. One with little effort must leave time for what comes after it."""
_FIRST_EFFORT, _WORK_PER_QUESTION = 300_000, 200

_SPECIAL, _FEW_TERMS = (0.0, -0.0, -1.0, np.inf, -np.inf, np.nan, 3.0, 0.1), 200

_contexts: ContextVar[list[Any]] = ContextVar("contexts")


@contextmanager
def one_context() -> Iterator[None]:
    """Surrounds many small proofs, which share a context of z3 since making one takes longer than they do.

    Otherwise each has its own, so proofs may run on several threads, and none depends on an earlier one.
    """
    token = _contexts.set([])
    try:
        yield
    finally:
        _contexts.reset(token)


class Solver:
    """Over the reals the inputs are finite, unless it is told that they may be special: NaN or infinite."""

    def __init__(self, is_strict: bool, has_specials: bool = False, effort: int = MAX_EFFORT) -> None:
        self.is_strict, self.has_specials, self.left = is_strict, has_specials, effort
        self._patience = max(_SHORTEST_STALL, _LONGEST_STALL * effort / MAX_EFFORT)
        self._possible, self._impossible = set[Hashable](), set[Hashable]()
        """The forms of earlier questions. An element-wise op asks the same of each element."""
        self._guessed: dict[Term, Term] = {}

    @cached_property
    def _encodings(self) -> list[Encoding]:
        """Many proofs need no solver, and then z3 is not even imported."""
        with uninterrupted():
            import z3

            from tensorlab.checking.proofs.solving.encoding import encodings
        contexts = _contexts.get([])
        contexts += [] if contexts else [z3.Context()]
        return encodings(contexts[0], self.is_strict, self.has_specials)

    @property
    def unknown_functions(self) -> set[str]:
        """Those that it has met, and knows little or nothing of."""
        return self._encodings[-1].words.functions

    def satisfy(self, conditions: Sequence[Term], effort: int = MAX_EFFORT) -> Model | None:
        """The encodings take turns, with ever more effort, since what one cannot decide is often easy in another."""
        spend(len(terms := [*subterms(conditions)]) // 4)
        if FALSE in conditions or (form := form_of(conditions)) in self._impossible:
            return None
        encodings, turn, rough = [each for each in self._encodings if each.integers.suits(terms)], _FIRST_EFFORT, None
        while encodings and (turn := min(turn, effort, self.left // len(encodings))) > 0:
            for encoding in [*encodings]:
                spend(_WORK_PER_QUESTION)
                answer, model, spent = self._ask(encoding, conditions, turn)
                effort -= spent
                if answer == "unsat":
                    self._impossible.add(form)
                    return None
                if model and (encoding.integers.is_exact(terms) or _is_true(conditions, model)):
                    return model
                if answer == "sat" or spent < turn / 2:  # More effort would not help it.
                    rough = model or rough
                    encodings.remove(encoding)
            turn *= 8
        if rough is None:
            raise LimitError("the solver reached its limit of work.")
        return rough

    def _ask(self, encoding: Encoding, conditions: Sequence[Term], effort: int) -> tuple[str, Model | None, int]:
        """A stall ends this solver, as does the end of the whole proof's budget."""
        whole = budget()
        if min(self.left, whole.effort, whole.seconds) <= 0:
            self.left = 0
            return "unknown", None, 0
        job = encoding.job(conditions, min(effort, whole.effort), min(self._patience, whole.seconds))
        start = time.monotonic()
        answer, model, spent = _interruptibly(job, encoding)
        whole.effort, whole.seconds = whole.effort - spent, whole.seconds - (time.monotonic() - start)
        self.left = 0 if answer == "stalled" else self.left - spent
        return answer, model, spent

    def example(self, conditions: Sequence[Term], effort: int) -> Model | None:
        """As `satisfy`. IEEE floats are slow to solve and mostly go wrong at special values, so those come first."""
        terms = [*subterms(conditions)]
        if self.is_strict and len(terms) < _FEW_TERMS and any(term.op == "agrees" for term in terms):
            return next(special_models(conditions, _SPECIAL), None) or self.satisfy(conditions, effort)
        return self.satisfy(conditions, effort)

    def guess(self, term: Term) -> Term:
        """Its value for one arbitrary choice of small, positive inputs."""
        return translate(term, _guess, self._guessed)

    def may_hold(self, conditions: Sequence[Term]) -> bool:
        """In doubt, they may."""
        if all(self.guess(condition) is TRUE for condition in conditions):
            return True
        if (form := form_of(conditions)) not in self._possible:
            with suppress(UnsupportedError):
                if self.example(conditions, 10 * _FIRST_EFFORT) is None:
                    return False
            self._possible.add(form)
        return True


def _guess(term: Term, *args: Term) -> Term:
    """Any function will do for one that NumPy lacks."""
    if (known := rebuilt(term, *args)).op == "constant" or term.dtype.kind == "O":
        return known
    return constant(np.array(1 + known.digest % 9973 / 6007).astype(term.dtype))


def special_models(conditions: Sequence[Term], numbers: Sequence[float]) -> Iterator[Model]:
    """Those in which all the floats are one of these numbers."""
    spend(sum(1 for _ in subterms(conditions)) * len(numbers))
    return (model for number in numbers if _is_true(conditions, model := partial(_special, number)))


def _special(number: float, term: Term) -> Any:
    return np.array(1 if term.dtype.kind in "biu" else number).astype(term.dtype)[()]


def _is_true(conditions: Sequence[Term], model: Model) -> bool:
    """As NumPy computes them."""
    done: dict[Term, Term] = {}

    def value(term: Term, *args: Term) -> Term:
        if term.op == "agrees" and all(arg.op == "constant" for arg in args):
            return constant(args[0] is args[1] or all(np.isnan(arg.value) for arg in args))
        return constant(model(term)) if term.op == "input" else rebuilt(term, *args)

    return all(translate(condition, value, done) is TRUE for condition in conditions)


def _interruptibly(job: Callable[[], T], encoding: Encoding) -> T:
    """z3 works on a thread of its own, so that this one can take Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        started = []
        try:
            with uninterrupted():
                started.append(pool.submit(job))
            return started[0].result()
        finally:
            while wait(started, timeout=0).not_done:  # An interrupt that comes before z3 starts is lost.
                encoding.context.interrupt()
                wait(started, timeout=0.01)
