"""Rules: a pattern, and what replaces the op that it matches."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.ir import Op, OpDecl, suggestion
from tensorlab.ir.host import host
from tensorlab.rewrite.instantiation import instantiate, python_value
from tensorlab.rewrite.matching import Bindings, Matcher
from tensorlab.rewrite.rewriter import Rewriter
from tensorlab.rewrite.terms import Call, Number, RuleReader, Term

_SPECIAL_PARAMETERS = ("op", "builder")


class Rule:
    """A rewrite of one op. Rules add with `+` into a set that is applied together."""

    name: str
    code = ""
    """A Python expression for it, if it is all text."""

    def suits(self, decl: OpDecl) -> bool:
        """Whether the rule is worth trying on ops of this kind."""
        raise NotImplementedError

    def attempt(self, op: Op, rewriter: Rewriter) -> Any:
        """`None`, or, after `rewriter.start`, the op or the values that replace this op."""
        raise NotImplementedError

    def check(self, **options: Any) -> Any:
        """A verdict on the rule, from generated programs that match it. `.before` and `.after` are one of them.

        It takes `floats`, `rtol`, `atol` and `seed` as `tl.check` does, the element `types` to try,
        and how many `programs` to try for each pattern.
        """
        return host().check_rules([self], **options)

    def __call__(self, function: Callable[..., Any]) -> Rule:
        """Only a rule that is still a bare pattern can decorate a function."""
        raise ir.Error(f"the rule '{self.name}' already has its replacement. To apply it: tl.apply(module, [rule]).")

    def __add__(self, other: Rule | RuleSet) -> RuleSet:
        return RuleSet([self]) + other

    def __repr__(self) -> str:
        return f"<Rule {self.name}>"


class RuleSet:
    """Rules that are applied together until none matches. Where several match an op, the first wins."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self.name = " + ".join(rule.name for rule in self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def check(self, **options: Any) -> Any:
        """The worst of the verdicts that `Rule.check` gives on these rules."""
        return host().check_rules(self.rules, **options)

    def __add__(self, other: Rule | RuleSet) -> RuleSet:
        if not isinstance(other, Rule | RuleSet):
            raise ir.Error(f"only rules can be added to rules, not {other!r}. Put other steps in a list.")
        return RuleSet([*self.rules, *([other] if isinstance(other, Rule) else other)])

    def __repr__(self) -> str:
        return f"<Rules {self.name}>"


class TraitRule(Rule):
    """A function `(op, rewriter)` that is tried on every op with a trait."""

    def __init__(self, name: str, trait: str, function: Callable[[Op, Rewriter], Any]) -> None:
        self.name, self._trait, self._function = name, trait, function

    def suits(self, decl: OpDecl) -> bool:
        return self._trait in decl.traits

    def attempt(self, op: Op, rewriter: Rewriter) -> Any:
        rewriter.start(op, self.name)
        return self._function(op, rewriter)


class PatternRule(Rule):
    """What `rule` makes. `replace(op, bindings, rewriter)` is asked for each way that a pattern matches."""

    def __init__(
        self, name: str, patterns: list[Call], replace: Callable[[Op, Bindings, Rewriter], Any], code: str = ""
    ) -> None:
        self.name, self.patterns, self.replace, self.code = name, patterns, replace, code

    def suits(self, decl: OpDecl) -> bool:
        return any(pattern.names(decl) for pattern in self.patterns)

    def attempt(self, op: Op, rewriter: Rewriter) -> Any:
        matcher = Matcher(rewriter)
        for pattern in self.patterns:
            if pattern.names(op.decl) and matcher.could_match(pattern, op):
                for bound in matcher.op(pattern, op, (), {}):
                    rewriter.start(op, self.name)
                    if (outcome := self.replace(op, bound, rewriter)) is not None:
                        return outcome
        return None


class Pattern(Rule):
    """A rule that still lacks its replacement: call it on the function that gives one."""

    def __init__(self, reader: RuleReader, name: str | None) -> None:
        self._patterns, self._bound, self._name = reader.patterns(), reader.bound, name
        self.name = name or reader.source.text

    def suits(self, decl: OpDecl) -> bool:
        raise self.incomplete()

    def incomplete(self) -> ir.Error:
        return ir.Error(f"the rule '{self.name}' has no replacement: add '-> ...', or use it as a decorator.")

    def __call__(self, function: Callable[..., Any]) -> Rule:
        if not inspect.isfunction(function) and not inspect.ismethod(function):
            raise self.incomplete()
        known = [*self._bound, *_SPECIAL_PARAMETERS]
        parameters = inspect.signature(function).parameters.values()
        names = [each.name for each in parameters if each.name in known or each.default is each.empty]
        for name in names:
            if name not in known:
                hint = suggestion(name, known) or f" It can take: {', '.join(known)}."
                raise ir.Error(f"{function.__name__} takes '{name}', which is not in the pattern.{hint}")
        replace = _Computed(function, names, tuple(self._bound.items()))
        return PatternRule(self._name or function.__name__, self._patterns, replace)


@dataclass(eq=False)
class _Computed:
    """The replacement that a function gives. It takes these `names`, and `roles` says what each variable stands for."""

    function: Callable[..., Any]
    names: list[str]
    roles: tuple[tuple[str, str], ...]

    def __call__(self, op: Op, bound: Bindings, rewriter: Rewriter) -> Any:
        special = {"op": op, "builder": rewriter}
        arguments = {n: python_value(bound[n], rewriter) if n in bound else special[n] for n in self.names}
        outcome = self.function(**arguments)
        if isinstance(outcome, str):
            return instantiate(_replacement(outcome, self.roles), op, bound, rewriter)
        if isinstance(outcome, bool | np.bool_) and any(value.type.scalar is not ir.i1 for value in op.results):
            raise ir.Error(f"{outcome} cannot replace '{op.name}'. To decline, return None.")
        if isinstance(outcome, int | float | complex | np.generic | np.ndarray):
            if np.ndim(outcome):
                return rewriter.constant(outcome, op.result.type, op.decl.dialect)
            return instantiate([Number(np.asarray(outcome).item())], op, bound, rewriter)
        return outcome

    def __getstate__(self) -> dict[str, Any]:
        """Pickle finds a function by its qualified name. A decorated function's now leads to the rule that holds it."""
        named = getattr(sys.modules.get(self.function.__module__), self.function.__qualname__, None)
        if isinstance(named, PatternRule) and named.replace is self:
            self.function.__qualname__ += ".replace.function"
        return vars(self)


@lru_cache(maxsize=1024)
def _replacement(text: str, roles: tuple[tuple[str, str], ...]) -> list[Term]:
    return RuleReader(text, dict(roles)).replacement()


def rule(text: str, *, name: str | None = None) -> Rule:
    """A rewrite, written as `"arith.addi(x, 0) -> x"`.

    With only a pattern, it decorates a function. That function takes, by name, any of the pattern's
    variables, the matched `op` and a `builder`. It returns `None` to decline, or the replacement: a
    value, several, an op, a number, or a string like the right-hand side of a rule.
    """
    reader = RuleReader(text)
    if len(reader.sides) == 1:
        return Pattern(reader, name)
    patterns, terms = reader.patterns(), reader.replacement()
    code = f"tl.rule({str(text)!r}, name={str(name)!r})" if name else f"tl.rule({str(text)!r})"
    name = name or " ".join(reader.source.text.split())
    return PatternRule(name, patterns, partial(instantiate, terms), code)
