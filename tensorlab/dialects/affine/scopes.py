"""Which values may be the dimensions and the symbols of a map. These are MLIR's rules.

A symbol is fixed throughout its function's loops: it is defined at the function's top level, or computed
without effects from symbols. A dimension is a symbol, an affine loop's variable, or an index computed from
dimensions by an op such as `affine.apply`. The size of a memref from the top level counts as a symbol.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from weakref import WeakKeyDictionary

from tensorlab.dialects.affine.bindings import bindings_of
from tensorlab.dialects.affine.dialect import affine
from tensorlab.ir import Context, MemRefType, Op, Value, VerifyError, constant_of, index, is_speculatable, single_number

_SIZES = {"memref.alloc": "dynamicSizes", "memref.subview": "sizes", "memref.view": "sizes"}
"""The ops that are given a size for each `?` in their type, and the name of those operands."""


class Role(IntEnum):
    """The most that a value may be. Each role can stand in for those before it."""

    NEITHER = 0
    DIMENSION = 1
    SYMBOL = 2


class Scope:
    """The roles of the values in one function. `owners` gives the op that has each as a result or an argument."""

    def __init__(self, function: Op, owners: Mapping[Value, Op]) -> None:
        self._top_level = {arg for block in function.blocks for arg in block.args}
        self._top_level.update(result for op in function.inner_ops for result in op.results)
        self._owners = owners
        self._roles = {value: Role.SYMBOL for value in self._top_level if value.type is index}

    def role(self, value: Value) -> Role:
        """Each value is judged once, after those it depends on, and without recursion: chains may be long."""
        roles, pending = self._roles, [(value, False)]
        while pending:
            current, is_ready = pending.pop()
            if is_ready:
                roles[current] = self._judge(current, self._owners[current])
            elif current not in roles:
                roles[current] = Role.NEITHER
                if current.type is index and current in self._owners:
                    pending.append((current, True))
                    pending += [(source, False) for source in self._sources(current)]
        return roles[value]

    def _sources(self, value: Value) -> Sequence[Value]:
        op = self._owners[value]
        if value not in op.results:
            return ()
        return sizes if (sizes := self._sizes_behind(op)) is not None else op.operands

    def _judge(self, value: Value, op: Op) -> Role:
        is_affine = op.decl.dialect is affine
        if value not in op.results:
            variables = op.body.args[: 1 if op.name == "affine.for" else None] if "loop" in op.decl.traits else ()
            return Role.DIMENSION if is_affine and value in variables else Role.NEITHER
        weakest = min((self._roles[source] for source in self._sources(value)), default=Role.SYMBOL)
        if op.name in ("affine.apply", "affine.linearize_index", "affine.delinearize_index"):
            return weakest
        is_fixed = (
            self._sizes_behind(op) is not None
            or op.name in ("affine.min", "affine.max")
            or is_speculatable(op, lambda operand: constant_of(self._owners.get(operand)))
        )
        return Role.SYMBOL if weakest is Role.SYMBOL and is_fixed else Role.NEITHER

    def _sizes_behind(self, op: Op) -> Sequence[Value] | None:
        """If the op asks for a size that is known to be fixed as long as some values are: those values."""
        if op.name not in ("memref.dim", "tensor.dim"):
            return None
        shaped, axis = op.operands[0], single_number(constant_of(self._owners.get(op.operands[1])))
        if shaped in self._top_level:
            return ()
        source = self._owners.get(shaped)
        while source and source.name == "memref.cast" and source.operands[0] is not shaped:
            shaped, source = source.operands[0], self._owners.get(source.operands[0])
        dims = shaped.type.dims or () if isinstance(shaped.type, MemRefType) else ()
        if source is None or source.name not in _SIZES or axis not in range(len(dims)):
            return None
        return [source[_SIZES[source.name]][dims[:axis].count(None)]] if dims[axis] is None else ()


_scopes: WeakKeyDictionary[Context, dict[Op, Scope]] = WeakKeyDictionary()


def _scope_of(context: Context) -> Scope:
    function = next(op for op in reversed(context.ancestors) if "isolated" in op.decl.traits)
    scopes = _scopes.setdefault(context, {})
    if function not in scopes:
        scopes[function] = Scope(function, context.owners)
    return scopes[function]


_ADVICE = {
    Role.DIMENSION: "the variable of an affine loop, a symbol, or an affine.apply of those",
    Role.SYMBOL: "defined at the top level of its function, or computed without effects from such values",
}


def _misuse(value: Value, role: Role) -> VerifyError:
    shown = f"%{value.name}" if value.name else "a value"
    return VerifyError(f"cannot use {shown} as a {role.name.lower()}, which must be {_ADVICE[role]}.")


def verify_roles(op: Op, context: Context) -> None:
    scope = _scope_of(context)
    for binding in bindings_of(op):
        for values, role in (binding.dims, Role.DIMENSION), (binding.symbols, Role.SYMBOL):
            for value in values:
                if scope.role(value) < role:
                    raise _misuse(value, role)


def verify_no_dimension_as_symbol(op: Op, context: Context) -> None:
    """`affine.apply` also serves as plain arithmetic, on values that have no role at all."""
    for value in bindings_of(op)[0].symbols:
        if _scope_of(context).role(value) is Role.DIMENSION:
            raise _misuse(value, Role.SYMBOL)
