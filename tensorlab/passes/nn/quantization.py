"""The `nn-quantize-weights` pass. Its ops are those of `nn`, which in a StableHLO program are lowered at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensorlab import ir
from tensorlab.dialects.nn.dialect import ANY, FLOAT
from tensorlab.dialects.nn.quantization import SCHEMES
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.ir import Builder, Error, Module, Op, TensorType, Value, suggestion
from tensorlab.ir.loading import loading_jax, uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.passes.nn.weights import TRANSPOSES, WITH_WEIGHTS, Weights, named_data
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_CHUNK_BYTES = 4 << 20


def quantize_weights(module: Module, log: Log, *, scheme: str = "q8s", block: int = 0) -> Module:
    """Rounds the weights of an `nn` or StableHLO model. This changes results: `tl.check` says by how much.

    In `nn`, the weights are the `w` of linear layers, convolutions and embeddings, and a constant on the right of a
    `matmul`. StableHLO does not say what a weight is, so the pass takes the constants and arguments that products,
    convolutions and lookups of rows read. Of two operands it prefers a constant, then a leaf of the largest pytree,
    then the right one.

    A named weight is stored as narrow values and their scales, `NAME.values` and `NAME.scales`. Any other stays a
    float, and is rounded when the program runs.

    `scheme` is one of those of `nn.quantize`. There is one scale for each weight or, with `block`, one for that many
    input features, rounded down to a divisor of their number.
    """
    if scheme not in SCHEMES:
        raise Error(f"there is no scheme '{scheme}'.{suggestion(scheme, SCHEMES)} There are {', '.join(SCHEMES)}.")
    if block < 0:
        raise Error(f"block is a number of elements, or 0 for the whole tensor, not {block}.")
    weights, done = Weights(module), set[Value]()

    @rule(" | ".join(WITH_WEIGHTS), name="quantize-weight")
    def quantize(op: Op, builder: Rewriter) -> Op | None:
        if op.results[0] in done or (weight := weights.of(op)) is None:
            return None
        old = op.operands[weight.position]
        if not (isinstance(old.type, TensorType) and FLOAT.accepts(old.type) and old.type.size):
            return None
        new = _Rounding(builder, scheme, block, is_nn=op.name.startswith("nn.")).of(old, weight.axis)
        done.add(op.results[0])
        return op.replace(operands=[*op.operands[: weight.position], new, *op.operands[weight.position + 1 :]])

    after = rewrite_greedily(module, [quantize], log)
    if after is module:
        readers = [op for op in module.walk() if op.name in WITH_WEIGHTS]
        for op in readers or module.ops[:1]:
            log.skip(op, "this reads no weight of floats that is still to be quantised.")
    return after


@dataclass
class _Rounding:
    builder: Rewriter
    scheme: str
    block: int
    is_nn: bool

    def of(self, weight: Value, axis: int) -> Value:
        source = self.builder.definition(weight)
        if source and source.name in TRANSPOSES:  # Rounding comes first, so that tied weights stay one.
            rounded = self.of(source.operands[0], source[TRANSPOSES[source.name]][axis])
            return self.builder.add(source.replace(operands=[rounded], results=[Value(weight.type)])).result
        scratch = Builder(self.builder.location)
        if named := named_data(weight, self.builder.definition):
            name, array = named
            values, scales = self._narrowed(array, axis % array.ndim)
            parts = self._constant(f"{name}.values", values), self._constant(f"{name}.scales", scales)
            scratch.nn.dequantize(*parts, results=weight.type)
        else:
            self._quantize(Tensor(scratch, weight), axis).dequantize()
        if not self.is_nn:
            return _lowered(scratch.ops, self.builder)
        self.builder.ops += scratch.ops
        return scratch.ops[-1].result

    def _quantize(self, x: Tensor, axis: int, *scales: Tensor) -> Tensor:
        sizes, length = [1] * x.ndim, x.shape[axis]
        sizes[axis] = next((size for size in range(min(self.block, length), 0, -1) if length % size == 0), 1)
        return x.quantize(*scales, scheme=self.scheme, block=sizes if self.block else None)

    def _narrowed(self, array: Array, axis: int) -> tuple[Array, Array]:
        """Its values and scales. A large one goes in chunks, since the op takes a few times its operand's memory."""
        across = int(axis == 0 and array.ndim > 1)
        count = min(array.nbytes // _CHUNK_BYTES + 1, array.shape[across])
        if count == 1 or across == axis:
            return self._computed(axis, array)
        shared = [] if self.block else [self._computed(0, np.array([array.min(), array.max()], array.dtype))[1]]
        values, scales = np.empty(array.shape, SCHEMES[self.scheme].stored.dtype), []
        for chunk, narrow in zip(*(np.array_split(each, count, across) for each in (array, values)), strict=True):
            narrow[...], found = self._computed(axis, chunk, *shared)
            scales.append(found)
        return values, shared[0] if shared else np.concatenate(scales, across)

    def _computed(self, axis: int, *arrays: Array) -> tuple[Array, Array]:
        with loading_jax():
            from tensorlab.dialects._jax_settings import reference_settings
            from tensorlab.dialects.nn.jax_rules.registry import jitted

        scratch = Builder()
        x, *scales = (Tensor(scratch, Value(TensorType(each.shape, ir.type_of_dtype(each.dtype)))) for each in arrays)
        self._quantize(x, axis, *scales)
        with reference_settings():
            values, found = jitted(*scratch.ops[-1].signature)(*arrays)
        return np.asarray(values), np.asarray(found)

    def _constant(self, name: str, array: Array) -> Value:
        data = ir.weight(name, array)
        kind, key = ("nn.init", "data") if self.is_nn and ANY.accepts(data.type) else ("stablehlo.constant", "value")
        return self.builder.create(kind, attrs={key: data}, results=data.type).result


def _lowered(ops: Sequence[Op], builder: Builder) -> Value:
    """Adds the StableHLO for a chain of ops, of which each takes what the last gave."""
    with uninterrupted():
        from tensorlab.dialects.nn.jax_rules.lowering import expand

    values = ops[0].operands
    for op in ops:
        values = expand(op, values, builder)
    return values[0]
