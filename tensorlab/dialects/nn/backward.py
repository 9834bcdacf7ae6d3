"""The backward ops: each is a vector-Jacobian product, with the upstream gradient g and its forward op's attributes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from tensorlab.dialects.nn import indexing, norms, products, sampling, signals
from tensorlab.dialects.nn.attributes import SWITCHES
from tensorlab.dialects.nn.checks import has_layout, has_shape, same_dtype, spelled, working
from tensorlab.dialects.nn.dialect import FLOAT, INTEGER, MATRIX, VECTOR, Inference, Operands, declare, nn
from tensorlab.ir import Op, TensorType, require
from tensorlab.ir.declaration import SEGMENTS


def _check_upstream(g: TensorType, y: TensorType) -> None:
    has_shape("g", g, y.shape, "like the result of the forward op")
    same_dtype(**{"the forward result": y, "g": g})


def _like(position: int, forward: Inference, op: Op, *types: TensorType) -> TensorType:
    """For an op that takes the forward op's operands and then g: the gradient has one operand's type."""
    _check_upstream(types[-1], forward(op, *types[:-1]))
    return types[position]


def _linear_x(op: Op, w: TensorType, g: TensorType) -> TensorType:
    has_layout("g", g, "[..., out]", 1)
    x = g.with_shape((*g.shape[:-1], w.shape[0]))
    return _like(0, products.linear, op, x, w, g)


def _linear_weight(op: Op, x: TensorType, g: TensorType) -> TensorType:
    has_layout("x", x, "[..., in]", 1)
    return _like(1, products.linear, op, x, x.with_shape((x.shape[-1], *_linear_bias(op, g).shape)), g)


def _linear_bias(op: Op, g: TensorType) -> TensorType:
    has_layout("g", g, "[..., out]", 1)
    return g.with_shape(g.shape[-1:])


def _conv_bias(op: Op, x: TensorType, bias: TensorType, g: TensorType) -> TensorType:
    same_dtype(x=x, bias=bias, g=g)
    has_layout("x", x, "[batch, channels] and 1 to 3 spatial dimensions", 3, 5)
    has_layout("g", g, f"[batch, out channels] and {x.rank - 2} spatial dimensions", x.rank, x.rank)
    has_shape("g", g, (x.shape[0], bias.size, *g.shape[2:]), "with the batch of x and the channels of the bias")
    return bias


def _deform_conv(op: Op, *types: TensorType) -> list[TensorType]:
    _like(0, products.deform_conv, op, *types)
    return [type for type in types[:-1] if type]


def _max_pool(op: Op, x: TensorType, g: TensorType, indices: TensorType) -> TensorType:
    has_shape("indices", indices, g.shape, "like g")
    return _like(0, sampling.pooled, op, x, g)


def _softmax(op: Op, y: TensorType, g: TensorType) -> TensorType:
    has_shape("g", g, norms.softmax(op, y)[0].shape, "like the softmax")
    return y.with_scalar(working(y, g))


def wanted(op: Op) -> list[bool]:
    """Which of its gradients an op gives. By default: each that it can."""
    names = GRADIENTS[op.name.removeprefix("nn.")]
    possible = [name != "dgamma" or op["gamma"] is not None for name in names]
    mask = possible if op["wanted"] is None else list(op["wanted"])
    require(len(mask) == len(names), f"needs `wanted` to say true or false for each of {spelled(names)}.")
    require(
        all(can or not want for can, want in zip(possible, mask, strict=True)), "has no gamma, so cannot give dgamma."
    )
    return mask


def _chosen(op: Op, types: Sequence[TensorType]) -> list[TensorType]:
    return [type for type, want in zip(types, wanted(op), strict=False) if want]


def _norm(op: Op, x: TensorType, gamma: TensorType | None, g: TensorType, *saved: TensorType) -> list[TensorType]:
    _check_upstream(g, x)
    by_rows = "groups" not in op.attrs
    statistic = norms.row_statistic(x, gamma) if gamma and by_rows else norms.group_statistic(op, x, gamma)
    for name, type in zip(("rstd", "mean"), saved[::-1], strict=False):
        has_shape(name, type, statistic.shape, "as the forward op gives it")
    affine = gamma or x.with_shape(x.shape[1:2])
    return _chosen(op, [x, affine, affine])


def _prelu(op: Op, x: TensorType, g: TensorType, alpha: TensorType) -> list[TensorType]:
    return _chosen(op, [_like(0, norms.prelu, op, x, alpha, g), alpha])


GRADIENTS = {
    "layer_norm_backward": ("dx", "dgamma", "dbeta"),
    "rms_norm_backward": ("dx", "dgamma"),
    "group_norm_backward": ("dx", "dgamma", "dbeta"),
    "prelu_backward": ("dx", "dalpha"),
}
"""What the ops with an attribute `wanted` can give."""


def forward_of(name: str) -> str:
    """`conv` for `conv_backward_x`, with or without the dialect's name."""
    return name.removeprefix("nn.").partition("_backward")[0]


def _declare(name: str, doc: str, operands: Operands, infer: Inference, results: str, traits: str) -> None:
    """The op has the attributes of its forward op, but for a norm's `eps`, which the saved `rstd` has taken in."""
    slots = [slot for slot in nn.ops[forward_of(name)].attrs.values() if slot.name not in (SEGMENTS, "eps")]
    attrs = {slot.name + "?" * slot.optional: (slot.kind, slot.default) for slot in slots}
    chooses = {"wanted?": SWITCHES} if name in GRADIENTS else {}
    declare(name, doc, operands, infer, {**attrs, **chooses}, results=results, traits=traits)


_XG, _XWG = {"x": FLOAT, "g": FLOAT}, {"x": FLOAT, "w": FLOAT, "g": FLOAT}
_of_x = partial(partial, _like, 0)

# The op, what it gives the gradient of, its operands, its inference and its family.
_SINGLE: list[tuple[str, str, Operands, Inference, str]] = [
    ("linear_backward_x", "x", {"w": MATRIX, "g": FLOAT}, _linear_x, "contraction"),
    ("linear_backward_weight", "w", _XG, _linear_weight, "contraction"),
    ("linear_backward_bias", "bias", {"g": FLOAT}, _linear_bias, "reduction"),
    ("conv_backward_x", "x", _XWG, _of_x(products.conv), "contraction"),
    ("conv_backward_weight", "w", _XWG, partial(_like, 1, products.conv), "contraction"),
    ("conv_backward_bias", "bias", {"x": FLOAT, "bias": VECTOR, "g": FLOAT}, _conv_bias, "reduction"),
    ("avg_pool_backward", "x", _XG, _of_x(sampling.pooled), ""),
    ("adaptive_avg_pool_backward", "x", _XG, _of_x(sampling.adaptive_avg_pool), ""),
    ("max_pool_backward", "x", {**_XG, "indices": INTEGER}, _max_pool, ""),
    ("interpolate_backward", "x", _XG, _of_x(sampling.interpolate), ""),
    ("softmax_backward", "x", {"working": FLOAT, "g": FLOAT}, _softmax, "reduction"),
    *((f"{name}_backward", "x", _XG, _of_x(norms.activation), "elementwise") for name in norms.ACTIVATIONS),
]
for _name, _of, _operands, _infer, _family in _SINGLE:
    _doc = f"The gradient of `{forward_of(_name)}` with respect to its {_of}."
    _declare(_name, _doc, _operands, _infer, f"d{_of}", f"pure {_family}")

_SAVED = {"g": FLOAT, "mean": FLOAT, "rstd": FLOAT}
_SELECTIVE: list[tuple[str, Operands, Inference]] = [
    ("layer_norm_backward", {"x": FLOAT, "gamma": VECTOR, **_SAVED}, _norm),
    ("rms_norm_backward", {"x": FLOAT, "gamma": VECTOR, "g": FLOAT, "rstd": FLOAT}, _norm),
    ("group_norm_backward", {"x": FLOAT, "gamma?": VECTOR, **_SAVED}, _norm),
    ("prelu_backward", {**_XG, "alpha": VECTOR}, _prelu),
]
for _name, _operands, _infer in _SELECTIVE:
    _doc = f"Those of {', '.join(GRADIENTS[_name])} that are `wanted`. The others are never computed."
    _declare(_name, _doc, _operands, _infer, "gradients*", "pure reduction")

_declare(
    "deform_conv_backward",
    "The gradient of `deform_conv` with respect to each of the operands that it has.",
    {**products.DEFORM_OPERANDS, "g": FLOAT},
    _deform_conv,
    results="gradients*",
    traits="pure contraction",
)
_declare(
    "embedding_backward",
    "The dense gradient of `embedding` with respect to w. Repeated indices accumulate.",
    {"w": MATRIX, "g": FLOAT, "indices": INTEGER},
    lambda op, w, g, indices: _like(0, indexing.embedding, op, w, indices, g),
    results="dw",
    traits="may_trap",
)
_declare(
    "ctc_loss_backward",
    "g * (exp(log_probs) - posterior), as in PyTorch: the true gradient once it has passed back through log-softmax.",
    {**signals.CTC_OPERANDS, "g": VECTOR},
    _of_x(signals.ctc_loss),
    results="dlog_probs",
    traits="may_trap",
)
