"""Rules that move a scale for each channel, such as a batch norm's, into the weights of the layer before it."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab import ir
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.convolution import layout_of
from tensorlab.ir import Module, Op, Value
from tensorlab.passes.stablehlo.constants import Constants
from tensorlab.passes.stablehlo.guards import Sharing, sums_precisely, where_sizes_are_known
from tensorlab.passes.stablehlo.layout_rules import broadcast_to, reshaped, without_unit_dimensions
from tensorlab.passes.stablehlo.products import DOT, factors_of
from tensorlab.rewrite import PatternRule, Rewriter, rule


class _Vector(NamedTuple):
    """Constants that vary along one dimension of a tensor."""

    value: Value
    dim: int


class _Biased(NamedTuple):
    value: Value
    bias: Value


class Scales:
    def __init__(self, module: Module) -> None:
        self.constants, self.sharing = Constants(module), Sharing(module)

    def rules(self) -> list[PatternRule]:
        scaling = rule("stablehlo.multiply(y, by)", where=sums_precisely)
        shifting = rule("stablehlo.add(y, by) | stablehlo.subtract(y, by)", where=sums_precisely)
        return where_sizes_are_known([scaling(self.scale_weights), shifting(self.merge_biases)])

    def scale_weights(self, y: Value, by: Value, builder: Rewriter) -> Value | None:
        """`(x @ w + b) * s` is `x @ (w * s) + b * s`."""
        if y in self.constants.sources or not (scale := self._vector(by, builder)):
            return None
        if not (parts := self._biased(y, scale.dim, builder)):
            return self._scaled_layer(y, scale, builder)
        if not (layer := self._scaled_layer(parts.value, scale, builder)):
            return None
        return self._plus(layer, builder.stablehlo.multiply(parts.bias, scale.value), scale.dim, builder)

    def merge_biases(self, y: Value, by: Value, op: Op, builder: Rewriter) -> Value | None:
        last = y not in self.constants.sources and self._vector(by, builder)
        if not last or not (parts := self._biased(y, last.dim, builder)):
            return None
        # Away from a layer, as in `(x - mean) + beta`, the first sum may be there to cancel digits.
        if not (layer := builder.definition(parts.value)) or "contraction" not in layer.decl.traits:
            return None
        return self._plus(parts.value, builder.create(op.decl, [parts.bias, last.value]).result, last.dim, builder)

    def _vector(self, value: Value, builder: Rewriter) -> _Vector | None:
        source, dims = builder.definition(value), range(type_of(value).rank)
        if source and source.name == "stablehlo.broadcast_in_dim":
            value, dims = source["operand"], source["broadcast_dimensions"]
        if value not in self.constants.sources or len(varying := without_unit_dimensions(value, dims)) != 1:
            return None
        return _Vector(reshaped(value, varying.values(), builder), *varying)

    def _biased(self, y: Value, dim: int, builder: Rewriter) -> _Biased | None:
        """As a sum of some value and a vector along that dimension."""
        if not (op := self.sharing.sole_source(y, builder)):
            return None
        for side in {"stablehlo.add": (1, 0), "stablehlo.subtract": (1,)}.get(op.name, ()):
            if (number := ir.single_number(builder.constant_of(op.operands[side]))) is not None:
                bias = builder.constant(number, type_of(y).with_shape([shape_of(y)[dim]]), stablehlo)
            elif (found := self._vector(op.operands[side], builder)) and found.dim == dim:
                bias = found.value
            else:
                continue
            is_added = op.name == "stablehlo.add"
            return _Biased(op.operands[1 - side], bias if is_added else builder.stablehlo.negate(bias))
        return None

    def _plus(self, y: Value, bias: Value, dim: int, builder: Rewriter) -> Value:
        total: Value = builder.stablehlo.add(y, broadcast_to(bias, [dim], y.type, builder))
        self.constants.note(builder.ops)
        return total

    def _scaled_layer(self, y: Value, scale: _Vector, builder: Rewriter) -> Value | None:
        if not (layer := self.sharing.sole_source(y, builder)):
            return None
        operands = list(layer.operands)
        for side, dim in _weights_along(layer, scale.dim):
            if self.constants.is_storable(w := operands[side]) and w.type.scalar is y.type.scalar:
                operands[side] = builder.stablehlo.multiply(w, broadcast_to(scale.value, [dim], w.type, builder))
                self.constants.note(builder.ops)
                return builder.add(layer.replace(operands=operands, results=[Value(y.type)])).result
        return None


def _weights_along(layer: Op, dim: int) -> list[tuple[int, int]]:
    """The operands that have this dimension of the layer's result, and where."""
    if layer.name == DOT and not layer["algorithm"]:
        return [(side, labels.index(dim)) for side, (_, labels) in enumerate(factors_of(layer)) if dim in labels]
    if layer.name == "stablehlo.convolution" and layout_of(layer["dimension_numbers"], "output")[1] == dim:
        return [(1, layout_of(layer["dimension_numbers"], "kernel")[0])]
    return []
