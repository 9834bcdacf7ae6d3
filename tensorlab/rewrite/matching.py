"""Matching a pattern against an op and the ops that define its operands."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from tensorlab import ir
from tensorlab.ir import Op, OpDecl, Value
from tensorlab.ir.builder import TypesLike
from tensorlab.ir.display import as_types
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import can_hold, known_array
from tensorlab.rewrite.rewriter import Broadcast, Rewriter
from tensorlab.rewrite.terms import Call, Number, Term, Variable

Bindings = dict[str, Any]
"""What each variable matched, and under each op's name, the ops of that name that were matched."""

Sources = Sequence[OpDecl | None]
"""For each operand of an op, the kind of op that defines it. `None` for a block's argument."""


class Matched(NamedTuple):
    """What `const(c)` binds: the operand, and its NumPy value. A splat gives its one element."""

    operand: Broadcast
    value: Array


class Setting(NamedTuple):
    """What a keyword binds: the attribute, or the result types, and the same as plain Python."""

    attr: ir.Attribute | tuple[ir.Type, ...] | None
    value: object


_Operands = Broadcast | list[Broadcast] | Matched


class Matcher:
    """Each method yields the bindings of every way to match: a commutative op gives two."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.definition = rewriter.definition

    def op(self, call: Call, op: Op, through: tuple[Op, ...], bound: Bindings) -> Iterator[Bindings]:
        """`through` are the broadcasts between this op and the root of the pattern."""
        bound = {**bound, (name := op.decl.name): (*bound.get(name, ()), op)}
        if call.args is None:
            yield bound
            return
        with_keywords = match_keywords(call, op, bound) if call.keywords else bound
        if with_keywords is None:
            return
        bound, operands = with_keywords, op.operands
        yield from self.operands(call.args, operands, op, through, bound)
        if "commutative" in op.decl.traits and len(operands) == 2 and operands[0] is not operands[1]:
            yield from self.operands(call.args, operands[::-1], op, through, bound)

    def operands(
        self, terms: Sequence[Term], values: tuple[Value, ...], user: Op, through: tuple[Op, ...], bound: Bindings
    ) -> Iterator[Bindings]:
        if terms and isinstance(terms[0], Variable) and terms[0].is_rest:
            yield from self._bind(terms[0].name, [Broadcast(value, through) for value in values], bound)
        elif terms and values:
            for more in self.value(terms[0], values[0], user, through, bound):
                yield from self.operands(terms[1:], values[1:], user, through, more)
        elif not terms and not values:
            yield bound

    def value(self, term: Term, value: Value, user: Op, through: tuple[Op, ...], bound: Bindings) -> Iterator[Bindings]:
        if isinstance(term, Variable):
            yield from self._bind(term.name, Broadcast(value, through), bound)
            return
        op, skipped = self.source(term, value, through)
        if op is None:
            return
        if isinstance(term, Call):
            if term.names(op.decl) and len(op.results) == 1 and (not skipped or commutes_with_broadcast(op, user)):
                yield from self.op(term, op, skipped, bound)
        elif (attr := ir.constant_of(op)) is not None:
            if isinstance(term, Number):
                if _is_number(attr, term.value):
                    yield bound
            elif (constant := _numpy_value(attr, is_broadcast=bool(skipped))) is not None:
                yield from self._bind(term.name, Matched(Broadcast(value, through), constant), bound)

    def source(self, term: Term, value: Value, through: tuple[Op, ...]) -> tuple[Op | None, tuple[Op, ...]]:
        """The op that a term is compared with, and the broadcasts from the root down to it."""
        op = self.definition(value)
        while op and "broadcast" in op.decl.traits and len(op.operands) == 1 and op.name != getattr(term, "name", ""):
            through = (*through, op)
            op = self.definition(op.operands[0])
        return op, through

    def _bind(self, name: str, found: _Operands, bound: Bindings) -> Iterator[Bindings]:
        if name not in bound:
            yield bound if name == "_" else {**bound, name: found}
        elif self._identity(found) == self._identity(bound[name]):
            yield bound

    def _identity(self, found: _Operands) -> object:
        """Equal for two matches of one variable: the same value, or equal constants, broadcast the same way."""
        if isinstance(found, list):
            return list(map(self._identity, found))
        value, through = found.operand if isinstance(found, Matched) else found
        while (op := self.definition(value)) and "broadcast" in op.decl.traits and len(op.operands) == 1:
            value, through = op.operands[0], (*through, op)
        constant = ir.constant_of(op)
        return value if constant is None else constant, value.type, Broadcast(value, through).way


def could_match(call: Call, decl: OpDecl, sources: Sources) -> bool:
    """False if the kinds of the ops that define the operands are enough to rule out a match, as they mostly are."""
    terms, may_swap = call.args or (), "commutative" in decl.traits
    return call.names(decl) and (_could_be(terms, sources) or (may_swap and _could_be(terms, sources[::-1])))


def _could_be(terms: Sequence[Term], sources: Sources) -> bool:
    seen: dict[str, OpDecl | None] = {}
    for term, source in zip(terms, sources, strict=False):
        if source and "broadcast" in source.traits:  # Anything may be behind it.
            continue
        is_constant = source is not None and "constant" in source.traits
        if isinstance(term, Variable):
            if term.is_rest:
                break
            fits = term.name == "_" or is_constant or seen.setdefault(term.name, source) is source
        else:
            fits = source is not None and term.names(source) if isinstance(term, Call) else is_constant
        if not fits:
            return False
    return True


def commutes_with_broadcast(op: Op, user: Op) -> bool:
    """Whether `broadcast(op(x))` is `op(broadcast(x))`, in a place where a pattern may say so."""
    shape = op.result.type.with_scalar(ir.i1)
    uniform = all(operand.type.with_scalar(ir.i1) is shape for operand in op.operands)
    return "elementwise" in op.decl.traits and "elementwise" in user.decl.traits and uniform


def match_keywords(call: Call, op: Op, bound: Bindings) -> Bindings | None:
    for name, wanted in call.keywords:
        if isinstance(wanted, Variable):
            found = setting(op, name)
            bound = bound if wanted.name == "_" else {wanted.name: found, **bound}
            if bound.get(wanted.name, found).attr != found.attr:
                return None
        elif name == "results":
            if ir.types_of(op.results) != as_types(cast(TypesLike, wanted)):
                return None
        elif op.attrs.get(name) is not op.decl.wrap_attrs({name: wanted}).get(name):
            return None
    return bound


def setting(op: Op, name: str) -> Setting:
    if name == "results":
        types = ir.types_of(op.results)
        return Setting(types, types[0] if len(types) == 1 else types)
    return Setting(op.attr(name), op[name] if name in op.decl.attrs or name in op.attrs else None)


def _is_number(attr: ir.Attribute, number: Any) -> bool:
    """The number is read in the constant's type: 0.1 matches the nearest f32, and -1 a true i1. 0 is not -0.0."""
    if isinstance(attr, ir.IntegerAttr) and isinstance(number, int):
        return attr.number == attr.type.wrap(number) and attr.type.holds(number)
    found, type = ir.single_number(attr), getattr(attr, "type", None)
    if found is None or type is None or not can_hold(type, number):
        return False
    if isinstance(scalar := type.scalar, ir.IntegerType | ir.IndexType):
        return bool(found == scalar.wrap(int(number)))
    if isinstance(found, complex):
        return repr(complex(found)) == repr(complex(number))
    rounded = ir.FloatAttr.of(number, scalar).value
    lost = (rounded == 0) != (number == 0) or math.isfinite(rounded) != math.isfinite(number)
    return repr(float(found)) == repr(rounded) and not lost


def _numpy_value(attr: ir.Attribute, is_broadcast: bool) -> Array | None:
    if isinstance(attr, ir.DenseAttr):
        return attr.data[()] if attr.is_splat else None if is_broadcast else attr.value
    return known_array(attr)
