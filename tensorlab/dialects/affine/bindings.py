"""A map or a set together with its operands: finding those of an op, tidying them, and putting them back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tensorlab.ir import Op, Value, index
from tensorlab.ir.affine import AffineExpr, Dim, Symbol, Variable
from tensorlab.ir.affine_maps import AffineFunction, AffineMap
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.linear import Linear


class Binding(NamedTuple):
    function: AffineFunction
    operands: tuple[Value, ...]

    @property
    def dims(self) -> tuple[Value, ...]:
        return self.operands[: self.function.dims]

    @property
    def symbols(self) -> tuple[Value, ...]:
        return self.operands[self.function.dims :]

    def operand(self, variable: Variable) -> Value:
        return self.operands[variable.position + self.function.dims * variable.is_symbolic]

    def linear(self, expr: AffineExpr) -> Linear[Value] | None:
        """A result's linear form over the operands, in which those of different maps can be compared."""
        form = expr.linear()
        return form and form.substitute(lambda variable: Linear({self.operand(variable): 1}))

    def rewritten(self, meaning: Callable[[Value, bool, Inputs], AffineExpr]) -> Binding:
        """With `meaning(operand, is_symbol, inputs)` for each variable in use, over the new operands in `inputs`."""
        inputs, old = Inputs(), self.function
        dims: list[AffineExpr | int] = [0] * old.dims
        symbols: list[AffineExpr | int] = [0] * old.symbols
        for variable in old.variables:
            new = meaning(self.operand(variable), variable.is_symbolic, inputs)
            (symbols if variable.is_symbolic else dims)[variable.position] = new
        results = tuple(expr.substitute(dims, symbols) for expr in old.results)
        return Binding(replace(old, dims=len(inputs.dims), symbols=len(inputs.symbols), results=results), inputs.all)

    def tidied(self) -> Binding:
        """With each operand once, and only if it is used, in the order in which the text mentions them."""
        function, kept = _tidied(self.function, tuple(map(self.operands.index, self.operands)))
        return Binding(function, tuple([self.operands[at] for at in kept]))


@lru_cache(maxsize=1024)
def _tidied(function: AffineFunction, firsts: tuple[int, ...]) -> tuple[AffineFunction, tuple[int, ...]]:
    """All that matters of each operand is where it first occurs."""
    values = [Value(index) for _ in firsts]
    tidy = Binding(function, tuple([values[at] for at in firsts]))
    while True:
        tidy = tidy.rewritten(lambda value, is_symbol, inputs: inputs.variable(value, is_symbol))
        if len(tidy.function.variables) == len(tidy.operands):
            return tidy.function, tuple(map(values.index, tidy.operands))


class Inputs:
    """Numbers values as the dimensions and symbols of a map that is being made."""

    def __init__(self) -> None:
        self.dims: dict[Value, int] = {}
        self.symbols: dict[Value, int] = {}

    @property
    def all(self) -> tuple[Value, ...]:
        return (*self.dims, *self.symbols)

    def variable(self, value: Value, is_symbol: bool = False) -> Variable:
        kind, positions = (Symbol, self.symbols) if is_symbol else (Dim, self.dims)
        return kind(positions.setdefault(value, len(positions)))

    def map(self, results: Iterable[AffineExpr]) -> Binding:
        return Binding(AffineMap(len(self.dims), len(self.symbols), tuple(results)), self.all)


def _layout(op: Op) -> tuple[int, list[str]]:
    """Where the operands of an op's maps start, and the maps' names. Each map's operands follow the last one's."""
    names = [name for name in op.decl.attrs if isinstance(op.attrs.get(name), AffineFunction)]
    return sum(not slot.arity for slot in op.decl.operands), names


def bindings_of(op: Op) -> list[Binding]:
    """The maps or the set of an affine op. A loop's lower bound comes before its upper one."""
    (start, names), bindings = _layout(op), []
    for name in names:
        function = op[name]
        bindings.append(Binding(function, op.operands[start : (start := start + function.inputs)]))
    return bindings


def with_bindings(op: Op, bindings: Sequence[Binding]) -> Op:
    start, names = _layout(op)
    rest = op.operands[start + sum(op[name].inputs for name in names) :]
    attrs: dict[str, object] = {name: binding.function for name, binding in zip(names, bindings, strict=True)}
    if op.decl.has_segments:
        attrs[SEGMENTS] = [*(len(binding.operands) for binding in bindings), len(rest)]
    operands = [value for binding in bindings for value in binding.operands]
    return op.replace(operands=[*op.operands[:start], *operands, *rest], attrs=attrs)
