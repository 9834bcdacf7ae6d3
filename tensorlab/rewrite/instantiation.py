"""Building the ops that the right-hand side of a rule describes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from tensorlab import ir
from tensorlab.ir import Op, OpDecl, Type, Value
from tensorlab.ir.builder import TypesLike
from tensorlab.ir.numbers import can_hold
from tensorlab.ir.verifier import check_inputs, naming
from tensorlab.rewrite.matching import Bindings, Matched, Setting
from tensorlab.rewrite.rewriter import Broadcast, Rewriter
from tensorlab.rewrite.terms import Call, Number, Term, Variable


class _DoesNotApply(Exception):
    """The replacement cannot be built for this match. The message says why."""


def instantiate(terms: Sequence[Term], root: Op, bound: Bindings, rewriter: Rewriter) -> list[Value] | None:
    """The values that replace the root's results, or `None`, with the reason left in `rewriter.objection`."""
    build = _Instantiation(root, bound, rewriter)
    try:
        if len(terms) == 1 and isinstance(terms[0], Call):
            values = build.call(terms[0], ir.types_of(root.results))
        else:
            pairs = zip(terms, root.results, strict=False)
            values = [value for term, old in pairs for value in build.term(term, old, root.decl)]
    except _DoesNotApply as objection:
        rewriter.objection = str(objection)
        return None
    if len(values) != len(root.results) or len(terms) > max(1, len(values)):
        raise ir.Error(f"'{root.name}' has {ir.counted(len(root.results), 'result')}: the replacement must too.")
    for new, old in zip(values, root.results, strict=True):
        if new.type is not old.type:
            rewriter.objection = f"the replacement would have type {new.type}, not {old.type}"
            return None
    return values


def python_value(found: Broadcast | list[Broadcast] | Matched | Setting, rewriter: Rewriter) -> object:
    """What a rule's function or guard is given for a variable."""
    match found:
        case Broadcast():
            return rewriter.stand_in(found)
        case list():
            return tuple(map(rewriter.stand_in, found))
    return found.value


class _Instantiation:
    def __init__(self, root: Op, bound: Bindings, rewriter: Rewriter) -> None:
        self.root, self.bound, self.rewriter = root, bound, rewriter

    def term(self, term: Term, like: Value | None, user: OpDecl) -> list[Value]:
        """A number takes the type of `like`, and is made with the constant op of its user's dialect."""
        if isinstance(term, Call):
            return self.call(term, None)
        if isinstance(term, Number):
            if like is None or not _can_be(term.value, like.type):
                fault = f"which {like.type} cannot hold" if like else "and nothing gives it a type"
                raise _DoesNotApply(f"the replacement needs the constant {term.value}, {fault}")
            return [self.rewriter.constant_like(term.value, like, user.dialect)]
        found = self.bound[term.name]
        found = found.operand if isinstance(found, Matched) else found
        return [self.rewriter.stand_in(each) for each in (found if isinstance(found, list) else [found])]

    def call(self, call: Call, wanted: tuple[Type, ...] | None) -> list[Value]:
        matches: tuple[Op, ...] = self.bound.get(call.name, ())
        decl, terms = self._declaration(call.name, matches), call.args or ()
        groups = [[] if isinstance(term, Number) else self.term(term, None, decl) for term in terms]
        for position, term in enumerate(terms):
            if isinstance(term, Number):
                groups[position] = self.term(term, self._model(decl, position, groups), decl)
        operands = [value for group in groups for value in group]

        given = {name: self.bound[v.name].attr if isinstance(v, Variable) else v for name, v in call.keywords}
        results = cast("TypesLike | None", given.pop("results", None))
        attrs, regions = _inherited(matches, given)
        attrs.update(given)
        if results is None:
            draft = Op(decl, tuple(operands), (), decl.wrap_attrs(attrs), tuple(regions))
            with naming(draft):
                check_inputs(draft)
                if decl.infer_results(draft) is None:
                    results = ir.types_of((*matches, self.root)[0].results) if wanted is None else wanted
        return list(self.rewriter.create(decl, operands, attrs=attrs, results=results, regions=regions).results)

    def _declaration(self, name: str, matches: tuple[Op, ...]) -> OpDecl:
        """From the dialect that the matched ops were made with, which a cell may since have replaced."""
        dialect = (*matches, self.root)[0].decl.dialect
        return (dialect and name.startswith(f"{dialect.name}.") and dialect.find(name)) or ir.op_decl(name)

    def _model(self, decl: OpDecl, position: int, groups: list[list[Value]]) -> Value | None:
        """A value of the type that a number has at this position: an operand of the same kind, or the root's result."""
        constraints = [slot.constraint for slot in decl.operands] or [ir.as_constraint("any")]
        constraints += constraints[-1:] * len(groups)
        own = constraints[position]
        if own.only:
            return Value(own.only)
        first = 1 if "select" in decl.traits and position else 0  # A select's condition is unlike its arms.
        pairs = list(zip(groups, constraints, strict=False))[first:]
        peers = [group[0] for group, constraint in pairs if group and constraint.description == own.description]
        return next(iter([*peers, *self.root.results]), None)


def _inherited(matches: tuple[Op, ...], given: dict[str, object]) -> tuple[dict[str, object], list[ir.Region]]:
    """An op that the pattern also matched keeps its attributes and regions, but not its promises about operands."""
    if not matches:
        return {}, []
    first = matches[0]
    names = [name for name, slot in first.decl.attrs.items() if name not in given and not slot.kind.is_promise]
    for other in matches[1:]:
        same_regions = list(map(ir.structural_key, other.regions)) == list(map(ir.structural_key, first.regions))
        differing = [f"'{name}'" for name in names if other.attrs.get(name) is not first.attrs.get(name)]
        if differing or not same_regions:
            part = " and ".join(differing) or "their regions"
            raise _DoesNotApply(f"the matched {first.name} ops differ in {part}, so a new one cannot inherit from them")
    return {name: first.attrs.get(name) for name in names}, [ir.Cloner().region(region) for region in first.regions]


def _can_be(number: complex, type: Type) -> bool:
    if isinstance(type, ir.ShapedType) and (not type.is_static or type.element.storage is None):
        return False
    if isinstance(type, ir.DialectType):
        return True  # The dialect makes such constants itself.
    return can_hold(type, number)
