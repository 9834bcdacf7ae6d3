"""Rules: a pattern, a guard, and what replaces the op that they accept."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np

from tensorlab import ir
from tensorlab.ir import Module, Op, OpDecl, suggestion
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.host import host
from tensorlab.ir.replacement import Outcome
from tensorlab.rewrite.instantiation import instantiate, python_value
from tensorlab.rewrite.log import Miss
from tensorlab.rewrite.matching import Bindings, Matcher, Sources, could_match
from tensorlab.rewrite.rewriter import Rewriter
from tensorlab.rewrite.terms import ANY_OP, Call, Number, RuleReader, Term


class Rule:
    """A rewrite of one op, as the driver sees it. Rules add with `+` into a set that is applied together."""

    name: str
    """What traces and errors call it."""
    example: Module | None = None
    """A program that it matches, for a rule without a pattern from which to generate some."""

    @property
    def code(self) -> str:
        """A Python expression for it, if it is all text."""
        return ""

    def suits(self, decl: OpDecl) -> bool:
        """Whether the rule is worth trying on ops of this kind."""
        raise NotImplementedError

    def suits_operands(self, decl: OpDecl, sources: Sources) -> bool:
        """Whether it is still worth trying when ops of these kinds define the operands. The driver asks only once."""
        return True

    def attempt(self, op: Op, rewriter: Rewriter) -> Outcome | None:
        """`None`, or, after `rewriter.start`, the op or the values that replace this op."""
        raise NotImplementedError

    def for_module(self, module: Module) -> Rule:
        """What the driver applies: the rule itself, unless it must remember what it has seen of this module."""
        return self

    def finish(self, module: Module) -> Module:
        """The rewritten module, with whatever the new ops need outside their functions."""
        return module

    def misses(self, module: Module) -> Sequence[Miss]:
        """Why it did not fire, for a rule without a pattern to say so."""
        return ()

    def check(self, **options: Any) -> Any:
        """Tests the rule on generated programs that match it. The verdict's `.before` is one that fails, or any.

        The programs are made from the ops' declarations, so your own dialects need nothing more. They have scalars and
        small tensors, extreme constants, each case of an enumeration, lists of axes and sizes, and a commutative op as
        the body of a reduction. They contain a broadcast only if the pattern does, so a match through a broadcast is
        not tested.

        Each is rewritten once and compared as by `tl.check`. A rule that raises an error, or makes an invalid program,
        differs too. The verdict is inconclusive unless each alternative of the pattern applied to a program that could
        be run. That happens with branches, loops, terminators and affine maps, and with a function that looks for ops
        outside its pattern.

        Args:
            floats, rtol, atol, seed: As for `tl.check`.
            types: The element types to try. By default, integers from `i1` to `i64`, `ui8`, `index`, four floats and
                `complex<f32>`.
            programs: How many programs must agree for each alternative, if that many are found. By default 36.
        """
        return host().check_rules([self], **options)

    def prove(self, **options: Any) -> Any:
        """Proves that the rule is right, or gives a small program and the inputs on which it is wrong.

        For element-wise ops it takes every combination of types, predicates and constants, and covers any shape. A
        pattern with other ops is proved on generated programs, whose ranks and attributes are samples. An operand may
        be poison and a result may be unused, so `arith.select(c, x, False) -> arith.andi(c, x)` differs.

        A guard runs on symbolic constants. A function that computes the replacement needs their values, so at most a
        few hundred may pass the guard. Python might treat a tensor differently from its elements, so such a proof
        covers only constants whose elements are all equal, or only scalars if the Python can see a type. A few other
        tensors are tested.

        Args:
            floats: As for `tl.prove`.
            types: The element types. By default, the usual integers and floats.
        """
        return host().prove_rules([self], **options)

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

    def prove(self, **options: Any) -> Any:
        """The worst of the verdicts that `Rule.prove` gives on these rules."""
        return host().prove_rules(self.rules, **options)

    def __add__(self, other: Rule | RuleSet) -> RuleSet:
        if not isinstance(other, Rule | RuleSet):
            raise ir.Error(f"only rules can be added to rules, not {other!r}. Put other steps in a list.")
        return RuleSet([*self.rules, *([other] if isinstance(other, Rule) else other)])

    def __repr__(self) -> str:
        return f"<Rules {self.name}>"


@dataclass(eq=False, repr=False)
class OpRule(Rule):
    """A function that is tried on each op that has a trait, or whose declaration passes a test."""

    name: str
    kind: str | Callable[[OpDecl], bool]
    function: Callable[[Op, Rewriter], Outcome | None]

    def suits(self, decl: OpDecl) -> bool:
        return self.kind in decl.traits if isinstance(self.kind, str) else self.kind(decl)

    def attempt(self, op: Op, rewriter: Rewriter) -> Outcome | None:
        rewriter.start(op, self.name)
        return self.function(op, rewriter)


@dataclass(eq=False, repr=False)
class PatternRule(Rule):
    """A rule with a pattern, as `tl.rule` makes it. Rules add with `+` into a set that is applied together.

    It is data, so that it can be matched, checked and proved, and can explain why it did not apply.
    """

    name: str
    """What traces and errors call it. By default, its text or its function's name."""
    text: str
    patterns: tuple[Call, ...]
    """The alternatives."""
    variables: Mapping[str, str]
    """Those that every alternative binds, and what each stands for."""
    replacement: tuple[Term, ...] | Function | None
    """A term for each result, or else a function. `None` until a bare pattern has decorated one."""
    guard: tuple[Function, ...] = ()
    """The conditions that a match must meet."""

    @property
    def code(self) -> str:
        if self.guard or not isinstance(self.replacement, tuple):
            return ""
        return f"tl.rule({self.text!r}{f', name={self.name!r}' * (self.name != _one_line(self.text))})"

    def where(self, condition: Callable[..., object]) -> PatternRule:
        """The rule with one more condition, which is tested first."""
        if not callable(condition) or isinstance(condition, Rule):
            raise ir.Error(f"where= takes a function of the pattern's variables, not {condition!r}.")
        return replace(self, guard=(Function.of(condition, self.variables, "the guard"), *self.guard))

    def __call__(self, function: Callable[..., object]) -> PatternRule:
        """A bare pattern decorates the function that gives its replacement."""
        if self.replacement is not None:
            message = f"the rule '{self.name}' already has its replacement. To apply it: tl.apply(module, [rule])."
            raise ir.Error(message)
        if not inspect.isfunction(function) and not inspect.ismethod(function):
            self.require_replacement()
        name = function.__name__ if self.name == _one_line(self.text) else self.name
        return replace(self, name=name, replacement=Function.of(function, self.variables, function.__name__))

    def require_replacement(self) -> None:
        if self.replacement is None:
            raise ir.Error(f"the rule '{self.name}' has no replacement: add '-> ...', or use it as a decorator.")

    def suits(self, decl: OpDecl) -> bool:
        self.require_replacement()
        return decl.name in self._roots or ANY_OP in self._roots

    @cached_property
    def _roots(self) -> set[str]:
        return {pattern.name for pattern in self.patterns}

    def suits_operands(self, decl: OpDecl, sources: Sources) -> bool:
        return any(could_match(pattern, decl, sources) for pattern in self.patterns)

    def attempt(self, op: Op, rewriter: Rewriter) -> Outcome | None:
        for pattern in self.patterns:
            if pattern.names(op.decl):
                is_bare = pattern.args is None
                for bound in [{op.decl.name: (op,)}] if is_bare else Matcher(rewriter).op(pattern, op, (), {}):
                    if (outcome := self.fire(op, bound, rewriter)) is not None:
                        return outcome
        return None

    def fire(self, op: Op, bound: Bindings, rewriter: Rewriter) -> Outcome | None:
        """What replaces one match, or `None`, with the reason left in `rewriter.objection`."""
        rewriter.start(op, self.name)
        for condition in self.guard:
            if not _holds(condition, op, bound, rewriter):
                rewriter.objection = "the guard declined"
                return None
        if not isinstance(self.replacement, Function):
            return instantiate(self.replacement or (), op, bound, rewriter)
        outcome = self.replacement(op, bound, rewriter)
        if outcome is None:
            rewriter.objection = "the rule's function returned None"
        elif isinstance(outcome, str):
            return instantiate(_terms(outcome, tuple(self.variables.items())), op, bound, rewriter)
        elif isinstance(outcome, bool | np.bool_) and any(value.type.scalar is not ir.i1 for value in op.results):
            raise ir.Error(f"{outcome} cannot replace '{op.name}'. To decline, return None.")
        elif isinstance(outcome, int | float | complex | np.generic | np.ndarray):
            if np.ndim(outcome):
                return rewriter.constant(outcome, op.result.type, op.decl.dialect)
            return instantiate([Number(np.asarray(outcome).item())], op, bound, rewriter)
        return cast("Outcome | None", outcome)  # The driver refuses anything else.


@dataclass(eq=False)
class Function:
    """The Python in a rule. It takes, by name, variables of the pattern, `op`, `builder`, and all the ops `matched`."""

    python: Callable[..., object]
    parameters: tuple[str, ...]

    @staticmethod
    def of(python: Callable[..., object], variables: Iterable[str], title: str) -> Function:
        known, names = [*variables, "op", "builder"], list[str]()
        try:
            parameters = inspect.signature(python).parameters
        except ValueError:
            raise ir.Error(f"{title} must name its parameters, which {python!r} does not. Use a lambda.") from None
        for name, parameter in parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                names += variables
            elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise ir.Error(f"{title} takes '{name}' by position, but is given these by name: {', '.join(known)}.")
            elif name in known or (name == "matched" and parameter.default is parameter.empty):
                names.append(name)
            elif parameter.default is parameter.empty:
                hint = suggestion(name, known) or f" It can take: {', '.join(known)}."
                raise ir.Error(f"{title} takes '{name}', which is not in the pattern.{hint}")
        return Function(python, tuple(names))

    def __call__(self, op: Op, bound: Bindings, rewriter: Rewriter) -> object:
        given: dict[str, object] = {}
        for name in self.parameters:
            if name in bound:
                given[name] = python_value(bound[name], rewriter)
            elif name == "matched":
                given[name] = [each for key, ops in bound.items() if "." in key for each in ops]
            else:
                given[name] = op if name == "op" else rewriter
        return self.python(**given)

    def __getstate__(self) -> dict[str, object]:
        """Pickle finds a function by its qualified name. A decorated function's now leads to the rule that holds it."""
        named = getattr(sys.modules.get(self.python.__module__), getattr(self.python, "__qualname__", ""), None)
        if isinstance(named, PatternRule) and named.replacement is self:
            self.python.__qualname__ += ".replacement.python"
        return vars(self)


def _holds(condition: Function, op: Op, bound: Bindings, rewriter: Rewriter) -> bool:
    try:
        answer = condition(op, bound, rewriter)
    except Exception as error:
        raise from_user_code("the guard", error) from error
    if isinstance(answer, np.ndarray) and answer.size != 1:
        raise ir.Error("the guard gave an array, since a constant has several values. Use np.all or np.any.")
    return bool(answer)


@lru_cache(maxsize=1024)
def _terms(text: str, variables: tuple[tuple[str, str], ...]) -> tuple[Term, ...]:
    return RuleReader(text, dict(variables)).replacement()


def _one_line(text: str) -> str:
    return " ".join(text.split())


def rule(text: str, *, where: Callable[..., object] | None = None, name: str | None = None) -> PatternRule:
    """A rewrite, written as `"arith.addi(x, 0) -> x"`. With a guard, it fires only `where` that gives true.

    With only a pattern, it decorates a function, which returns `None` to decline, or the replacement: a
    value, several, an op, a number, or a string like the right-hand side of a rule. That function and
    the guard take, by name, any of the pattern's variables, the matched `op` and a `builder`.
    """
    reader = RuleReader(text)
    text, patterns = reader.source.text, reader.patterns()
    replacement = reader.replacement() if len(reader.sides) > 1 else None
    made = PatternRule(str(name or _one_line(text)), text, patterns, reader.bound, replacement)
    return made if where is None else made.where(where)
