"""The `nn-quantize-weights` pass."""

from __future__ import annotations

from tensorlab.dialects.nn.quantization import SCHEMES
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.ir import Error, FloatType, Module, Op, suggestion
from tensorlab.passes.nn.graph import data_of, made_by
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_WEIGHTS = {
    "nn.linear": ("w", 0),
    "nn.matmul": ("b", -2),
    "nn.conv": ("w", 1),
    "nn.conv_transpose": ("w", 0),
    "nn.deform_conv": ("w", 1),
    "nn.embedding": ("w", 1),
}
"""Each op's weight, and the axis along which its blocks lie: the one that the op sums over, or an embedding's row."""


def quantize_weights(module: Module, log: Log, *, scheme: str = "q8s", block: int = 0) -> Module:
    """Passes each weight through `nn.quantize` and `nn.dequantize`. This changes results: `tl.check` says by how much.

    Weights are the `w` of linear layers, convolutions and embeddings, and a constant on the right of a `matmul`.
    There is one scale for each weight, or with `block`, one for that many input features or the nearest divisor below.
    """
    if scheme not in SCHEMES:
        raise Error(f"there is no scheme '{scheme}'.{suggestion(scheme, SCHEMES)} There are {', '.join(SCHEMES)}.")
    if block < 0:
        raise Error(f"block is a number of elements, or 0 for the whole tensor, not {block}.")

    @rule(" | ".join(_WEIGHTS), name="quantize-weight")
    def quantize(op: Op, builder: Rewriter) -> Op | None:
        name, axis = _WEIGHTS[op.name]
        weight = Tensor(builder, op[name])
        is_weight = name == "w" or data_of(weight) is not None
        if not (is_weight and isinstance(weight.type.element, FloatType) and weight.type.size):
            return None
        if made_by(weight, "dequantize"):
            return None
        sizes, length = [1] * weight.ndim, weight.shape[axis]
        sizes[axis] = next((size for size in range(min(block, length), 0, -1) if length % size == 0), 1)
        rounded = weight.quantize(scheme=scheme, block=sizes if block else None).dequantize().value
        position = [slot.name for slot in op.decl.operands].index(name)
        return op.replace(operands=[*op.operands[:position], rounded, *op.operands[position + 1 :]])

    return rewrite_greedily(module, [quantize], log)
