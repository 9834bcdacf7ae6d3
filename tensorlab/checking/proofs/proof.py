"""The proof for one function: it asks the questions, replays what the solver finds, and says what it covers."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from tensorlab.checking.arrays import is_inexact, is_integer, static_shape
from tensorlab.checking.conventions import common_inputs
from tensorlab.checking.equivalence import Experiment
from tensorlab.checking.gradients import have_other_rules
from tensorlab.checking.hints import Hints
from tensorlab.checking.inputs import Generator
from tensorlab.checking.observation import Arguments
from tensorlab.checking.options import Options
from tensorlab.checking.proofs.execution.externals import externals_of, with_bodies
from tensorlab.checking.proofs.refinement import Refinement
from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.terms import TRUE, Term, subterms
from tensorlab.checking.proofs.work import MAX_EFFORT, limited
from tensorlab.checking.tolerance import Tolerance
from tensorlab.checking.trials import Judge, Trial
from tensorlab.checking.verdict import NoProofError, Verdict
from tensorlab.dialects.linalg.structure import structure_of
from tensorlab.ir import (
    Error,
    MemRefType,
    Module,
    Op,
    RunError,
    ShapedType,
    Type,
    UnsupportedError,
    counted,
    is_speculatable,
    listed,
)
from tensorlab.ir.effects import function_run_by, is_call
from tensorlab.ir.loading import loading_jax

_BIT_FOR_BIT = Tolerance(strict=True, rtol=0, atol=0)
_SEARCH_EFFORT = 0.1
_BRIEF_EFFORT = MAX_EFFORT // 30
_MAX_EXPANDED, _MAX_EXPANDED_REALS = 20_000, 200
"""A program whose ops read more elements than this is first cut. Formulas in real numbers get hard far sooner."""
_LARGE = 60
"""Before the solver gets more terms than this, a few trials look for a difference."""


def proof_of(a: Module, b: Module, options: Options, given: Term = TRUE, is_brief: bool = False) -> Verdict:
    """For the arguments that meet the `given` condition, in which `unknowns(at, ...)` stands for argument `at`.

    A proof that `is_brief` gives the solver little effort, since the caller has another way to go on.
    """
    proof = _Proof(a, b, options, given, _BRIEF_EFFORT if is_brief else MAX_EFFORT)
    size = _size_of(a)
    limit = _MAX_EXPANDED_REALS if _has_floats(a) and not options.is_strict else _MAX_EXPANDED
    if (verdict := proof.by_cutting() or proof.by_search() if size > limit else None) is None:
        verdict = proof.by_solving_or_cutting() if 0 < size <= limit else proof.by_solving(proof.has_specials)
    if verdict.status == "inconclusive" and (found := proof.by_search()) is not None:
        verdict = found
    if verdict.status == "inconclusive" and proof.has_specials and not options.is_strict:
        verdict = proof.by_solving(has_specials=False) or verdict
    return replace(verdict, floats=options.floats, entry=proof.experiment.first.signature.name)


class _Proof:
    def __init__(self, a: Module, b: Module, options: Options, given: Term, effort: int) -> None:
        self.a, self.b, self.is_strict, self.given, self.effort = a, b, options.is_strict, given, effort
        if options.is_strict and not any(map(_may_regroup, chain(a.walk(), b.walk()))):
            options = replace(options, rtol=0, atol=0)
        self.experiment = Experiment(a, b, options, effort=_SEARCH_EFFORT, shrinks=given is TRUE)
        self.replay = self.experiment
        """The same, with examples for the functions that have no body."""
        if externals_of(a) or externals_of(b):
            self.replay = Experiment(with_bodies(a), with_bodies(b), options, effort=_SEARCH_EFFORT)
        self.has_searched = False
        self.has_specials = bool(Hints(self.experiment.types, [self.experiment.first]).specials)
        """Whether the first program tests for NaN or infinities. A proof need not cover those, but may find a fault."""

    def undecided(self, reason: str, obstacle: Error | None = None) -> Verdict:
        return Verdict(
            "inconclusive",
            reason,
            self.a,
            self.b,
            obstacle=NoProofError(reason, obstacle.location if obstacle else None),
        )

    def by_solving_or_cutting(self) -> Verdict:
        """Only the solver finds counterexamples, so it has the first turn. But cutting is quick where it is slow."""
        verdict = self._by(solver := Solver(self.is_strict, self.has_specials, _BRIEF_EFFORT))
        if verdict.status != "inconclusive" or verdict.reason == VACUOUS:
            return verdict
        needs_more = solver.left < _BRIEF_EFFORT / 2 and self.effort > _BRIEF_EFFORT
        return self.by_cutting() or (self.by_solving(self.has_specials) if needs_more else verdict)

    def by_solving(self, has_specials: bool) -> Verdict:
        return self._by(Solver(self.is_strict, has_specials, self.effort))

    def _by(self, solver: Solver) -> Verdict:
        try:
            with limited():
                return self._solved(solver)
        except (UnsupportedError, RunError) as error:
            return self.undecided(error.message, error)

    def _solved(self, solver: Solver) -> Verdict:
        first, second, types = self.experiment.first, self.experiment.second, self.experiment.types
        open_types = [type for type in types if _is_open(type)]
        shapes = [*map(np.shape, Generator(types, [first]).first())] if open_types else [*map(static_shape, types)]
        refinement = Refinement(first, second, types, shapes, solver, self.given)
        for question in refinement.questions():
            if sum(1 for _ in subterms(question.conditions)) > _LARGE and (found := self.by_search()) is not None:
                return found
            is_answered = False
            for args in refinement.counterexamples(question):
                is_made_up = bool(solver.unknown_functions - {"narrow"})
                if (found := self.replayed(args, is_made_up, refinement.may_overflow(question, args))) is not None:
                    return found
                if (found := self.by_search()) is not None:  # The next example may take the solver far longer.
                    return found
                is_answered = True
            if is_answered:
                return self.undecided(_spurious(solver))
        if refinement.doubt:
            return self.undecided(refinement.doubt)
        if open_types:
            sample = ", ".join(str(list(shape)) for shape in shapes if shape)
            return self.undecided(f"{open_types[0]} leaves sizes open, and only these shapes were proved: {sample}.")
        if refinement.is_vacuous:
            return self.undecided(VACUOUS)
        return Verdict("proved", self.coverage(refinement.may_fail), self.a, self.b)

    def by_cutting(self) -> Verdict | None:
        with loading_jax():
            from tensorlab.checking.proofs.cutting import count_of_cuts

        first, second = self.experiment.first, self.experiment.second
        if (count := count_of_cuts(first, second, self.is_strict)) is None:
            return None
        ops = [op for op in self.a.walk() if not function_run_by(op) and "function" not in op.decl.traits]
        sentences = [self.coverage(may_fail=not all(is_speculatable(op, lambda value: None) for op in ops))]
        sentences += [f"They are the same but for {counted(count, 'place')}, each proved by itself."] * bool(count)
        return Verdict("proved", " ".join(sentences), self.a, self.b)

    def replayed(self, args: Arguments, is_made_up: bool, may_overflow: bool) -> Verdict | None:
        """Where the solver has made up a function, its example is no better than a random one."""
        judge = Judge(self.replay.first, self.replay.second, _BIT_FOR_BIT) if self.is_strict else self.replay.judge
        with suppress(UnsupportedError):
            trial = judge(args, edgy=False)
            if trial.outcome == "differ" and (not is_made_up or self.counts(replace(trial, edgy=may_overflow))):
                return self.replay.verdict([trial])
        return None

    def by_search(self) -> Verdict | None:
        """Some of the trials of a check."""
        if self.has_searched or self.given is not TRUE:
            return None
        self.has_searched = True
        with suppress(UnsupportedError):
            verdict = self.replay.verdict(filter(self.counts, self.replay.generated()))
            return verdict if verdict.status == "differ" else None
        return None

    def counts(self, trial: Trial) -> bool:
        """Over the reals, no difference counts that may be an overflow, or that is gone in 64-bit floats."""
        judge, mismatch = self.replay.judge, trial.mismatch
        if self.is_strict or mismatch is None or not is_inexact(mismatch.got):
            return True
        if trial.edgy and not np.isfinite(mismatch.got).all():
            return False
        if not (judge.a.widened and judge.b.widened):
            return True
        a, b = judge.a.widened[0], judge.b.widened[0]
        args = tuple(arg.astype(type.dtype) for arg, type in zip(trial.args, common_inputs(a, b), strict=True))
        return Judge(a, b, Tolerance(rtol=1e-6))(args, edgy=False).outcome == "differ"

    def coverage(self, may_fail: bool) -> str:
        first, second, types = self.experiment.first, self.experiment.second, self.experiment.types
        names = listed(types) if len(types) <= 4 else "these types and sizes"
        scope = f"all arguments of {'the types ' * (len(types) <= 4)}{names}" if types else "their only run"
        sentences = [f"the programs agree for {scope}{' on which the first does not fail' * may_fail}."]
        if _has_floats(self.a) or _has_floats(self.b):
            sentences.append(EXACT_FLOATS if self.is_strict else REAL_NUMBERS)
        if sum(isinstance(type, MemRefType) for type in second.signature.inputs) > 1:
            sentences.append("Memref arguments must not overlap.")
        if externals := [f"@{op.symbol}" for op in externals_of(self.a)]:
            sentences.append(f"Functions without a body must have no effects: {', '.join(externals)}.")
        if have_other_rules(first, second):
            sentences.append("Gradients are not covered.")
        return " ".join(sentences) + self.experiment.convention()


VACUOUS = "the first program fails or gives NaN on every input, so there is nothing to prove."
EXACT_FLOATS = "Floats are IEEE's, and all NaNs count as one."
REAL_NUMBERS = "Floats are real numbers: it holds up to rounding and overflow, for finite inputs and results."


def _is_open(type: Type) -> bool:
    """Strides and offsets count as sizes."""
    has_open_layout = isinstance(type, MemRefType) and "?" in str(type.layout)
    return isinstance(type, ShapedType) and (not type.is_static or has_open_layout)


def _size_of(module: Module) -> float:
    """How many elements its ops read from tensors and memrefs. A loop counts as one more."""
    types = [value.type for op in module.walk() for value in op.operands if isinstance(value.type, ShapedType)]
    loops = sum("loop" in op.decl.traits or bool(op.successors) or is_call(op) for op in module.walk())
    return loops + sum(type.size if type.is_static else math.inf for type in types)


def _may_regroup(op: Op) -> bool:
    """Whether `reference` may make a sum in an order of its own."""
    return not op.decl.traits.isdisjoint(("reduction", "contraction")) or structure_of(op) is not None


def _has_floats(module: Module) -> bool:
    scalars = {value.type.scalar for op in module.walk() for value in op.operands}
    return any(type.storage is not None and not is_integer(type) for type in scalars)


def _spurious(solver: Solver) -> str:
    """Why the solver may find a difference that a run does not show."""
    reason = "the solver suspects a difference, but its example shows none on the reference backend."
    if solver.unknown_functions:
        return f"{reason} It knows little or nothing of {', '.join(sorted(solver.unknown_functions))}."
    return reason if solver.is_strict else f"{reason} They may differ by mere rounding, or where one is infinite."
