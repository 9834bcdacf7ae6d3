"""Building loop nests and their memory accesses, for front ends and conversions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorlab.dialects.affine.bindings import Binding, Inputs
from tensorlab.dialects.affine.dialect import YIELD
from tensorlab.ir import Builder, Value, index
from tensorlab.ir.affine import as_expr

Index = Value | int

_NAMES = "ijklmn"


def loop_nest(builder: Builder, upper_bounds: Sequence[Index], body: Callable[..., object]) -> None:
    """Adds an `affine.for` from zero to each bound, one inside the other, around what `body(*variables)` adds.

    A bound that is a value must be a valid symbol. Without bounds, the body stands alone.
    """

    def nest(*variables: Value) -> None:
        if (depth := len(variables)) == len(upper_bounds):
            body(*variables)
            return
        lower, upper = _binding([0]), _binding([upper_bounds[depth]], as_symbols=True)
        variable = Value(index, _NAMES[depth % len(_NAMES)])
        region = builder.region([variable], lambda inner: nest(*variables, inner), YIELD)
        maps = {"lowerBoundMap": lower.function, "upperBoundMap": upper.function}
        builder.affine.for_(lower.operands, upper.operands, [], step=1, region=region, **maps)

    nest()


def load(builder: Builder, memref: Value, indices: Sequence[Index]) -> Value:
    function, operands = _binding(indices)
    return builder.create("affine.load", [memref, *operands], attrs={"map": function}).result


def store(builder: Builder, value: Value, memref: Value, indices: Sequence[Index]) -> None:
    function, operands = _binding(indices)
    builder.create("affine.store", [value, memref, *operands], attrs={"map": function})


def _binding(indices: Sequence[Index], as_symbols: bool = False) -> Binding:
    inputs = Inputs()
    return inputs.map([inputs.variable(i, as_symbols) if isinstance(i, Value) else as_expr(i) for i in indices])
