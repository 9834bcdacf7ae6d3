"""Softmax, the norms and the activations. All compute in at least f32, and round once at the end."""

from __future__ import annotations

from functools import partial

from tensorlab.dialects._roles import ROLE
from tensorlab.dialects.nn.attributes import INT, SCALAR, SWITCH
from tensorlab.dialects.nn.checks import at_least, axis_of, has_layout, has_shape, resized, spelled, working
from tensorlab.dialects.nn.dialect import FLOAT, VECTOR, declare, nn, nn_op
from tensorlab.ir import Op, TensorType, require

_normalising = partial(nn_op, traits="pure reduction extra_results", results="y mean rstd")
_EPS = {"eps": (SCALAR, 1e-5)}


@_normalising("softmax", {"x": FLOAT}, {"dim": (INT, -1), "log": (SWITCH, False)}, results="y working")
def softmax(op: Op, x: TensorType) -> list[TensorType]:
    """The softmax along `dim`, or its logarithm. `working` is the same before it is rounded."""
    require(x.shape[axis_of(op, x.rank)], f"needs elements along dim = {op['dim']}, and x is {spelled(x.shape)}.")
    return [x, x.with_scalar(working(x))]


ROLE[nn.ops["softmax"]] = "softmax"


def row_statistic(x: TensorType, gamma: TensorType, beta: TensorType | None = None) -> TensorType:
    """The type of a mean or an rstd over the last axis."""
    has_layout("x", x, "[..., features]", 1)
    for name, type in ("gamma", gamma), ("beta", beta):
        has_shape(name, type, x.shape[-1:], "one for each feature on the last axis")
    return resized(x, x.rank - 1, 1).with_scalar(working(x, gamma, beta))


def group_statistic(op: Op, x: TensorType, gamma: TensorType | None, beta: TensorType | None = None) -> TensorType:
    has_layout("x", x, "[batch, channels, ...]", 2)
    (batch, channels, *_), groups = x.static_shape, at_least(op, "groups", 1)
    require(channels % groups == 0, f"cannot share {channels} channels among {groups} groups.")
    for name, type in ("gamma", gamma), ("beta", beta):
        has_shape(name, type, [channels], "one for each channel")
    return TensorType((batch, groups), working(x, gamma, beta))


@_normalising("layer_norm", {"x": FLOAT, "gamma": VECTOR, "beta?": VECTOR}, _EPS)
def _layer_norm(op: Op, x: TensorType, gamma: TensorType, beta: TensorType | None) -> list[TensorType]:
    """(x - mean) * rstd * gamma + beta over the last axis, where rstd is 1 / sqrt(variance + eps)."""
    return [x, *[row_statistic(x, gamma, beta)] * 2]


@_normalising("rms_norm", {"x": FLOAT, "gamma": VECTOR}, _EPS, results="y rstd")
def _rms_norm(op: Op, x: TensorType, gamma: TensorType) -> list[TensorType]:
    """x * rstd * gamma over the last axis, where rstd is 1 / sqrt(mean(x * x) + eps)."""
    return [x, row_statistic(x, gamma)]


@_normalising("group_norm", {"x": FLOAT, "gamma?": VECTOR, "beta?": VECTOR}, {"groups": INT, **_EPS})
def _group_norm(op: Op, x: TensorType, gamma: TensorType | None, beta: TensorType | None) -> list[TensorType]:
    """Normalises each group of channels of each sample, then scales and shifts each channel."""
    return [x, *[group_statistic(op, x, gamma, beta)] * 2]


def activation(op: Op, x: TensorType) -> TensorType:
    if "continuous" in op.attrs and op["continuous"]:
        require(op["alpha"], "divides by alpha, which is 0.")
    return x


ACTIVATIONS: dict[str, tuple[str, dict[str, object]]] = {
    "gelu": (
        "x times the normal distribution's CDF, or its tanh form if `approximate`.",
        {"approximate": (SWITCH, False)},
    ),
    "silu": ("x times the sigmoid of x.", {}),
    "leaky_relu": ("x, or slope * x where that is negative. A slope of 0 gives ReLU.", {"slope": (SCALAR, 0.01)}),
    "elu": (
        "x where it is positive, and elsewhere alpha * expm1(x), or alpha * expm1(x / alpha) if `continuous`.",
        {"alpha": (SCALAR, 1.0), "continuous": (SWITCH, False)},
    ),
}
for _name, (_doc, _attrs) in ACTIVATIONS.items():
    declare(_name, _doc, {"x": FLOAT}, activation, _attrs, traits="pure elementwise")


@nn_op("prelu", {"x": FLOAT, "alpha": VECTOR})
def prelu(op: Op, x: TensorType, alpha: TensorType) -> TensorType:
    """x, or alpha * x where that is negative. alpha is one value, or one for each channel."""
    if alpha.size != 1:
        has_layout("x", x, "[batch, channels, ...]", 2)
        has_shape("alpha", alpha, x.shape[1:2], "one for each channel, or [1]")
    return x
