"""The declaration of an op: the one place from which its text, checks, builder and reference derive."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any, Literal, Protocol, TypeVar, cast

from tensorlab.ir.attr_kinds import NAMED_KINDS, AttrKind, Flag, as_attribute
from tensorlab.ir.attributes import Attribute, DictAttr
from tensorlab.ir.constraints import NAMED_CONSTRAINTS, TypeConstraint
from tensorlab.ir.display import TypesLike, as_types
from tensorlab.ir.errors import Error, VerifyError, counted
from tensorlab.ir.host import host
from tensorlab.ir.types import Type
from tensorlab.ir.values import Label, Value

SEGMENTS = "operandSegmentSizes"
"""The attribute in which MLIR records how long each group of operands is, where it cannot be worked out."""

Arity = Literal["", "?", "*"]
"""Exactly one, at most one, or any number."""

Meaning = Callable[..., Any]
"""`meaning(machine, op, *operands)` computes an op's result, or a sequence of them. See `Machine`."""

T = TypeVar("T")
_arity = attrgetter("arity")


class Parts(Protocol):
    """An op, as far as its declaration needs to know it."""

    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    regions: tuple[Any, ...]
    successors: tuple[Label, ...]

    def attr(self, name: str) -> Attribute | None: ...


class Owner(Protocol):
    """A dialect, as far as its ops need to know it. `Dialect` documents the members."""

    name: str
    ops: dict[str, OpDecl]
    rules: list[Any]
    make_constant: Callable[..., Value | None] | None
    make_cast: Callable[..., Value] | None

    def find(self, name: str) -> OpDecl | None: ...


@dataclass(frozen=True)
class ValueSlot:
    """A named operand or result, or a group of them."""

    name: str
    arity: Arity
    constraint: TypeConstraint


@dataclass(frozen=True)
class AttrSlot:
    """A named attribute. One that equals its default is not stored, so that each op has one spelling."""

    name: str
    kind: AttrKind
    optional: bool = False
    default: Attribute | None = None

    def read(self, op: Parts) -> Any:
        attr = op.attr(self.name)
        if attr is None:
            return False if isinstance(self.kind, Flag) else None
        return self.kind.unwrap(attr)


@dataclass(frozen=True)
class RegionSlot:
    """A named region. With a `terminator`, it is one block ending in that op. An optional one may be empty."""

    name: str
    arity: Arity
    terminator: str | None


@dataclass(frozen=True, eq=False, repr=False)
class OpDecl:
    """All that is known of one kind of op. `Dialect.op` makes it, and documents the fields."""

    name: str
    """The op's full name, such as `arith.addi`."""
    dialect: Owner | None = None
    doc: str = ""
    """What the op does."""
    operands: tuple[ValueSlot, ...] = ()
    results: tuple[ValueSlot, ...] = ()
    attrs: Mapping[str, AttrSlot] = field(default_factory=dict)
    regions: tuple[RegionSlot, ...] = ()
    successors: Mapping[str, str | tuple[str, str] | None] = field(default_factory=dict)
    traits: frozenset[str] = frozenset()
    effects: Mapping[str, str] = field(default_factory=dict)
    parents: tuple[str, ...] = ()
    syntax: object = None
    infer: Callable[..., TypesLike | None] | None = None
    verify: Callable[..., object] | None = None
    verify_in: Callable[..., object] | None = None
    run: Meaning | None = None
    safe: Callable[..., bool] | None = None
    scalars: tuple[str, ...] = ()
    ranges: tuple[str, ...] = ()
    interfaces: dict[object, object] = field(default_factory=dict)
    """Its row in each `Interface` that it has."""
    has_no_effect: bool = field(init=False)
    """Whether no op of this kind has one, whatever its operands and regions are."""
    minds_its_place: bool = field(init=False)
    """Whether the verifier has to look at what is around the op."""

    def __post_init__(self) -> None:
        """Fields are quicker to read than cached properties, and these two are read for every op."""
        traits, may_have_effect = self.traits, self.effects or self.traits & {"recursive", "decomposed"}
        vars(self).update(
            has_no_effect="pure" in traits or ("may_trap" in traits and not may_have_effect),
            minds_its_place=bool(self.parents or self.verify_in or traits & {"terminator", "symbol", "drop"}),
        )

    def __repr__(self) -> str:
        return f"<declaration of {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled by name, since it holds functions."""
        return (self.dialect.find, (self.name,)) if self.dialect else (unknown_decl, (self.name, tuple(self.attrs)))

    @cached_property
    def form(self) -> Any:
        """The custom syntax, compiled by `syntax.formats`. `None` if the op has only the generic form."""
        return None if self.syntax is None else host().compile_syntax(self)

    @cached_property
    def has_segments(self) -> bool:
        return SEGMENTS in self.attrs and "unknown" not in self.traits

    @cached_property
    def has_one_result(self) -> bool:
        """Whether builders and meanings give the result bare, and not in a sequence."""
        return len(self.results) == 1 and not self.results[0].arity

    def operand_groups(self, op: Parts) -> list[tuple[Value, ...]]:
        """The operands, split into one tuple for each declared slot."""
        if not self.has_segments:
            return split(op.operands, self.operands, "operand")
        sizes = self.attrs[SEGMENTS].read(op)
        if len(sizes) != len(self.operands) or sum(sizes) != len(op.operands) or min(sizes) < 0:
            raise VerifyError(f"has {counted(len(op.operands), 'operand')}, which its {SEGMENTS} does not add up to.")
        return [op.operands[each] for each in _slices(sizes)]

    def result_groups(self, op: Parts) -> list[tuple[Value, ...]]:
        return split(op.results, self.results, "result")

    def successor_operands(self, op: Parts) -> list[tuple[Value, ...]]:
        """What the op passes to each successor that it declares."""
        passed: list[Any] = []
        for group in self.successors.values():
            if isinstance(group, tuple):
                operands, sizes = (cast("tuple[Any, ...]", self.getters[name](op)) for name in group)
                passed += [operands[each] for each in _slices(sizes)]
            else:
                passed.append(self.getters[group](op) if group else ())
        return passed

    @cached_property
    def getters(self) -> dict[str, Callable[[Parts], object]]:
        """How `op[name]` finds each declared part."""
        getters: dict[str, Callable[[Parts], object]] = {name: slot.read for name, slot in self.attrs.items()}
        for index, (name, group) in enumerate(self.successors.items()):
            getters[name] = partial(_successors, slice(index, None) if isinstance(group, tuple) else index)
        for index, region in enumerate(self.regions):
            arity: Arity = "*" if region.arity == "*" else ""  # An optional region is empty, not absent.
            getters[region.name] = partial(_part, self.region_groups, index, arity)
        for slots, groups in (self.results, self.result_groups), (self.operands, self.operand_groups):
            for index, slot in enumerate(slots):
                getters[slot.name] = partial(_part, groups, index, slot.arity)
        return getters

    def region_groups(self, op: Parts) -> list[tuple[object, ...]]:
        return split(op.regions, self._present_regions, "region")

    @cached_property
    def _present_regions(self) -> list[RegionSlot]:
        return [RegionSlot(slot.name, "*" if slot.arity == "*" else "", None) for slot in self.regions]

    def wrap_attrs(self, values: Mapping[str, object]) -> DictAttr:
        """The attributes for these plain values, less those that are `None` or have their default."""
        attrs = {}
        for name, value in values.items():
            slot = self.attrs.get(name)
            if value is None or (value is False and slot and isinstance(slot.kind, Flag)):
                continue
            attr = value if isinstance(value, Attribute) else self._wrap(name, value)
            if slot is None or attr is not slot.default:
                attrs[name] = attr
        return DictAttr.of(attrs)

    def _wrap(self, name: str, value: object) -> Attribute:
        if name not in self.attrs:
            return as_attribute(value)
        kind = self.attrs[name].kind
        try:
            return kind.wrap(value)
        except (TypeError, ValueError, AttributeError):
            raise VerifyError(f"'{self.name}' needs '{name}' to be {kind.description}, not {value!r}.") from None

    def infer_results(self, op: Parts) -> tuple[Type, ...] | None:
        """The result types that follow from the rest of the op, or `None` if they must be given."""
        if self.infer:
            inferred = call_hook(self.infer, op)
            return None if inferred is None else as_types(inferred)
        shared = op.operands[0].type if op.operands and "same_type" in self.traits else None
        types = []
        for slot in self.results:
            if slot.arity or (type := slot.constraint.only or shared) is None:
                return None
            types.append(type)
        return tuple(types)


def _part(groups: Callable[[Parts], Sequence[tuple[object, ...]]], index: int, arity: Arity, op: Parts) -> object:
    group = groups(op)[index]
    return group if arity == "*" else group[0] if group else None


def _successors(place: int | slice, op: Parts) -> object:
    return op.successors[place]


def split(items: tuple[T, ...], slots: Sequence[ValueSlot | RegionSlot], noun: str) -> list[tuple[T, ...]]:
    """One tuple for each slot. The slots of variable length share evenly what the others leave."""
    groups = []
    for each in _shares(tuple(map(_arity, slots)), len(items), noun):
        groups.append(items[each])
    return groups


@lru_cache(maxsize=1024)
def _shares(arities: tuple[Arity, ...], count: int, noun: str) -> tuple[slice, ...]:
    fixed = arities.count("")
    variable, spare = len(arities) - fixed, count - fixed
    if spare < 0 or (spare % variable if variable else spare):
        wanted = f"{'at least ' if variable else ''}{counted(fixed, noun)}"
        if variable and spare > 0:
            wanted = f"equally long groups of {noun}s"
        raise VerifyError(f"takes {wanted}, but has {count}.")
    return _slices(tuple([spare // variable if arity else 1 for arity in arities]))


@lru_cache(maxsize=1024)
def _slices(sizes: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(start, end) for start, end in pairwise(accumulate(sizes, initial=0)))


def call_hook(hook: Callable[..., T], op: Parts, *args: object) -> T:
    """Calls a declaration's hook on an op that may be malformed in ways that the hook did not foresee."""
    try:
        return hook(op, *args)
    except Error:
        raise
    except Exception as error:
        raise VerifyError(f"could not be checked: {type(error).__name__}: {error}") from error


@lru_cache(maxsize=4096)
def unknown_decl(name: str, properties: tuple[str, ...] = ()) -> OpDecl:
    """Stands in for an op of an unknown dialect. `properties` are the attributes written between `<{` and `}>`."""
    anything = NAMED_CONSTRAINTS["any"]
    return OpDecl(
        name,
        doc="An op of a dialect that tensorlab does not know.",
        operands=(ValueSlot("operands", "*", anything),),
        results=(ValueSlot("results", "*", anything),),
        attrs={name: AttrSlot(name, NAMED_KINDS["any"], optional=True) for name in properties},
        regions=(RegionSlot("regions", "*", None),),
        traits=frozenset({"unknown", "no_terminator"}),
    )


def sizes_in_order(decl: OpDecl, operands: Sequence[Value]) -> list[int]:
    """The size of each group, if an optional slot is passed over only where its constraint refuses the operand."""
    sizes: list[int] = []
    spare = len(operands) - sum(not slot.arity for slot in decl.operands)
    for at, slot in enumerate(decl.operands):
        is_filled = not slot.arity
        if slot.arity and spare > 0:
            later = sum(bool(each.arity) for each in decl.operands[at + 1 :])
            is_filled = spare > later or slot.constraint.accepts(operands[sum(sizes)].type)
            spare -= is_filled
        sizes.append(int(is_filled))
    if sum(sizes) != len(operands):
        names = ", ".join(slot.name + slot.arity for slot in decl.operands)
        raise VerifyError(f"'{decl.name}' takes the operands {names}, but has {len(operands)}.")
    return sizes


def flatten_groups(decl: OpDecl, groups: Sequence[Sequence[Value]], attrs: dict[str, object]) -> tuple[Value, ...]:
    """The operands for one group per slot. Records the groups' sizes in `attrs`, if the op needs them."""
    if decl.has_segments:
        attrs[SEGMENTS] = [len(group) for group in groups]
    operands: list[Value] = []
    for group in groups:
        operands += group
    return tuple(operands)
