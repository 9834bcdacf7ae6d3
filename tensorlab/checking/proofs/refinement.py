"""Whether the second program refines the first: wherever the first runs to its end, it does too, with equal outputs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tensorlab.checking.arrays import is_integer
from tensorlab.checking.observation import Arguments, Subject
from tensorlab.checking.proofs.execution.cases import Case, Impossible, all_cases
from tensorlab.checking.proofs.execution.machine import SymbolicMachine
from tensorlab.checking.proofs.reals import are_equal
from tensorlab.checking.proofs.reals.extended import is_float
from tensorlab.checking.proofs.solving.solver import Model, Solver, special_models
from tensorlab.checking.proofs.solving.sweeping import Pair, swept, swept_integers
from tensorlab.checking.proofs.symbolic import Symbolic, any_term, mapped, terms_of, told_by, unknowns
from tensorlab.checking.proofs.terms import (
    TRUE,
    Term,
    any_of,
    apply,
    constant,
    difference,
    rebuilt,
    subterms,
    translate,
)
from tensorlab.checking.proofs.work import MAX_EFFORT, LimitError
from tensorlab.checking.values import Shape, width_of
from tensorlab.ir import ShapedType, Type, UnsupportedError
from tensorlab.ir.machine import Array

Outputs = dict[str, Array]

_BRIEF = MAX_EFFORT // 10
_EDGES_OF_DOMAINS = 0.0, -1.0, 1.0


class Question(NamedTuple):
    """Conditions under which the programs would differ."""

    conditions: list[Term]
    pair: tuple[Term, Term] | None = None
    """The two numbers that differ there, unless it is the second program that fails."""


class Refinement:
    """For arguments of these shapes. It holds if no question can be satisfied, and no `doubt` is left."""

    def __init__(
        self,
        first: Subject,
        second: Subject,
        types: Sequence[Type],
        shapes: Sequence[Shape],
        solver: Solver,
        given: Term = TRUE,
    ) -> None:
        self.first, self.second, self.solver, self.given = first, second, solver, given
        self.args = tuple(map(any_value, range(len(types)), types, shapes))
        self.doubt = ""
        self.is_vacuous = True
        """Whether no input is known on which the first program gives anything but an error or NaN."""
        self.may_fail = False

    def questions(self) -> Iterator[Question]:
        for case in all_cases(self.solver):
            case.assume(self.given)
            yield from self._in_case(case)
            self.doubt = self.doubt or case.doubt

    def _in_case(self, case: Case) -> Iterator[Question]:
        first, expected = self.run(self.first, case)
        self.may_fail |= bool(first.failures)
        if expected is None:
            return
        self.is_vacuous = self.is_vacuous and not self.solver.may_hold([*case.facts, self._has_a_number(expected)])
        second, got = self.run(self.second, case)
        for count, condition in second.failures:
            yield Question([*case.facts[:count], condition])
        if got is None:
            return
        for name in (expected.keys() ^ got.keys()) & (untouched := self._untouched()).keys():
            expected, got = {name: untouched[name], **expected}, {name: untouched[name], **got}
        if _layout(expected) != _layout(got):
            yield Question([*case.facts])
            return
        pairs = (zip(terms_of(expected[name]).flat, terms_of(got[name]).flat, strict=True) for name in expected)
        for pair in unequal((each for row in pairs for each in row), self.solver):
            yield Question([*case.facts, difference(*pair)], pair)

    def _has_a_number(self, outputs: Outputs) -> Term:
        """Over the reals a NaN is no result. The first and the last element of each output stand for all."""
        ends = [output.ravel()[[0, -1]] for output in outputs.values() if output.size]
        return any_of(any_term(end == end) for end in ends) if ends and not self.solver.is_strict else TRUE

    def _untouched(self) -> Outputs:
        return {f"argument {at}": arg for at, arg in enumerate(self.args)}

    def run(self, subject: Subject, case: Case) -> tuple[SymbolicMachine, Outputs | None]:
        """No outputs if the program fails on all the inputs of the case."""
        signature = subject.signature
        machine = SymbolicMachine(signature.program, case, self.solver.is_strict)
        machine.op = machine.function = signature.function
        args = [*self.args, *map(_any_destination, range(len(subject.destinations)), subject.destinations)]
        values = [
            signature.memref(at, arg, machine.memory.hold) if at in signature.memrefs else arg
            for at, arg in enumerate(args)
        ]
        with np.errstate(all="ignore"), told_by(machine.tell), suppress(Impossible):
            results = map(machine.hand_over, machine.invoke(signature.function, tuple(values)), signature.results)
            outputs = {f"result {at}": result for at, result in enumerate(results)}
            changed = [at for at in signature.writable if values[at].allocation.changed]
            outputs |= {f"argument {at}": machine.load(values[at]) for at in changed}
            for at, (text, printed) in enumerate(machine.printed):
                outputs |= {f"print {at} [{place}] {text}": x for place, x in enumerate([np.True_, *printed])}
            return machine, subject.as_the_other(outputs, args)
        return machine, None

    def counterexamples(self, question: Question) -> Iterator[Arguments]:
        """Arguments that may show a difference. Real numbers may differ by less than rounding, so it asks for more."""
        if (found := self._satisfying(question.conditions)) is None:
            return
        yield found
        if question.pair and not self.solver.is_strict and is_float(question.pair[0]):
            for model in special_models(question.conditions, _EDGES_OF_DOMAINS):
                yield self._arguments(model, question.conditions)
            a, b = (Symbolic(np.asarray(term, object), term.dtype) for term in question.pair)
            for is_plain in b != b, abs(a - b) > (abs(a) + abs(b) + 1) / 64:
                with suppress(LimitError):
                    if args := self._satisfying([*question.conditions, any_term(is_plain & (abs(a) < 1000))], _BRIEF):
                        yield args

    def _satisfying(self, conditions: list[Term], effort: int = MAX_EFFORT) -> Arguments | None:
        model = self.solver.example(conditions, effort)
        return None if model is None else self._arguments(model, conditions)

    def _arguments(self, model: Model, conditions: list[Term]) -> Arguments:
        used, done = set(subterms(conditions)), dict[Term, Term]()

        def computed(term: Term, *args: Term) -> Term:
            if term.op == "input":
                return constant(model(term) if term in used else 0, term.dtype)
            return rebuilt(term, *args)

        with np.errstate(all="ignore"):
            return tuple(mapped(lambda x: translate(x, computed, done), arg, dtype=arg.dtype) for arg in self.args)

    def may_overflow(self, question: Question, args: Arguments) -> bool:
        """Or underflow. If not, an infinity or a NaN among the results is there over the reals too."""
        known = zip(self.args, args, strict=True)
        done = {x: y for each in known for x, y in zip(*(terms_of(side).flat for side in each), strict=True)}
        for root in question.pair or ():
            translate(root, rebuilt, done)
        return not question.pair or any(
            _leaves_the_range(done[term], term.op, [done[arg] for arg in term.args])
            for term in subterms(question.pair)
            if term.args and is_float(term)
        )


def _leaves_the_range(result: Term, op: str, args: Sequence[Term]) -> bool:
    """Whether ordinary numbers gave an infinity or a zero that is not exact. In doubt, they did."""
    if any(term.op != "constant" for term in (result, *args)):
        return True
    is_lost = np.isinf(result.value) or (result.value == 0 and op in ("multiply", "divide", "exp", "exp2", "power"))
    return bool(is_lost) and all(np.isfinite(arg.value) and arg.value != 0 for arg in args)


def any_value(name: Hashable, type: Type, shape: Shape) -> Array:
    """An integer that is narrower than its storage has copies of its sign in the spare bits."""
    if type.scalar.storage is None:
        raise UnsupportedError(f"an argument has the type {type}, and a proof knows only numbers.")
    value = unknowns(name, shape, type.dtype)
    spare = 8 * type.dtype.itemsize - width_of(type.scalar) if is_integer(type) and type.dtype != bool else 0
    return value << spare >> spare if spare else value


def _any_destination(at: int, type: ShapedType) -> Array:
    if not type.is_static:
        raise UnsupportedError(f"a result goes to a {type}, whose size is open.")
    return any_value(("destination", at), type, type.static_shape)


def unequal(pairs: Iterable[Pair], solver: Solver) -> list[Pair]:
    """Without those that have one normal form. It keeps the laws of integers, but not those of IEEE floats."""
    pairs = [(a, b) for a, b in dict.fromkeys(pairs) if a is not b]
    kinds = {term.dtype.kind for term in subterms(term for pair in pairs for term in pair)}
    if solver.is_strict and not kinds <= {*"biuO"}:
        return swept(pairs, solver, solver.guess)
    done: dict[Term, Term] = {}
    plain = pairs
    if kinds & {*"iu"}:
        plain = [(translate(a, _as_arithmetic, done), translate(b, _as_arithmetic, done)) for a, b in pairs]
    pairs = [pair for pair, is_equal in zip(pairs, are_equal(plain, solver.has_specials), strict=True) if not is_equal]
    return swept_integers(pairs) if kinds <= {*"biu"} else pairs


def _as_arithmetic(term: Term, *args: Term) -> Term:
    """Flipping all the bits of an integer and shifting it left are polynomials too."""
    if term.dtype.kind in "iu":
        ones = constant(~term.dtype.type(0))
        if term.op == "left_shift":
            return apply("multiply", args[0], apply("left_shift", constant(1, term.dtype), args[1]))
        if term.op == "invert" or (term.op == "bitwise_xor" and ones in args):
            return apply("subtract", ones, next((arg for arg in args if arg is not ones), ones))
    return rebuilt(term, *args)


def _layout(outputs: Outputs) -> dict[str, Hashable]:
    return {name: (output.shape, output.dtype) for name, output in outputs.items()}
