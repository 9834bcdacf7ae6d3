"""Why a rule did not fire: the ops that came nearest to matching, and where each one failed.

The real matcher runs again and is watched, so an explanation cannot drift from what matching does.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property

from tensorlab import ir
from tensorlab.ir import Module, Op, Value, counted
from tensorlab.ir.host import host
from tensorlab.rewrite.driver import rewrite_greedily
from tensorlab.rewrite.literals import spelling
from tensorlab.rewrite.log import Log, Miss
from tensorlab.rewrite.matching import Bindings, Matcher, match_keywords, setting
from tensorlab.rewrite.rewriter import Rewriter
from tensorlab.rewrite.rules import OpRule, PatternRule, Rule
from tensorlab.rewrite.terms import Call, Constant, Number, Term, Variable

_PROGRESS = "#"
"""A key in the bindings that no variable can have: how many operands have matched so far."""

_SUBJECT = re.compile(r"(?:convert-|lower-|outline-|remove-)?(affine|linalg|nn|scf|shape|stablehlo|tile|toy)\b")
"""The dialect that a pass works on, which MLIR's custom puts first in its name."""

_FAR, _HIDDEN, _NEAR, _WHOLE = 0.0, 0.25, 0.5, 1e6
_ORDINALS = ("first", "second", "third", "fourth")


def nearest_misses(module: Module, rules: Sequence[Rule]) -> tuple[Miss, ...]:
    """One for each rule and each op of its kind, the nearest first. No rule may fire on the module."""
    probes = [_Probe(rule, module) for rule in rules if isinstance(rule, PatternRule)]
    if probes:
        rewrite_greedily(module, [OpRule(probe.name, probe.rule.suits, probe.attempt) for probe in probes], Log())
    misses = [miss for probe in probes for miss in probe.misses or probe.absence()]
    misses += [miss for rule in rules for miss in rule.misses(module)]
    return tuple(sorted(misses, key=lambda miss: -miss.nearness))


def missing_dialect(name: str, modules: Sequence[Module]) -> tuple[Miss, ...]:
    """For a built-in pass that changed nothing: that none of these has an op of the dialect in its name."""
    subject = _SUBJECT.match(name)
    present = {op.name.partition(".")[0] for module in modules for op in module.walk()}
    if subject is None or subject[1] in present:
        return ()
    others = sorted(present - {"func", "builtin"})
    bridge = next((each for other in others if (each := f"convert-{other}-to-{subject[1]}") in host().passes), None)
    reason = f"the program has no {subject[1]} ops{', only ' * bool(others)}{', '.join(others)}."
    return (Miss(name, None, reason + f" Run {bridge} first." * bool(bridge)),)


class _Probe:
    """Stands in for a rule, so that it meets each op with just the facts that the rule had."""

    def __init__(self, rule: PatternRule, module: Module) -> None:
        self.name, self.rule, self.module = rule.name, rule, module
        self.misses: list[Miss] = []

    def attempt(self, op: Op, rewriter: Rewriter) -> None:
        watcher = _Watcher(rewriter, self)
        for pattern in self.rule.patterns:
            for bound in watcher.op(pattern, op, (), {}) if pattern.names(op.decl) else ():
                self.rule.fire(op, bound, rewriter)
                reason = rewriter.objection or "the replacement is the op itself"
                watcher.fail(bound, _WHOLE, f"the pattern matches, but {reason}.")
        self.misses.append(Miss(self.name, op, watcher.reason, watcher.nearness))

    def absence(self) -> list[Miss]:
        wanted = dict.fromkeys(pattern.name for pattern in self.rule.patterns)
        present = sorted({op.name for op in self.module.walk()})
        if not wanted.keys().isdisjoint(present):
            return [Miss(self.name, None, f"every {' or '.join(wanted)} is in code that cannot be reached.", -1)]
        words = {word for name in wanted for word in get_close_matches(_word(name), map(_word, present), cutoff=0.55)}
        similar = ", ".join(name for name in present if _word(name) in words)
        hint = f" Similar ops that it has: {similar}." if similar else ""
        return [Miss(self.name, None, f"the program has no {' or '.join(wanted)}.{hint}", -1)]

    @cached_property
    def arguments(self) -> dict[Value, tuple[str, float]]:
        """How to describe each block's argument, and how near a miss it makes."""
        ops = list(self.module.walk())
        called = {op["callee"] for op in ops if "call" in op.decl.traits}
        described = {}
        for op in ops:
            if "function" not in op.decl.traits:
                description = f"a block argument of {op.name}", _FAR
            elif op.symbol in called:
                why = "whose callers a pattern cannot see (run inline first)"
                description = f"an argument of @{op.symbol}, {why}", _HIDDEN
            else:
                description = f"an argument of @{op.symbol}", _FAR
            described.update({arg: description for block in op.blocks for arg in block.args})
        return described


def _word(name: str) -> str:
    return name.partition(".")[2]


class _Watcher(Matcher):
    """Keeps the failure that got furthest. Of equals it keeps the first, which is the innermost."""

    def __init__(self, rewriter: Rewriter, probe: _Probe) -> None:
        super().__init__(rewriter)
        self.probe, self.reason, self.nearness = probe, "", -1.0

    def fail(self, bound: Bindings, nearness: float, reason: str) -> None:
        if (nearness := nearness + bound.get(_PROGRESS, 0)) > self.nearness:
            self.reason, self.nearness = reason, nearness

    def op(self, call: Call, op: Op, through: tuple[Op, ...], bound: Bindings) -> Iterator[Bindings]:
        bound, terms = _advanced(bound), call.args
        if terms is not None:
            is_open = any(isinstance(term, Variable) and term.is_rest for term in terms)
            if len(op.operands) < len(terms) - 1 if is_open else len(op.operands) != len(terms):
                wanted = f"at least {len(terms) - 1}" if is_open else len(terms)
                self.fail(bound, _FAR, f"{op.name} has {counted(len(op.operands), 'operand')}, not {wanted}.")
                return
            if (reason := _wrong_keyword(call, op, bound)) is not None:
                # The operands say how near it is: a wrong attribute is all that is wrong if they match.
                for more in super().op(replace(call, keywords=()), op, through, bound):
                    self.fail(more, _NEAR, reason)
                return
        yield from super().op(call, op, through, bound)

    def operands(
        self, terms: Sequence[Term], values: tuple[Value, ...], user: Op, through: tuple[Op, ...], bound: Bindings
    ) -> Iterator[Bindings]:
        matches = list(super().operands(terms, values, user, through, bound))
        if not matches and terms and isinstance(terms[0], Variable) and terms[0].is_rest:
            self.fail(bound, _NEAR, f"'*{terms[0].name}' would stand for two different lists of operands.")
        yield from matches

    def value(self, term: Term, value: Value, user: Op, through: tuple[Op, ...], bound: Bindings) -> Iterator[Bindings]:
        matches = list(super().value(term, value, user, through, bound))
        if not matches:
            fault, nearness = self._fault(term, value, user, through, bound)
            self.fail(bound, nearness, f"{_operand(user, value)} {fault}.")
        yield from map(_advanced, matches)

    def _fault(self, term: Term, value: Value, user: Op, through: tuple[Op, ...], bound: Bindings) -> tuple[str, float]:
        if isinstance(term, Variable):
            return f"is not the value that '{term.name}' already stands for", _NEAR
        op, skipped = self.source(term, value, through)
        wanted = term.name if isinstance(term, Call) else str(term.value) if isinstance(term, Number) else "a constant"
        own = skipped[len(through) :]
        verb = "is a broadcast of" if own else "is"
        if op is None:
            unknown = "a value from another block", _FAR
            found, nearness = self.probe.arguments.get(own[-1].operands[0] if own else value, unknown)
            return f"{verb} {found}, not {wanted}", nearness
        if "call" in op.decl.traits and op.name != wanted:
            return f"{verb} a call of @{op['callee']}, not {wanted}. Patterns stop at calls: run inline first", _HIDDEN
        constant = ir.constant_of(op)
        if isinstance(term, Call) and term.names(op.decl):
            if len(op.results) != 1:
                return f"is one of the {len(op.results)} results of {wanted}, but a nested op must have just one", _NEAR
            # If the op itself was looked at, its own failure is nearer than this.
            limit = "and a pattern sees through those only between element-wise ops on operands of one shape"
            return f"is {wanted} behind a broadcast, {limit}", _NEAR
        if constant is None or isinstance(term, Call):
            return f"{verb} {op.name}, not {wanted}", _FAR
        if isinstance(term, Number):
            number = ir.single_number(constant)
            return f"{verb} {'a constant of several values' if number is None else number}, not {wanted}", _NEAR
        assert isinstance(term, Constant)
        if term.name in bound:
            return f"is not the constant that '{term.name}' already stands for", _NEAR
        if skipped and isinstance(constant, ir.DenseAttr):
            return "is a constant of several values, which const() does not see through a broadcast", _NEAR
        return "is a constant that has no NumPy value", _NEAR


def _advanced(bound: Bindings) -> Bindings:
    return {**bound, _PROGRESS: bound.get(_PROGRESS, 0) + 1}


def _operand(user: Op, value: Value) -> str:
    position = user.operands.index(value)
    if len(user.operands) == 1:
        return f"the operand of {user.name}"
    which = f"the {_ORDINALS[position]} operand" if position < len(_ORDINALS) else f"operand {position + 1}"
    return f"{which} of {user.name}"


def _wrong_keyword(call: Call, op: Op, bound: Bindings) -> str | None:
    for name, wanted in call.keywords:
        more = match_keywords(replace(call, keywords=((name, wanted),)), op, bound)
        if more is None:
            attr, slot = op.attr(name), op.decl.attrs.get(name)
            own = spelling(attr, slot.kind)[:400] if attr is not None and slot else _shown(setting(op, name).value)
            found = f"{op.name} has {name}={own}"
            if isinstance(wanted, Variable):
                return f"{found}, but '{wanted.name}' already stands for {_shown(bound[wanted.name].value)}."
            return f"{found}, not {_shown(wanted)}."
        bound = more
    return None


def _shown(value: object) -> str:
    return (repr(value) if isinstance(value, str) else str(list(value) if isinstance(value, tuple) else value))[:400]
