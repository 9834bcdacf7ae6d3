"""`rule.check()`: whether a rule keeps the meaning of generated programs that match it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tensorlab import ir
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.inputs import GIVE_INPUTS
from tensorlab.checking.options import Options
from tensorlab.checking.rule_programs import ELEMENT_TYPES, programs_matching
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module, Type, counted
from tensorlab.ir.display import as_types
from tensorlab.rewrite import Log, Pass, Rule, apply, rewrite_greedily
from tensorlab.rewrite.rules import PatternRule
from tensorlab.rewrite.terms import Call

_OWN_PROGRAM = "Use tl.check on a program of your own."
_EFFORT = 0.05
_ATTEMPTS, _ATTEMPTS_PER_PROGRAM = 200, 10


def check_rules(
    rules: Iterable[Rule],
    *,
    floats: str = "close",
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    types: Type | str | Sequence[Type | str] = ELEMENT_TYPES,
    programs: int = 36,
) -> Verdict:
    """Each alternative of each rule must fire on some program that can be run, or the verdict is inconclusive."""
    check = _RuleCheck(Options(floats=floats, rtol=rtol, atol=atol, seed=seed), element_types(types), programs)
    rules, verdicts = tuple(rules), []
    for rule in rules:
        for verdict in check.rule(rule):
            if len(rules) > 1 and not verdict:
                verdict = replace(verdict, reason=f"for '{rule.name}', {verdict.reason}")
            if verdict.status == "differ":
                return verdict
            verdicts.append(verdict)
    if doubts := [verdict for verdict in verdicts if not verdict]:
        return doubts[0]
    if not verdicts:
        return _unchecked("there is no rule to check.")
    trials = sum(verdict.trials for verdict in verdicts)
    scope = f"{counted(trials, 'trial')} on {counted(len(verdicts), 'generated program')}"
    worst = max(verdicts, key=lambda verdict: (verdict.error, verdict.tolerance))
    agreed = replace(verdicts[0], reason=f"the results agree in {scope}.", trials=trials, discarded={})
    return replace(agreed, error=worst.error, tolerance=worst.tolerance)


def element_types(types: Type | str | Sequence[Type | str]) -> Sequence[Type]:
    elements = as_types(types)
    if not elements or any(type.scalar is not type or type.storage is None for type in elements):
        raise Error(f"types are those of single numbers, such as ['f32', 'i8'], not {ir.listed(elements)}.")
    return elements


class _RuleCheck:
    def __init__(self, options: Options, elements: Sequence[Type], programs: int) -> None:
        if not isinstance(programs, int) or programs < 1:
            raise Error(f"programs must be a whole number, and at least 1, but is {programs!r}.")
        self.options, self.elements, self.programs = options, elements, programs

    def rule(self, rule: Rule) -> Iterator[Verdict]:
        if (before := rule.example) is not None:
            yield Experiment(before, rewritten_once(before, rule), self.options).run()
            return
        if not isinstance(rule, PatternRule):
            yield _unchecked("the rule has no pattern from which to generate programs.")
            return
        rule.require_replacement()
        for pattern in rule.patterns:
            yield from self.pattern(rule, pattern)

    def pattern(self, rule: Rule, pattern: Call) -> list[Verdict]:
        """One verdict for each program that agrees, or else one verdict that says what is wrong or unknown."""
        attempts = _ATTEMPTS + _ATTEMPTS_PER_PROGRAM * self.programs
        doubt = _unchecked(f"no program that matches this {pattern.name} could be generated.")
        agreed, failures, has_fired = [], [], False
        for before in programs_matching(pattern, self.elements, self.options.is_strict, self.options.seed, attempts):
            try:
                after = rewritten_once(before, rule)
            except Error as error:  # A wrong result, if there is one, teaches more.
                failures.append(Verdict("differ", f"the rule cannot be applied: {error.message}", before, before))
                continue
            if after is before:
                if not has_fired:
                    doubt = _unchecked(f"the rule fired on no generated {pattern.name}.", before)
                continue
            verdict, has_fired = Experiment(before, after, self.options, effort=_EFFORT).run(), True
            if verdict.status == "differ":
                return [verdict]
            if verdict:
                agreed.append(verdict)
            else:
                doubt = replace(verdict, reason=verdict.reason.replace(GIVE_INPUTS, _OWN_PROGRAM))
            if len(agreed) == self.programs:
                break
        return failures[:1] or agreed or [doubt]


def rewritten_once(module: Module, rule: Rule) -> Module:
    """A second rewrite could hide the fault of the first, and a rule that never settles may still be right."""
    return apply(module, Pass(rule.name, "", lambda module, _: rewrite_greedily(module, [rule], Log(limit=1))))


def _unchecked(reason: str, example: Module | None = None) -> Verdict:
    example = ir.Builder().module() if example is None else example
    return Verdict("inconclusive", f"{reason} {_OWN_PROGRAM}", example, example)
