"""Every program on single numbers that matches a pattern of element-wise ops. One element stands for any shape."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from tensorlab import ir
from tensorlab.checking.rule_programs import main_of
from tensorlab.ir import AttrKind, Builder, Module, Op, OpDecl, TensorType, Type, Value
from tensorlab.ir.attr_kinds import Flag
from tensorlab.ir.display import as_types
from tensorlab.ir.verifier import check_inputs, check_op
from tensorlab.rewrite.terms import Call, Constant, Number, Term, Variable

_HELPERS = ir.i1, ir.index, ir.i32, ir.f32
"""For the places that none of the types which were asked for can fill, such as a condition."""
WITHOUT_MEANING = "result_accuracy"
IS_USED = "is_used"


def calls_in(term: Term) -> Iterator[Call]:
    if isinstance(term, Call):
        yield term
        for arg in term.args or ():
            yield from calls_in(arg)


def constants_in(pattern: Call) -> set[str]:
    return {arg.name for call in calls_in(pattern) for arg in call.args or () if isinstance(arg, Constant)}


def settings_in(pattern: Call) -> set[str]:
    """The variables that stand for attributes."""
    keywords = [keyword for call in calls_in(pattern) for keyword in call.keywords]
    return {value.name for name, value in keywords if isinstance(value, Variable) and name != "results"}


def is_elementwise(decl: OpDecl | None) -> bool:
    if decl is None or decl.regions or not decl.results or any(slot.arity for slot in (*decl.operands, *decl.results)):
        return False
    return not decl.traits.isdisjoint(("elementwise", "select")) or all(
        slot.constraint.only for slot in (*decl.operands, *decl.results)
    )


def open_attributes(call: Call) -> list[str]:
    """Those that the pattern leaves open, and that have too many values to try them all."""
    attrs, given = ir.op_decl(call.name).attrs, _given(call)
    return [name for name in attrs if name not in (*given, WITHOUT_MEANING) and not _values(attrs[name].kind, False)]


def _given(call: Call) -> dict[str, object]:
    return {name: value for name, value in call.keywords if not isinstance(value, Variable)}


def _values(kind: AttrKind, with_promises: bool) -> list[object]:
    """A promise only makes more of the first program poison, so it matters only to a rule that can see it."""
    if kind.is_promise and not with_promises:
        return [None]
    if isinstance(kind, ir.Flags):
        return [None, *kind.cases, kind.cases]
    return [None, *kind.cases] if isinstance(kind, ir.Choice | ir.Enum) else [None, ir.UNIT] * isinstance(kind, Flag)


class _Draft(NamedTuple):
    ops: tuple[Op, ...] = ()
    args: tuple[Value, ...] = ()


def instances(
    pattern: Call, elements: Sequence[Type], with_promises: bool, shape: tuple[int, ...] = ()
) -> list[Module]:
    """With each choice of types and attributes. Constants are the first arguments, and have their names."""
    pool = list(dict.fromkeys([*elements, *_HELPERS]))
    tensors: list[Type] = [TensorType(shape, element) for element in pool]
    for types in [tensors] if shape else [pool, tensors]:
        drafts = [draft for _, draft in _Search(types, with_promises).term(pattern, _Draft(), None)]
        scalars = [[value.type.scalar for value in (*d.args, *(r for op in d.ops for r in op.results))] for d in drafts]
        helpers = [sum(each not in elements for each in row) if {*row} & {*elements} else None for row in scalars]
        if counts := [count for count in helpers if count is not None]:
            fewest, constants = min(counts), constants_in(pattern)
            return [
                main_of(sorted(draft.args, key=lambda arg: arg.name not in constants), draft.ops, draft.ops[-1].results)
                for draft, count in zip(drafts, helpers, strict=True)
                if count == fewest
            ]
    return []


class _Search(NamedTuple):
    types: Sequence[Type]
    with_promises: bool

    def term(
        self, term: Term, draft: _Draft, user: OpDecl | None, only: Type | None = None
    ) -> Iterator[tuple[Value, _Draft]]:
        """Each way to compute it after the draft."""
        if isinstance(term, Call):
            yield from self.call(term, draft)
        elif known := [arg for arg in draft.args if not isinstance(term, Number) and arg.name == term.name]:
            yield known[0], draft
        else:
            for type in [only] if only else self.types:
                if isinstance(term, Number):
                    with suppress(ir.Error):
                        value = (builder := Builder()).constant(term.value, type, user.dialect if user else None)
                        yield value, draft._replace(ops=(*draft.ops, *builder.ops))
                else:
                    value = Value(type, None if term.name == "_" else term.name)
                    yield value, draft._replace(args=(*draft.args, value))

    def call(self, call: Call, draft: _Draft) -> Iterator[tuple[Value, _Draft]]:
        decl = ir.op_decl(call.name)
        terms = [term for term in call.args or () if not (isinstance(term, Variable) and term.is_rest)]
        ways: list[tuple[tuple[Value, ...], _Draft]] = [((), draft)]
        for slot, term in zip(decl.operands, [*terms, *[Variable("_")] * len(decl.operands)], strict=False):
            ways = [
                ((*operands, value), longer)
                for operands, draft in ways
                for value, longer in self.term(
                    term, draft, decl, operands[0].type if operands and "same_type" in decl.traits else None
                )
                if slot.constraint.accepts(value.type)
            ]
        for operands, draft in ways:
            for op in self.ops(decl, operands, _given(call)):
                yield op.results[0], draft._replace(ops=(*draft.ops, op))

    def ops(self, decl: OpDecl, operands: tuple[Value, ...], given: dict[str, Any]) -> Iterator[Op]:
        stated = given.pop("results", None)
        choices = {name: _values(slot.kind, self.with_promises) or [None] for name, slot in decl.attrs.items()}
        choices |= {name: [value] for name, value in given.items()}
        seen = set()
        for values in product(*choices.values()):
            with suppress(ir.Error):
                attrs = decl.wrap_attrs({name: x for name, x in zip(choices, values, strict=True) if x is not None})
                check_inputs(draft := Op(decl, operands, (), attrs))
                known = as_types(stated) if stated else decl.infer_results(draft)
                for results in product(self.types, repeat=len(decl.results)) if known is None else [known]:
                    with suppress(ir.Error):
                        check_op(op := Builder().create(decl, operands, attrs=attrs, results=results))
                        if op.signature not in seen:
                            seen.add(op.signature)
                            yield op


# The same program in other surroundings.


def with_arguments_made(module: Module, makers: Mapping[int, Callable[[Builder, Type], Value]]) -> Module:
    """Each maker builds the value that takes the place of the argument at its position."""
    builder, (*ops, end), args = Builder(), module["main"].body.ops, module["main"].body.args
    made = {args[at]: make(builder, args[at].type) for at, make in makers.items()}
    kept = [arg for arg in args if arg not in made]
    return main_of(kept, [*builder.ops, *(op.using(made) for op in ops)], end.using(made).operands)


def with_results_optional(module: Module) -> Module:
    """One more argument says whether the results are used. If they are not, they may be poison."""
    builder, (*ops, end), is_used = Builder(), module["main"].body.ops, Value(ir.i1, IS_USED)
    results = [builder.arith.select(is_used, value, builder.constant(0, value.type)) for value in end.operands]
    return main_of([*module["main"].body.args, is_used], [*ops, *builder.ops], results)
