"""The `nn-quantize-weights` pass. Its ops are those of `nn`, which in a StableHLO program are lowered at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorlab import ir
from tensorlab.dialects.nn.dialect import ANY, FLOAT
from tensorlab.dialects.nn.quantization import SCHEMES
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.ir import Builder, Error, Module, Op, Value, suggestion
from tensorlab.ir.loading import loading_jax, uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.passes.nn.weights import WITH_WEIGHTS, Weights, named_data
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule


def quantize_weights(module: Module, log: Log, *, scheme: str = "q8s", block: int = 0) -> Module:
    """Rounds the weights of an `nn` or StableHLO model. This changes results: `tl.check` says by how much.

    Weights are the `w` of linear layers, convolutions and embeddings, and a constant on the right of a `matmul`. In
    StableHLO they are the constants and arguments that products, convolutions and lookups of rows read. A named
    weight is stored as narrow values and their scales. Any other is rounded when the program runs.

    There is one scale for each weight, or with `block`, one for that many input features or the nearest divisor below.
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
        old, is_nn = op.operands[weight.position], op.name.startswith("nn.")
        if not (FLOAT.accepts(old.type) and old.type.size):
            return None
        scratch = Builder()
        scratch.location = builder.location
        x = Tensor(scratch, old)
        narrow = x.quantize(scheme=scheme, block=_block(x.shape, weight.axis, block))
        if named := named_data(old, builder.definition):
            values, scales = _stored(scratch.ops.pop(), *named, builder, is_nn)
            new = scratch.nn.dequantize(values, scales, results=old.type)
        else:
            new = narrow.dequantize().value
        if is_nn:
            builder.ops += scratch.ops
        else:
            new = _lowered(scratch.ops, builder)
        done.add(op.results[0])
        return op.replace(operands=[*op.operands[: weight.position], new, *op.operands[weight.position + 1 :]])

    after = rewrite_greedily(module, [quantize], log)
    if after is module:
        readers = [op for op in module.walk() if op.name in WITH_WEIGHTS]
        for op in readers or module.ops[:1]:
            log.skip(op, "it reads no weight of floats that is still to be quantised.")
    return after


def _block(shape: tuple[int, ...], axis: int, wanted: int) -> list[int] | None:
    sizes, length = [1] * len(shape), shape[axis]
    sizes[axis] = next((size for size in range(min(wanted, length), 0, -1) if length % size == 0), 1)
    return sizes if wanted else None


def _lowered(ops: Sequence[Op], builder: Builder) -> Value:
    """Adds the StableHLO for a chain of ops, of which each takes what the last gave."""
    with uninterrupted():
        from tensorlab.dialects.nn.jax_rules.lowering import expand

    values = ops[0].operands
    for op in ops:
        values = expand(op, values, builder)
    return values[0]


def _stored(quantize: Op, name: str, array: Array, builder: Builder, is_nn: bool) -> Iterator[Value]:
    """The op's values and scales, as named weights."""
    with loading_jax():
        from tensorlab.dialects._jax_settings import reference_settings
        from tensorlab.dialects.nn.jax_rules.registry import jitted

    with reference_settings():
        parts = jitted(*quantize.signature)(array)
    for suffix, part in zip(("values", "scales"), parts, strict=True):
        data = ir.weight(f"{name}.{suffix}", part)
        if is_nn and ANY.accepts(data.type):
            yield builder.nn.init(data=data)
        else:
            yield builder.create("stablehlo.constant", attrs={"value": data}, results=data.type).result
