"""Where values are defined and used. Values do not know, since they may be shared between programs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

from tensorlab.ir.attributes import Attribute, OpaqueAttr, SymbolRefAttr, nested_attributes
from tensorlab.ir.dialect_attrs import DialectAttr
from tensorlab.ir.nodes import Block, Node, Op, all_ops
from tensorlab.ir.numbers import ResourceAttr
from tensorlab.ir.values import Value

_SYMBOL = re.compile(r'@(?:([\w$.]+)|"([^"]*)")')
_operands, _attrs = attrgetter("operands"), attrgetter("attrs")


class Uses:
    """The definition and the users of every value in one module, op, region or block."""

    def __init__(self, root: Node) -> None:
        self.definitions: dict[Value, Op] = {}
        self._users: dict[Value, list[Op]] = {}
        for op in root.walk():
            for result in op.results:
                self.definitions[result] = op
            for operand in op.operands:
                self._users.setdefault(operand, []).append(op)

    def definition(self, value: Value) -> Op | None:
        """The op whose result this is. `None` for a block's argument, or a value from outside."""
        return self.definitions.get(value)

    def users(self, value: Value) -> list[Op]:
        """In program order, once for each use."""
        return self._users.get(value, [])

    def constant(self, value: Value) -> Attribute | None:
        return constant_of(self.definitions.get(value))


def constant_of(op: Op | None) -> Attribute | None:
    """The attribute that a constant op stands for. `None` for any other op."""
    if op is None or "constant" not in op.decl.traits:
        return None
    return op.attrs.get(next(iter(op.decl.attrs)))


def weight_of(op: Op | None) -> ResourceAttr | None:
    """The named weight that an op defines, in any dialect."""
    if op is None or op.operands or len(op.results) != 1:
        return None
    return next((attr for _, attr in op.attrs.entries if isinstance(attr, ResourceAttr)), None)


def operands_in(ops: Iterable[Op]) -> Iterator[Value]:
    """Those of these ops and of the ops inside them, once for each use."""
    return chain.from_iterable(map(_operands, all_ops(ops)))


def use_counts(ops: Iterable[Op]) -> Counter[Value]:
    """How often these ops, and the ops inside them, use each value."""
    return Counter(operands_in(ops))


def defined_values(ops: Iterable[Op]) -> set[Value]:
    """The results of these ops, and all the values defined inside them."""
    defined: set[Value] = set()
    for op in all_ops(ops):
        defined.update(op.results)
        for region in op.regions:
            for block in region.blocks:
                defined.update(block.args)
    return defined


def free_values(op: Op) -> list[Value]:
    """The values that an op takes from outside, as operands or in its regions, in order of first use."""
    if not op.regions:
        return list(dict.fromkeys(op.operands))
    defined = defined_values([op])
    return [value for value in use_counts([op]) if value not in defined]


def ops_needed(ops: Sequence[Op], is_root: Callable[[Op], bool]) -> list[Op]:
    """Of the ops of one block, the roots and those whose results they depend on."""
    used, kept = set[Value](), []
    for op in reversed(ops):
        if not used.isdisjoint(op.results) or is_root(op):
            used.update(operands_in([op]))
            kept.append(op)
    return kept[::-1]


def last_uses(block: Block) -> dict[Value, int]:
    """For each value that the block uses: the position of the last op that needs it."""
    return {value: at for at, op in enumerate(block.ops) for value in free_values(op)}


def defines_before_use(block: Block) -> bool:
    """False for a graph region: the block of an unknown op may use a value above its definition."""
    used: set[Value] = set()
    for op in block.ops:
        used.update(use_counts([op]))
        if not used.isdisjoint(op.results):
            return False
    return True


def attributes_in(ops: Iterable[Op]) -> dict[Attribute, None]:
    """Those of these ops and of the ops inside them, however deep they lie. Each one once, in program order."""
    distinct = dict.fromkeys(map(_attrs, all_ops(ops)))
    return dict.fromkeys(chain.from_iterable(map(nested_attributes, distinct)))


def symbols_used(op: Op) -> list[SymbolRefAttr]:
    """The symbols that an op's own attributes refer to, also where we know those only as text."""
    symbols = []
    for attr in nested_attributes(op.attrs):
        if isinstance(attr, SymbolRefAttr):
            symbols.append(attr)
        elif isinstance(attr, OpaqueAttr | DialectAttr):
            symbols += [SymbolRefAttr(bare or quoted) for bare, quoted in _SYMBOL.findall(str(attr))]
    return symbols


def symbols_reached(ops: Iterable[Op], symbol: Callable[[str], Op | None]) -> list[Op]:
    """The symbols that these ops refer to, from their regions and through other symbols too. The nearest come first."""
    users, found = list(ops), dict[Op, None]()
    for user in users:
        for use in (use for op in all_ops([user]) for use in symbols_used(op)):
            if (target := symbol(use.name)) and target not in found:
                found[target] = None
                users.append(target)
    return list(found)


def is_private(op: Op) -> bool:
    """Whether it is a symbol that nothing outside its module can use."""
    visibility = op.attrs.get("sym_visibility")
    return op.symbol is not None and visibility is not None and visibility.value == "private"
