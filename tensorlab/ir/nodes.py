"""The program itself: ops, blocks, regions and modules.

All of them are immutable and compare by identity. A value knows neither its definition nor its
users, so two versions of a program can share every part that they have in common.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import FrozenInstanceError, dataclass, field
from itertools import chain
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from tensorlab.ir.attributes import NO_ATTRS, Attribute, DictAttr, StringAttr
from tensorlab.ir.declaration import OpDecl
from tensorlab.ir.display import Printable
from tensorlab.ir.errors import Error, counted, suggestion
from tensorlab.ir.host import host
from tensorlab.ir.locations import UNKNOWN, Location
from tensorlab.ir.values import Label, Value, require_values, types_of

Signature = tuple[Hashable, ...]


class Op(Printable):
    """One operation. `op["name"]` gives an operand, result, region or attribute by its declared name."""

    __slots__ = ("attrs", "checked_as", "decl", "location", "operands", "regions", "results", "successors")

    def __init__(
        self,
        decl: OpDecl,
        operands: tuple[Value, ...] = (),
        results: tuple[Value, ...] = (),
        attrs: DictAttr = NO_ATTRS,
        regions: tuple[Region, ...] = (),
        successors: tuple[Label, ...] = (),
        location: Location = UNKNOWN,
    ) -> None:
        # Thawing for a moment is five times as fast as the calls that a frozen dataclass makes.
        _set_class(self, _ThawedOp)
        self.decl = decl
        self.operands = operands
        """The values that it uses."""
        self.results = results
        """The values that it defines."""
        self.attrs = attrs
        """Its attributes, by name."""
        self.regions = regions
        """The regions inside it, such as a loop's body."""
        self.successors = successors
        self.location = location
        """Where it came from."""
        self.checked_as: Signature | None = None
        """Its `full_signature`, once it has passed its own checks. It cannot change, so it would pass them again."""
        self.__class__ = Op

    if not TYPE_CHECKING:  # A type checker would take these to allow any attribute.

        def __setattr__(self, name, value):
            raise FrozenInstanceError(f"an op cannot change. Use op.replace({name}=...) to get a new one.")

        def __delattr__(self, name):
            raise FrozenInstanceError("an op cannot change.")

        __iter__ = None  # Or Python would iterate through __getitem__.

    def __reduce__(self) -> tuple[object, ...]:
        return Op, (self.decl, self.operands, self.results, self.attrs, self.regions, self.successors, self.location)

    @property
    def name(self) -> str:
        """The full name, such as `arith.addi`."""
        return self.decl.name

    @property
    def result(self) -> Value:
        """The only result."""
        if len(self.results) != 1:
            raise Error(f"'{self.name}' has {counted(len(self.results), 'result')}: use .results.", self.location)
        return self.results[0]

    @property
    def body(self) -> Block:
        """The entry block of the first region."""
        return self.regions[0].blocks[0]

    @property
    def blocks(self) -> list[Block]:
        """The blocks of all its regions."""
        return [block for region in self.regions for block in region.blocks]

    @property
    def inner_ops(self) -> list[Op]:
        """The ops directly inside it."""
        return [op for region in self.regions for block in region.blocks for op in block.ops]

    @property
    def symbol(self) -> str | None:
        """The name by which other ops refer to this one, as they do to a function."""
        name = self.attrs.get("sym_name")
        return name.string if isinstance(name, StringAttr) else None

    @property
    def signature(self) -> Signature:
        """All that an op's own checks and its text depend on, apart from its regions and its values' names."""
        parts: list[Hashable] = [self.decl, self.attrs]
        for operand in self.operands:  # The verifier and the printer ask this of every op, and loops are quickest.
            parts.append(operand.type)
        parts.append(None)
        for result in self.results:
            parts.append(result.type)
        return tuple(parts)

    @property
    def full_signature(self) -> Signature:
        """The signature, with the types that each of its blocks takes and ends with. Without regions, only that."""
        parts = self.signature
        for region in self.regions:
            parts += (len(region.blocks),)
            for block in region.blocks:
                parts += types_of(block.args), block.ops and (block.ops[-1].checked_as or block.ops[-1].signature)
        return parts

    def __getitem__(self, name: str) -> Any:
        """A value, a tuple of them for a variadic group, a region, or the plain value of an attribute.

        An optional part that is absent gives `None`, or the attribute's default.
        """
        if getter := self.decl.getters.get(name):
            return getter(self)
        if (attr := self.attrs.get(name)) is None:
            hint = suggestion(str(name), [*self.decl.getters, *self.attrs])
            raise Error(f"'{self.name}' has nothing named {name!r}.{hint}", self.location)
        return attr.value

    def attr(self, name: str) -> Attribute | None:
        """The attribute itself, or its default, where `op[name]` gives its plain value."""
        slot = self.decl.attrs.get(name)
        return slot.default if slot and name not in self.attrs else self.attrs.get(name)

    def replace(
        self,
        *,
        operands: Iterable[Value] | None = None,
        results: Iterable[Value] | None = None,
        attrs: Mapping[str, Any] | DictAttr | None = None,
        regions: Iterable[Region] | None = None,
        successors: Iterable[Label] | None = None,
        location: Location | None = None,
    ) -> Op:
        """A copy with these parts changed. It keeps the result values, so its users need not change.

        A dict of `attrs` updates those named, from plain Python values; `None` removes one.
        """
        if attrs is not None and not isinstance(attrs, DictAttr):
            attrs = self.decl.wrap_attrs({**dict(self.attrs.entries), **attrs})
        return Op(
            self.decl,
            self.operands if operands is None else require_values(operands, "an operand"),
            self.results if results is None else require_values(results, "a result"),
            self.attrs if attrs is None else attrs,
            self.regions if regions is None else tuple(regions),
            self.successors if successors is None else tuple(successors),
            self.location if location is None else location,
        )

    def using(self, replacements: Mapping[Value, Value]) -> Op:
        """The op with those of its operands replaced that have a replacement: the op itself, if none has."""
        for operand in self.operands:
            if operand in replacements:
                break
        else:
            return self
        operands, checked_as = [], None if self.regions else self.checked_as
        for old in self.operands:
            operands.append(new := replacements.get(old, old))
            if new.type is not old.type:
                checked_as = None
        op = Op(self.decl, tuple(operands), self.results, self.attrs, self.regions, self.successors, self.location)
        mark_checked(op, checked_as)
        return op

    def with_regions(self, regions: tuple[Region, ...]) -> Op:
        """Like `replace`, but the op itself if nothing differs."""
        if regions == self.regions:
            return self
        return Op(self.decl, self.operands, self.results, self.attrs, regions, self.successors, self.location)

    def with_ops(self, ops: Iterable[Op]) -> Op:
        """The op with these ops in its `body`: the op itself, if they are the ones it has."""
        region, *others = self.regions
        return self.with_regions((region.with_blocks([self.body.with_ops(ops), *region.blocks[1:]]), *others))

    def map_blocks(self, change: Callable[[Block], Block]) -> Op:
        """The op with what `change` makes of each of its blocks: the op itself, if nothing differs."""
        return self.with_regions(tuple([region.with_blocks([*map(change, region.blocks)]) for region in self.regions]))

    def map_ops(self, change: Callable[[Op], Iterable[Op]]) -> Op:
        """The op with the ops that `change` gives in place of each op directly inside it."""
        return self.map_blocks(lambda block: block.with_ops([*chain.from_iterable(map(change, block.ops))]))

    def walk(self) -> Iterator[Op]:
        """Every op inside, in program order."""
        return iter(all_ops(self.inner_ops))

    def __repr__(self) -> str:
        return f"<Op {self.name}{' @' + self.symbol if self.symbol else ''}>"


class _ThawedOp(Op):
    __slots__ = ()
    __setattr__ = object.__setattr__
    __delattr__ = object.__delattr__


# These get past `Op.__setattr__`, and are twice as fast as `object.__setattr__`.
_set_class = vars(object)["__class__"].__set__
mark_checked: Callable[[Op, Signature | None], None] = vars(Op)["checked_as"].__set__


def all_ops(ops: Iterable[Op], found: list[Op] | None = None) -> list[Op]:
    """These ops and all the ops inside them, in program order."""
    found = [] if found is None else found
    for op in ops:
        found.append(op)
        if op.regions:
            for region in op.regions:
                for block in region.blocks:
                    all_ops(block.ops, found)
    return found


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Block(Printable):
    """Ops that run in order. The last is usually a terminator, which says what happens next."""

    ops: tuple[Op, ...] = ()
    """Its ops, in order, the terminator included."""
    args: tuple[Value, ...] = ()
    """The values that it is entered with."""
    label: Label | None = None

    @property
    def terminator(self) -> Op:
        """Its last op."""
        return self.ops[-1]

    def with_ops(self, ops: Iterable[Op]) -> Block:
        """The block with these ops: the block itself, if they are the ones it has."""
        ops = tuple(ops)
        return self if ops == self.ops else Block(ops, self.args, self.label)

    def ending_in(self, decl: OpDecl, regions: tuple[Region, ...] = ()) -> Block:
        """The block with another kind of terminator, which takes the same operands."""
        *ops, end = self.ops
        return self.with_ops([*ops, Op(decl, end.operands, regions=regions, location=end.location)])

    def walk(self) -> Iterator[Op]:
        return iter(all_ops(self.ops))

    def __repr__(self) -> str:
        return f"<Block of {counted(len(self.ops), 'op')}>"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Region(Printable):
    """The blocks inside an op. Control enters at the first."""

    blocks: tuple[Block, ...] = ()
    """Its blocks, the entry first."""

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    def with_blocks(self, blocks: Iterable[Block]) -> Region:
        """The region with these blocks: the region itself, if they are the ones it has."""
        blocks = tuple(blocks)
        return self if blocks == self.blocks else Region(blocks)

    def walk(self) -> Iterator[Op]:
        return iter(all_ops(op for block in self.blocks for op in block.ops))

    def __repr__(self) -> str:
        return f"<Region of {counted(len(self.blocks), 'block')}>"


@dataclass(frozen=True, slots=True, eq=False, repr=False, weakref_slot=True)
class Module(Printable):
    """A whole program: a `builtin.module` op. `module["main"]` finds a symbol.

    `metadata` is what a front end remembers outside the text, such as JAX's pytrees. Passes keep it.
    """

    op: Op
    metadata: Mapping[str, Any] = field(default_factory=lambda: MappingProxyType({}))
    """What the front end remembers outside the text. For Toy, `metadata["ast"]` is the syntax tree, which draws itself.
    """

    @property
    def ops(self) -> tuple[Op, ...]:
        """The ops at the top level."""
        return self.op.body.ops

    @property
    def symbols(self) -> dict[str, Op]:
        """The functions, globals and other symbols at the top level, by name."""
        return symbols_in(self.op)

    def __getitem__(self, name: str) -> Op:
        symbols = self.symbols
        if name not in symbols:
            raise Error(f"the module has no symbol @{name}.{suggestion(str(name), symbols, '@')}")
        return symbols[name]

    __iter__ = None

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle recurses into what it has not met yet, so it is shown the innermost ops first."""
        return _unpickled, ([op for op in reversed(all_ops(self.ops)) if op.regions], self.op, dict(self.metadata))

    def __deepcopy__(self, memo: object) -> Module:
        return self

    def with_op(self, op: Op) -> Module:
        return self if op is self.op else Module(op, self.metadata)

    def with_ops(self, ops: Iterable[Op]) -> Module:
        """The module with these ops at the top level: the module itself, if they are the ones it has."""
        return self.with_op(self.op.with_ops(ops))

    def with_function(self, function: Op) -> Module:
        """The module with this function in place of the one that has its name."""
        return self.with_ops(function if op.symbol == function.symbol else op for op in self.ops)

    def walk(self) -> Iterator[Op]:
        """Every op inside, in program order."""
        return iter(all_ops(self.ops))

    def extract(self, scope: str, *, entry: str | None = None) -> Module:
        """A layer, such as `"h.1.mlp"`, as a program of its own, which holds the layer's weights.

        It takes the other values that the layer reads, in the order of their first use, and returns those that other
        layers use.
        """
        layer: Module = host().extract(self, scope, entry)
        return layer

    def __repr__(self) -> str:
        return f"<Module of {counted(len(all_ops(self.ops)), 'op')}>"


def _unpickled(nested: list[Op], op: Op, metadata: dict[str, Any]) -> Module:
    return Module(op, metadata)


Node = Module | Op | Region | Block


def is_symbol_table(op: Op) -> bool:
    """A foreign op, such as `gpu.module`, is known to be one by the functions and globals that it holds."""
    if "unknown" in op.decl.traits:
        return any("symbol" in inner.decl.traits for inner in op.inner_ops)
    return "symbol_table" in op.decl.traits


def symbols_in(table: Op) -> dict[str, Op]:
    """The ops directly inside a module or another symbol table, by name."""
    return {name: op for op in table.inner_ops if (name := op.symbol) is not None}
