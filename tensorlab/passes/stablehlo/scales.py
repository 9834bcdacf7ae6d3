"""Rules that move a scale for each channel, such as a batch norm's, into the weights of the layer before it."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab import ir
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.convolution import layout_of
from tensorlab.ir import Op, Value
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


def scale_rules(constants: Constants, sharing: Sharing) -> list[PatternRule]:
    def vector(value: Value, builder: Rewriter) -> _Vector | None:
        source, dims = builder.definition(value), range(type_of(value).rank)
        if source and source.name == "stablehlo.broadcast_in_dim":
            value, dims = source["operand"], source["broadcast_dimensions"]
        if value not in constants.sources or len(varying := without_unit_dimensions(value, dims)) != 1:
            return None
        return _Vector(reshaped(value, varying.values(), builder), *varying)

    def biased(op: Op | None, dim: int, builder: Rewriter) -> _Biased | None:
        """The op as a sum of some value and a vector along that dimension."""
        for side in {"stablehlo.add": (1, 0), "stablehlo.subtract": (1,)}.get(op.name, ()) if op else ():
            assert op
            if (number := ir.single_number(builder.constant_of(op.operands[side]))) is not None:
                bias = builder.constant(number, type_of(op.result).with_shape([shape_of(op.result)[dim]]), stablehlo)
            elif (found := vector(op.operands[side], builder)) and found.dim == dim:
                bias = found.value
            else:
                continue
            return _Biased(
                op.operands[1 - side], bias if op.name == "stablehlo.add" else builder.stablehlo.negate(bias)
            )
        return None

    def plus(value: Value, bias: Value, dim: int, builder: Rewriter) -> Value:
        total: Value = builder.stablehlo.add(value, broadcast_to(bias, [dim], value.type, builder))
        constants.note(builder.ops)
        return total

    def scaled_layer(layer: Op | None, scale: _Vector, builder: Rewriter) -> Value | None:
        for side, dim in _weights_along(layer, scale.dim) if layer else ():
            assert layer
            if (
                constants.is_storable(weights := layer.operands[side])
                and weights.type.scalar is layer.result.type.scalar
            ):
                operands = list(layer.operands)
                operands[side] = builder.stablehlo.multiply(
                    weights, broadcast_to(scale.value, [dim], weights.type, builder)
                )
                constants.note(builder.ops)
                return builder.add(layer.replace(operands=operands, results=[Value(layer.result.type)])).result
        return None

    @rule("stablehlo.multiply(y, by)", where=sums_precisely)
    def scale_weights(y: Value, by: Value, builder: Rewriter) -> Value | None:
        if y in constants.sources or not (scale := vector(by, builder)):
            return None
        source = sharing.sole_source(y, builder)
        if not (parts := biased(source, scale.dim, builder)):
            return scaled_layer(source, scale, builder)
        layer = scaled_layer(sharing.sole_source(parts.value, builder), scale, builder)
        return layer and plus(layer, builder.stablehlo.multiply(parts.bias, scale.value), scale.dim, builder)

    @rule("stablehlo.add(y, by) | stablehlo.subtract(y, by)", where=sums_precisely)
    def merge_biases(y: Value, by: Value, op: Op, builder: Rewriter) -> Value | None:
        last = y not in constants.sources and vector(by, builder)
        if not last or not (parts := biased(sharing.sole_source(y, builder), last.dim, builder)):
            return None
        # Away from a layer, as in `(x - mean) + beta`, the first sum may be there to cancel digits.
        if not (layer := builder.definition(parts.value)) or "contraction" not in layer.decl.traits:
            return None
        return plus(parts.value, builder.create(op.decl, [parts.bias, last.value]).result, last.dim, builder)

    return where_sizes_are_known([scale_weights, merge_biases])


def _weights_along(layer: Op, dim: int) -> list[tuple[int, int]]:
    """The operands that have this dimension of the layer's result, and where."""
    if layer.name == DOT and not layer["algorithm"]:
        return [(side, labels.index(dim)) for side, (_, labels) in enumerate(factors_of(layer)) if dim in labels]
    if layer.name == "stablehlo.convolution" and layout_of(layer["dimension_numbers"], "output")[1] == dim:
        return [(1, layout_of(layer["dimension_numbers"], "kernel")[0])]
    return []
