"""What running an op can do besides giving its results, and so what a pass may do to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tensorlab.ir.attributes import Attribute
from tensorlab.ir.nodes import Op
from tensorlab.ir.numbers import known_array
from tensorlab.ir.types import FunctionType, MemRefType
from tensorlab.ir.values import Value

ANYTHING = "anything"
"""The effect of an op that declares none: a call, a print, an assertion, an op of an unknown dialect."""

_WITHOUT_EFFECT = frozenset({"pure", "may_trap", "terminator"})


Lookup = Callable[[str], Op | None]
"""Finds a symbol by its name. Without one, a decomposition may do anything."""


def is_call(op: Op) -> bool:
    """Whether it calls a function by name, or may call the one that is its first operand."""
    return "call" in op.decl.traits or any(isinstance(value.type, FunctionType) for value in op.operands[:1])


def function_run_by(op: Op) -> str | None:
    """The name of the op's callee or decomposition."""
    traits = op.decl.traits
    return op["callee"] if "call" in traits else op["decomposition"] if "decomposed" in traits else None


def _decomposition_only_computes(op: Op, symbol: Lookup) -> bool:
    names = [op["decomposition"]]
    for name in names:
        if (function := symbol(name)) is None or not function.regions or not function.regions[0].blocks:
            return False
        for inner in function.walk():
            if (callee := function_run_by(inner)) is not None:
                names += [callee] * (callee not in names)
            elif not is_container(inner) and not has_only(inner):
                return False
    return True


def own_effects(op: Op) -> list[tuple[str, Value]]:
    """The effects that the op declares, each with the memref that it touches."""
    is_either, found = "tensor_or_memref" in op.decl.traits, []
    for name, effects in op.decl.effects.items():
        for value in group if isinstance(group := op[name], tuple) else (group,):
            if value is not None and (not is_either or isinstance(value.type, MemRefType)):
                found += [(effect, value) for effect in effects.split()]
    return found


def is_container(op: Op) -> bool:
    """Whether all its effects are those of the ops inside it, as a loop's are."""
    return "recursive" in op.decl.traits and not own_effects(op)


def effects_of(op: Op, symbol: Lookup | None = None) -> Iterator[tuple[str, Value | None]]:
    """Each effect of the op and of what it runs, with the memref that it touches."""
    decl = op.decl
    if symbol and "decomposed" in decl.traits and _decomposition_only_computes(op, symbol):
        return
    if decl.effects:
        yield from own_effects(op)
    elif "recursive" not in decl.traits and decl.traits.isdisjoint(_WITHOUT_EFFECT):
        yield ANYTHING, None
    if "recursive" in decl.traits:
        for region in op.regions:
            for block in region.blocks:
                for inner in block.ops:
                    if not inner.decl.has_no_effect:
                        yield from effects_of(inner, symbol)


def has_only(op: Op, *allowed: str, symbol: Lookup | None = None) -> bool:
    """Whether all the op's effects are among these. With none given: whether it has no effect."""
    return op.decl.has_no_effect or all(effect in allowed for effect, _ in effects_of(op, symbol))


def is_removable(op: Op, symbol: Lookup | None = None) -> bool:
    """Whether the op may go if nothing uses its results."""
    traits = op.decl.traits
    return "terminator" not in traits and "symbol" not in traits and has_only(op, "read", "allocate", symbol=symbol)


def is_speculatable(op: Op, constant: Callable[[Value], Attribute | None], symbol: Lookup | None = None) -> bool:
    """Whether the op may run where the program would not have run it. `constant` tells which operands are known."""
    traits = op.decl.traits
    if symbol and "decomposed" in traits:  # It looks no deeper than one function, which may call itself.
        function = symbol(op["decomposition"])
        ops = list(function.walk()) if function else []
        return bool(ops) and all(is_speculatable(each, lambda value: None) for each in ops)
    if "may_trap" in traits or "tensor_or_memref" in traits or "loop" in traits:  # A loop may never end.
        known = [known_array(constant(value)) for value in op.operands]
        if not (op.decl.safe and op.decl.safe(op, *known)):
            return False
    if op.decl.effects and own_effects(op):
        return False
    if "recursive" in traits:
        return all(is_speculatable(each, constant, symbol) for each in op.inner_ops)
    return not traits.isdisjoint(_WITHOUT_EFFECT)
