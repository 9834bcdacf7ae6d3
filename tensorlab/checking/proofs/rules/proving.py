"""`rule.prove()`: a proof for each program that stands for the rule's matches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise, product
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.checking.arrays import is_integer
from tensorlab.checking.observation import Subject
from tensorlab.checking.options import Options
from tensorlab.checking.proofs.proof import EXACT_FLOATS, REAL_NUMBERS, VACUOUS, proof_of
from tensorlab.checking.proofs.rules.guards import Guard, for_any_values
from tensorlab.checking.proofs.rules.instances import (
    IS_USED,
    WITHOUT_MEANING,
    calls_in,
    constants_in,
    instances,
    is_elementwise,
    open_attributes,
    settings_in,
    with_arguments_made,
    with_results_optional,
)
from tensorlab.checking.proofs.solving.solver import one_context
from tensorlab.checking.proofs.terms import FALSE, TRUE, Term
from tensorlab.checking.rule_check import element_types, rewritten_once
from tensorlab.checking.rule_programs import programs_matching
from tensorlab.checking.values import wrapped
from tensorlab.checking.verdict import NoProofError, Verdict
from tensorlab.ir import Builder, Module, ShapedType, Type, UnsupportedError, Value, counted
from tensorlab.ir.loading import loading_jax
from tensorlab.rewrite import Rule
from tensorlab.rewrite.rules import Function, PatternRule
from tensorlab.rewrite.terms import Call

TYPES = ("i32", "f32", "i8", "i1", "i16", "i64", "index", "f16", "f64")
_MAX_INSTANCES, _SAMPLES, _ATTEMPTS, _FEW = 3000, 24, 400, 5
_MAX_DOUBTS = 2
"""Another type may still refute the rule, but each that is undecided takes all the work that a proof may."""
_SOME_NUMBERS = 2, 3, 0, 1, -1, 4, -2, 8, 7, 0.5, 128, 127, 2**31, 2**31 - 1, 2**63 - 1


def prove_rules(
    rules: Iterable[Rule], *, types: Type | str | Sequence[Type | str] = TYPES, floats: str = "close"
) -> Verdict:
    rules, options, elements = tuple(rules), Options(floats=floats), element_types(types)
    verdicts = []
    with one_context():
        for rule in rules:
            verdict = _RuleProof(rule, options, elements).verdict()
            verdicts.append(replace(verdict, reason=f"for '{rule.name}', " * (len(rules) > 1) + verdict.reason))
            if verdict.status == "differ":
                return verdicts[-1]
    if not verdicts or not all(verdicts):
        return next((each for each in verdicts if not each), _unproved("there is no rule to prove."))
    return replace(verdicts[0], reason=" ".join(each.reason for each in verdicts))


class _RuleProof:
    def __init__(self, rule: Rule, options: Options, elements: Sequence[Type]) -> None:
        self.rule, self.options, self.elements = rule, options, elements
        self.gaps: list[str] = []
        """Why the programs do not stand for all the matches."""
        self.failures: list[Verdict] = []
        self.is_sampled, self.is_for_any_size = False, True
        self.shapes = "in any shape"
        """Those for which a proof on single numbers stands."""

    def verdict(self) -> Verdict:
        if not isinstance(rule := self.rule, PatternRule):
            return _unproved("the rule has no pattern from which to make programs.")
        rule.require_replacement()
        proved, doubts = list[Verdict](), list[Verdict]()
        for pattern in rule.patterns:
            count = len(proved) + len(doubts)
            for verdict in self._on_pattern(rule, pattern):
                if verdict.status == "differ":
                    return verdict
                if verdict:
                    proved.append(verdict)
                elif verdict.reason != VACUOUS:
                    doubts.append(replace(verdict, reason=f"on {_types_in([verdict])}, {verdict.reason}"))
                if len(doubts) == _MAX_DOUBTS:
                    return doubts[0]
            if count == len(proved) + len(doubts):
                self.gaps.append(f"the rule fired on no {pattern.name} of these types that can run.")
        if self.failures or doubts or self.gaps:
            return [*self.failures, *doubts, *map(_unproved, self.gaps[:1])][0]
        return replace(proved[0], reason=self._coverage(proved))

    def _rewritten(self, before: Module, rule: Rule) -> Module:
        try:
            return rewritten_once(before, rule)
        except ir.Error as error:  # A wrong result, if there is one, teaches more.
            self.failures.append(Verdict("differ", f"the rule cannot be applied: {error.message}", before, before))
            return before

    def _coverage(self, proved: Sequence[Verdict]) -> str:
        scope = f"for all values, {self.shapes}"
        if self.is_sampled:
            every, some = ("values and sizes", "ranks") if self.is_for_any_size else ("values", "shapes")
            scope = f"for all {every}, in {counted(len(proved), 'program')} whose {some} and attributes are samples"
        notes = [note for note in (EXACT_FLOATS, REAL_NUMBERS) if any(note in each.reason for each in proved)]
        return " ".join([f"the rule holds on {_types_in(proved)}, {scope}.", *notes])

    def _on_pattern(self, rule: PatternRule, pattern: Call) -> Iterator[Verdict]:
        calls = [*calls_in(pattern)]
        functions = [each for each in (*rule.guard, rule.replacement) if isinstance(each, Function)]
        seen = {name for each in functions for name in each.parameters} - settings_in(pattern)
        self.is_for_any_size &= not seen
        if not all(is_elementwise(ir.find_op(call.name)) for call in calls):
            yield from self._on_samples(rule, pattern)
            return
        self.gaps += [f"'{name}' of {call.name} may be anything." for call in calls for name in open_attributes(call)]
        sees_flags = any({*each.parameters} - {*rule.variables} for each in functions) or any(
            len(call.keywords) > 0 and functions for call in calls
        )
        if len(programs := instances(pattern, self.elements, sees_flags)) > _MAX_INSTANCES:
            self.gaps.append("its types and attributes combine in too many ways. Give fewer types.")
        changes = [change for each in programs[:_MAX_INSTANCES] for change in self._changes(rule, pattern, each)]
        changes = [(before, after, given) for before, after, given in changes if after is not before]
        for before, after, given in changes:
            yield proof_of(before, after, self.options, given)
        for before, after, given in changes:
            for surround in _surroundings(before, after, constants_in(pattern)):
                yield proof_of(surround(before), surround(after), self.options, given)
        new_ops = (op for _, after, _ in changes for op in after["main"].body.ops[:-1])
        if (programs and functions and not changes) or not all(
            is_elementwise(op.decl) or "constant" in op.decl.traits for op in new_ops
        ):
            yield from self._on_samples(rule, pattern)
        if seen - constants_in(pattern):
            self.shapes = "but only of single numbers, since its Python can see shapes"
        elif seen and self.shapes == "in any shape":
            self.shapes += ", if all the elements of a constant are equal"
        if seen:
            yield from (verdict for verdict in self._on_pairs(rule, pattern) if verdict.status == "differ")

    def _on_pairs(self, rule: PatternRule, pattern: Call) -> Iterator[Verdict]:
        """Python may treat a tensor otherwise than each of its elements, as `np.any(c == 0)` does."""
        for instance in instances(pattern, self.elements, with_promises=False, shape=(2,))[:_SAMPLES]:
            rows = [_some_values(arg)[:_FEW] for arg in instance["main"].body.args if arg.name in constants_in(pattern)]
            for pairs in islice(product(*(pairwise([row[0], *row]) for row in rows)), _SAMPLES):
                before = _with_constants(instance, pattern, [*map(np.array, pairs)])
                try:
                    after = rewritten_once(before, rule)
                except ir.Error:  # Python that was written for single numbers gives no wrong result.
                    continue
                if after is not before:
                    yield proof_of(before, after, self.options)

    def _changes(self, rule: PatternRule, pattern: Call, instance: Module) -> Iterator[tuple[Module, Module, Term]]:
        """A program, what the rule makes of it, and what its arguments must meet."""
        names, args = constants_in(pattern), instance["main"].body.args
        if not (constants := [arg for arg in args if arg.name in names]):
            yield instance, self._rewritten(instance, rule), TRUE
            return
        try:
            guard = Guard(rule, pattern, instance, len(constants), self.options.is_strict)
            if not isinstance(rule.replacement, Function):
                if (given := guard.precondition()) is not FALSE:
                    yield instance, self._rewritten(instance, for_any_values(rule, pattern)), given
                return
            choices: Iterable[Sequence[Any]] = guard.admitted()
        except UnsupportedError:
            self.gaps.append(
                f"its Python needs the value of each {constants[0].type} constant, and only some were tried."
            )
            choices = islice(product(*map(_some_values, constants)), _ATTEMPTS)
        for numbers in choices:
            yield (before := _with_constants(instance, pattern, numbers)), self._rewritten(before, rule), TRUE

    def _on_samples(self, rule: PatternRule, pattern: Call) -> Iterator[Verdict]:
        """The programs of `rule.check`."""
        self.is_sampled = True
        if constants_in(pattern):
            self.gaps.append("only some values of its constants were tried.")
        programs = programs_matching(pattern, self.elements, self.options.is_strict, 0, _ATTEMPTS)
        plain = filter(_is_plain, programs)
        changes = ((before, after) for before in plain if (after := self._rewritten(before, rule)) is not before)
        with loading_jax():
            from tensorlab.checking.proofs.cutting import holds_for_any_size
        for change in islice(changes, _SAMPLES):
            yield (verdict := proof_of(*change, self.options))
            if verdict and self.is_for_any_size:
                first, second = (Subject(module, None) for module in change)
                self.is_for_any_size = holds_for_any_size(first, second, self.options.is_strict)


def _surroundings(before: Module, after: Module, constants: set[str]) -> Iterator[Any]:
    """Poison cannot be an argument or a result, but a match may stand where it can be either.

    It matters as an operand only if a choice can hide it, and as a result only if the replacement may be undefined.
    """
    args = before["main"].body.args
    if any(isinstance(arg.type, ShapedType) for arg in args):
        return
    if any("select" in op.decl.traits for op in before.walk()):
        for at in (at for at, arg in enumerate(args) if arg.name not in constants):
            yield partial(with_arguments_made, makers={at: lambda builder, type: builder.ub.poison(results=type)})
    if any("may_trap" in op.decl.traits for op in after.walk()):
        yield with_results_optional


def _with_constants(instance: Module, pattern: Call, numbers: Sequence[Any]) -> Module:
    def constant(number: Any, builder: Builder, type: Type) -> Value:
        return builder.constant(number, type, ir.op_decl(pattern.name).dialect)

    return with_arguments_made(instance, {at: partial(constant, number) for at, number in enumerate(numbers)})


def _some_values(constant: Value) -> list[Any]:
    scalar = constant.type.scalar
    if is_integer(scalar):
        return list(dict.fromkeys(wrapped(np.int64(number), scalar) for number in _SOME_NUMBERS))
    return [number for number in _SOME_NUMBERS if abs(number) < 200]


def _is_plain(program: Module) -> bool:
    """Whether its arguments have fixed sizes, and it is free of what is valid but cannot run."""
    if any(isinstance(arg.type, ShapedType) and not arg.type.is_static for arg in program["main"].body.args):
        return False
    constants = [op.result.type for op in program.walk() if "constant" in op.decl.traits]
    has_a_guess = any(WITHOUT_MEANING in op.attrs for op in program.walk())
    return not has_a_guess and not any(isinstance(type, ir.MemRefType) for type in constants)


def _types_in(verdicts: Sequence[Verdict]) -> str:
    bodies = [verdict.before["main"].body for verdict in verdicts]
    values = [value for body in bodies for value in (*body.args, *(x for op in body.ops for x in op.results))]
    return ", ".join(dict.fromkeys(str(value.type.scalar) for value in values if value.name != IS_USED))


def _unproved(reason: str) -> Verdict:
    empty = Builder().module()
    return Verdict("inconclusive", reason, empty, empty, obstacle=NoProofError(reason))
