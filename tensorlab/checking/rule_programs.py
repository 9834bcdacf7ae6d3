"""Small programs that match a pattern, made by guessing from the ops' declarations until the verifier agrees."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.ir import Builder, Module, Op, OpDecl, Region, ShapedType, Type, TypeConstraint, Value, VerifyError
from tensorlab.ir.declaration import SEGMENTS, ValueSlot, flatten_groups
from tensorlab.ir.display import as_type, as_types
from tensorlab.ir.verifier import check_inputs, check_op
from tensorlab.rewrite.terms import Call, Constant, Number, Term, Variable

ELEMENT_TYPES = ("i32", "f32", "i8", "i1", "f64", "i64", "index", "ui8", "f16", "i16", "complex<f32>", "bf16")

_SHAPES = ("", "3x", "2x2x", "2x3x", "1x3x", "2x2x2x", "2x3x1x")
_USUAL_FORMS = ("{}",) * 8 + tuple(f"tensor<{shape}{{}}>" for shape in _SHAPES)
_RARE_FORMS = tuple(f"{kind}<{shape}{{}}>" for kind in ("tensor", "memref") for shape in ("?x", "?x3x", "*x"))
_RARE_FORMS += ("memref<3x{}>", "memref<2x3x{}>")
_FLOATS = (0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -2.5, 3.0, 0.1, 8.0)
_SPECIAL_FLOATS = (math.inf, -math.inf, math.nan)
_GUESSES_PER_OP = 30


def programs_matching(
    pattern: Call, elements: Sequence[Type], strict: bool, seed: int, attempts: int
) -> Iterator[Module]:
    """Different programs whose `@main` returns what the pattern computes. The element types take turns."""
    if not _can_be_built(pattern):
        return
    guess, seen = _Guesses(Random(repr(seed)), elements, strict), set()
    decl = ir.op_decl(pattern.name)
    accepted = [slot.constraint.accepts for slot in decl.operands or decl.results]
    usable = [type for type in guess.types if any(accepts(type) for accepts in accepted)] or guess.types
    turns = list(dict.fromkeys(type.scalar for type in usable))
    for attempt in range(attempts):
        theme = guess.one_of([type for type in usable if type.scalar is turns[attempt % len(turns)]])
        try:
            module = _Draft(guess, theme).program(pattern)
        except ir.Error:
            continue
        if (key := ir.structural_key(module)) not in seen:
            seen.add(key)
            yield module


def main_of(args: Sequence[Value], ops: Sequence[Op], results: Sequence[Value]) -> Module:
    builder = Builder()

    def body(*_: Value) -> Sequence[Value]:
        builder.ops += ops
        return results

    builder.function("main", args, body)
    return builder.module()


def _can_be_built(term: Term) -> bool:
    if not isinstance(term, Call):
        return True
    decl = ir.find_op(term.name)
    if decl is None or "terminator" in decl.traits or (decl.regions and "reduction" not in decl.traits):
        return False
    return all(map(_can_be_built, term.args or ()))


class _Guesses:
    """Draws types, constants and attributes that have a fair chance of being valid."""

    def __init__(self, rng: Random, elements: Sequence[Type], strict: bool) -> None:
        self.rng, self.elements, self.one_of = rng, elements, rng.choice
        self.floats = _FLOATS + _SPECIAL_FLOATS * strict
        self.types = [as_type(form.format(each)) for each in elements for form in _USUAL_FORMS * 2 + _RARE_FORMS]
        self._accepted: dict[TypeConstraint, list[Type]] = {}

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def type(self, constraint: TypeConstraint, likely: Type) -> Type:
        """The likely type if it will do, or else one that has its shape or its elements."""
        if constraint.only or constraint.accepts(likely):
            return constraint.only or likely
        if constraint not in self._accepted:
            self._accepted[constraint] = [type for type in self.types if constraint.accepts(type)]
        shaped_alike = filter(constraint.accepts, map(likely.with_scalar, [*self.elements, ir.i1, ir.index]))
        accepted = self._accepted[constraint]
        options = [*shaped_alike, *[type for type in accepted if type.scalar is likely.scalar][::4]]
        return self.one_of(options or accepted or [likely])

    def relative(self, type: Type) -> Type:
        """What a cast, a reshape, a transpose or a broadcast might make of this type."""
        if not isinstance(type, ShapedType) or self.chance(0.3):
            return type.with_scalar(self.one_of(self.elements))
        if type.dims is None or self.chance(0.3):
            return self.one_of([each for each in self.types if each.scalar is type.scalar] or [type])
        dims, at = list(type.dims), self.rng.randint(0, len(type.dims))
        flat = [type.size if type.is_static else None]
        wider, reordered = [*dims[:at], self.one_of((1, 2)), *dims[at:]], self.rng.sample(dims, len(dims))
        return type.with_shape(self.one_of([flat, wider, reordered, [2 if size == 1 else size for size in dims]]))

    def constant(self, type: Type) -> Any:
        """Mostly one number, which fills a tensor."""
        if isinstance(type, ShapedType) and type.is_static and self.chance(0.25):
            numbers = [self._number(type.scalar) for _ in range(type.size)]
            return np.array(numbers, type.dtype).reshape(type.static_shape)
        return self._number(type.scalar)

    def _number(self, scalar: Type) -> Any:
        if isinstance(scalar, ir.IntegerType | ir.IndexType):
            half = (1 << scalar.width) >> 1
            return scalar.wrap(self.one_of((0, 1, -1, 2, -2, 3, 4, 8, -7, half, half, half - 1, scalar.width - 1)))
        return self.rng.randint(0, 3) if scalar.storage is None else self.one_of(self.floats)

    def attribute(self, kind: ir.AttrKind, dims: list[int]) -> Any:
        """`dims` are those of the op's first operand: lists of numbers are mostly its axes, or one for each axis."""
        rank, sample = len(dims), self.rng.sample
        match kind:
            case ir.Choice() | ir.Enum() | ir.Flags():
                return self.one_of(kind.cases)
            case ir.Number():
                return self.rng.randint(0, max(1, rank - 1))
            case ir.Numbers():
                some_axes = sample(range(rank), self.rng.randint(min(1, rank), rank))
                axes = [sample(range(rank), rank), sorted(sample(range(rank + 1), rank)), some_axes, some_axes[:1]]
                return self.one_of([*axes, [0] * rank, [1] * rank, dims, [self.rng.randint(0, size) for size in dims]])
            case ir.Record():
                wanted = [field for field in kind.fields if field not in kind.defaults or self.chance(0.5)]
                return {field: self.attribute(kind.fields[field], dims) for field in wanted}
        return next(filter(kind.accepts, (ir.UNIT, ir.StringAttr("text"))), None)


class _Draft:
    """One attempt at a program, most of whose values have the `theme` for their type."""

    def __init__(self, guess: _Guesses, theme: Type) -> None:
        self.guess, self.theme, self.builder = guess, theme, Builder()
        self.bound: dict[str, Any] = {}
        self.args: list[Value] = []

    def program(self, pattern: Call) -> Module:
        results = self.op(pattern, self.theme).results
        return main_of(self.args, self.builder.ops, results)

    def op(self, call: Call, wanted: Type) -> Op:
        """Nested ops are built once. The rest is guessed again and again, ever more wildly, until the op is valid."""
        decl = ir.op_decl(call.name)
        likely = wanted if "same_type" in decl.traits or self.guess.chance(0.5) else self.theme
        places = self._places(decl, self._terms(decl, call))
        nested = {
            at: self.op(term, self.guess.type(slot.constraint, likely)).results[:1]
            for at, (slot, term) in enumerate(places)
            if isinstance(term, Call)
        }
        ops, args, bound = self.builder.ops, self.args, self.bound
        for number in range(_GUESSES_PER_OP):
            self.builder.ops, self.args, self.bound = [*ops], [*args], {**bound}
            with suppress(ir.Error):
                operands = self._operands(decl, places, nested, likely, 0.05 + number / _GUESSES_PER_OP / 3)
                return self._complete(call, decl, operands, wanted)
        raise VerifyError(f"found no valid '{call.name}'.")

    def _terms(self, decl: OpDecl, call: Call) -> list[Term]:
        """A term for each operand, also where the pattern has `*rest` or only names the op."""
        terms: list[Term] = [Variable("_", is_rest=True)] if call.args is None else list(call.args)
        if terms and isinstance(rest := terms[-1], Variable) and rest.is_rest:
            count = max(0, sum(not slot.arity for slot in decl.operands) - len(terms) + 1)
            count += self.guess.rng.randint(0, 3) if any(slot.arity for slot in decl.operands) else 0
            terms[-1:] = [Variable("_" if rest.name == "_" else f"{rest.name}{at}") for at in range(count)]
        return terms

    def _places(self, decl: OpDecl, terms: list[Term]) -> list[tuple[ValueSlot, Term]]:
        """Each term with the slot that it fills."""
        variadic = [slot.name for slot in decl.operands if slot.arity]
        spare = len(terms) - len(decl.operands) + len(variadic)
        takers = self.guess.rng.choices(variadic, k=spare) if decl.has_segments else (variadic * spare)[:spare]
        slots = [slot for slot in decl.operands for _ in range(takers.count(slot.name) if slot.arity else 1)]
        return list(zip(slots, terms, strict=False))

    def _operands(
        self,
        decl: OpDecl,
        places: list[tuple[ValueSlot, Term]],
        nested: dict[int, tuple[Value, ...]],
        likely: Type,
        daring: float,
    ) -> list[list[Value]]:
        """One group for each slot. An operand tends to have the type of another that the op asks the same of."""
        guess, values = self.guess, {at: results[0] for at, results in nested.items() if results}
        for at, (_, term) in enumerate(places):
            if isinstance(term, Variable | Constant) and term.name in self.bound:
                values[at] = self.bound[term.name]
        for at, (slot, term) in enumerate(places):
            if at not in values:
                peers = [
                    value.type
                    for other, value in values.items()
                    if places[other][0].constraint.description == slot.constraint.description
                ]
                type = guess.type(slot.constraint, (*peers, likely)[0])
                type = guess.type(slot.constraint, guess.relative(type)) if guess.chance(daring) else type
                values[at] = self._leaf(term, type, decl)
        return [[values[at] for at, (slot, _) in enumerate(places) if slot is each] for each in decl.operands]

    def _leaf(self, term: Term, type: Type, user: OpDecl) -> Value:
        if isinstance(term, Call):
            raise VerifyError(f"'{term.name}' has no result.")
        if isinstance(term, Number):
            return self.builder.constant(term.value, type, user.dialect)
        if term.name in self.bound:
            value: Value = self.bound[term.name]
            return value
        # A variable may be a constant too, which a rule's function can ask about.
        if isinstance(term, Constant) or self.guess.chance(0.1):
            value = self.builder.constant(self.guess.constant(type), type, user.dialect)
        else:
            self.args.append(value := Value(type, None if term.name == "_" else term.name))
        if term.name != "_":
            self.bound[term.name] = value
        return value

    def _complete(self, call: Call, decl: OpDecl, groups: list[list[Value]], wanted: Type) -> Op:
        guess, first = self.guess, next((group[0].type for group in groups if group), wanted)
        dims = [size or 0 for size in first.dims or ()] if isinstance(first, ShapedType) else []
        attrs = {
            name: guess.attribute(slot.kind, dims)
            for name, slot in decl.attrs.items()
            if name != SEGMENTS and (not slot.optional or guess.chance(0.2))
        }
        given = {name: each for name, each in call.keywords if not isinstance(each, Variable)}
        variables = {name: each.name for name, each in call.keywords if isinstance(each, Variable) and each.name != "_"}
        attrs |= given | {name: self.bound[variable] for name, variable in variables.items() if variable in self.bound}
        results = attrs.pop("results", None)
        operands = flatten_groups(decl, groups, attrs)
        draft = Op(decl, operands, (), decl.wrap_attrs(attrs), tuple(self._combiner(decl, operands)))
        check_inputs(draft)
        if results is None and (results := decl.infer_results(draft)) is None:
            likely = guess.one_of([first, wanted, guess.relative(first), guess.relative(first)])
            results = [guess.type(slot.constraint, likely) for slot in decl.results]
        op = self.builder.create(decl, operands, attrs=draft.attrs, results=as_types(results), regions=draft.regions)
        check_op(op)
        for name, variable in variables.items():
            self.bound[variable] = ir.types_of(op.results) if name == "results" else op.attr(name)
        return op

    def _combiner(self, decl: OpDecl, operands: tuple[Value, ...]) -> Iterator[Region]:
        """The region of a reduction: a commutative op of its dialect, on values like its last operand."""
        siblings = decl.dialect.ops.values() if decl.dialect and operands and decl.regions else ()
        if combiners := [each for each in siblings if "commutative" in each.traits]:
            combiner, types = self.guess.one_of(combiners), [operands[-1].type] * 2
            for slot in decl.regions:
                yield self.builder.region(types, lambda *args: self.builder.build(combiner, *args), slot.terminator)
