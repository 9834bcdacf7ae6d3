"""Which memrefs may be the same memory, and which elements an affine access touches."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab import ir
from tensorlab.dialects.affine.bindings import Binding
from tensorlab.ir import Module, Op, Value, own_effects
from tensorlab.ir.linear import Linear
from tensorlab.ir.memory_access import memory_access
from tensorlab.ir.uses import symbols_used


class Aliasing:
    """Allocations are distinct from each other, and so are the arguments of a function that only `run` calls."""

    def __init__(self, module: Module) -> None:
        ops = list(module.walk())
        called = {symbol.name for op in ops for symbol in symbols_used(op)}
        functions = [op for op in ops if "function" in op.decl.traits and op.regions[0].blocks]
        self._arguments = {arg for function in functions for arg in function.body.args}
        self._distinct = {arg for each in functions if each.symbol not in called for arg in each.body.args}
        self.allocations = {memref for op in ops for effect, memref in own_effects(op) if effect == "allocate"}
        self.reinterprets = any("reinterprets" in op.decl.traits for op in ops)
        """Whether some view may have any strides, and reach any part of its allocation."""

    def may_overlap_itself(self, memref: Value) -> bool:
        """Whether two of its elements may be in one place, as with a stride of 0."""
        is_own = memref in self.allocations or memref in self._distinct
        return self.reinterprets and not is_own and getattr(memref.type, "layout", None) is not None

    def may_alias(self, a: Value | None, b: Value | None) -> bool:
        """`None` stands for any memory."""
        if a is b or a is None or b is None:
            return True
        if a in self.allocations or b in self.allocations:
            return not all(value in self.allocations or value in self._arguments for value in (a, b))
        return not (a in self._distinct and b in self._distinct)


class Element(NamedTuple):
    """One element of a memref. A subscript is `None` where it is not linear."""

    memref: Value
    subscripts: tuple[Linear[Value] | None, ...]

    def surely_differs_from(self, other: Element) -> bool:
        pairs = zip(self.subscripts, other.subscripts, strict=True) if self.memref is other.memref else ()
        return any(a and b and a.terms == b.terms and a.constant != b.constant for a, b in pairs)


def element_of(op: Op) -> Element | None:
    """What an op reads or writes, if a map picks the element."""
    if not (access := memory_access(op)) or access.map is None:
        return None
    return Element(access.memref, tuple(map(Binding(access.map, access.indices).linear, access.map.results)))


def changed_by(op: Op) -> list[Value | None]:
    """The memrefs that the op may write or free. `None` stands for any."""
    return [memref for effect, memref in ir.effects_of(op) if effect not in ("read", "allocate")]
