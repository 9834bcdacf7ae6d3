"""Where tensors come from and go: data, fills, random numbers, drops, custom ops and all-reduce."""

from __future__ import annotations

import math
from functools import partial

from tensorlab import ir
from tensorlab.dialects.nn.attributes import INTEGERS, PARAMETER, SCALAR, Keyword
from tensorlab.dialects.nn.checks import fits, integers, spelled, stated
from tensorlab.dialects.nn.dialect import ANY, NUMERIC, declare, kind_of, nn_op
from tensorlab.dialects.nn.quantization import QUANTIZED
from tensorlab.ir import IntegerType, Op, TensorType, Type, exactly, require

KEY = TensorType((2,), IntegerType(32, "u"))
"""What `jax.random.key_data` gives."""

DISTRIBUTIONS: dict[str, dict[str, float]] = {
    "uniform": {"lo": 0.0, "hi": 1.0},
    "normal": {"mean": 0.0, "std": 1.0},
    "bernoulli": {"p": 0.5},
}
"""The parameters of each, and their defaults."""

NO_DATA = "has no data yet. Give it {data = dense<...>}, or make it an argument of the function."

_PARAMETERS = {name: (PARAMETER, default) for each in DISTRIBUTIONS.values() for name, default in each.items()}
_MADE = {"shape?": INTEGERS, "dtype?": "type"}

# An op that allocates its result is removed if that is unused, but is never merged with another.
_allocating = partial(nn_op, traits="", effects={"y": "allocate"})


def _made(op: Op) -> TensorType | None:
    """The result's type is written out, or follows from `shape` and `dtype`."""
    written = stated(op)
    if op["shape"] is None:
        return written and written.with_scalar(op["dtype"] or written.element)
    shape = integers(op, "shape")
    require(min(shape, default=0) >= 0, f"has a negative size in shape = {spelled(shape)}.")
    return TensorType(shape, op["dtype"] or (written.element if written else ir.f32))


def _data_of(machine: ir.Machine, op: Op) -> object:
    if (data := op.attr("data")) is None:
        raise ir.UnsupportedError(NO_DATA)
    return ir.array_of(data)


@_allocating("init", {}, {"data?": "elements"}, run=_data_of)
def _init(op: Op) -> Type | None:
    """A tensor whose data comes from outside the graph. It counts as an input.

    It can run once it has `data`.
    """
    type: Type | None = getattr(op.attr("data"), "type", None)
    return type


def _verify_full(op: Op) -> None:
    fits(op, "value", op.result.type)


declare("empty", "A tensor whose contents are unspecified.", {}, _made, _MADE)
declare("full", "A tensor filled with one value.", {}, _made, {"value": SCALAR, **_MADE}, verify=_verify_full)


def _verify_random(op: Op) -> None:
    name, type = op["distribution"], op.result.type
    for other, parameters in DISTRIBUTIONS.items():
        for parameter in parameters:
            require(
                other == name or parameter not in op.attrs, f"has {parameter}, which belongs to distribution = {other}."
            )
            require(math.isfinite(op[parameter]), f"needs {parameter} to be finite.")
    require(op["lo"] < op["hi"], f"needs lo < hi, but has {op['lo']} and {op['hi']}.")
    require(op["std"] >= 0, f"needs std to be at least 0, not {op['std']}.")
    require(0 <= op["p"] <= 1, f"needs p between 0 and 1, not {op['p']}.")
    require(kind_of(type) != "b" or name == "bernoulli", "draws booleans only with distribution = bernoulli.")
    if kind_of(type) == "i" and name == "uniform":
        require(op["lo"] % 1 == op["hi"] % 1 == 0, "needs whole numbers for lo and hi to draw integers.")
        fits(op, "lo", type)
        fits(op.replace(attrs={"hi": int(op["hi"]) - 1}), "hi", type)


@_allocating(
    "random",
    {"key": exactly(KEY)},
    {"distribution": (Keyword(DISTRIBUTIONS), "uniform"), **_PARAMETERS, **_MADE},
    traits="format_dependent",
    verify=_verify_random,
)
def _random(op: Op, key: TensorType) -> TensorType | None:
    """Draws from a distribution: uniform in [lo, hi), normal or bernoulli. Equal keys give equal numbers.

    The key is a `tensor<2xui32>`, for which you can pass `jax.random.key(0)`. The op is never merged or folded.
    """
    return _made(op)


def _all_reduce_alone(machine: ir.Machine, op: Op, x: object) -> object:
    """The reference backend knows its devices by number, and not by mesh axis."""
    if machine.device_count > 1 or op["axis"]:
        raise ir.UnsupportedError("combines devices only on the jax backend, or after convert-nn-to-stablehlo.")
    return x


@nn_op(
    "all_reduce",
    {"x": NUMERIC},
    {"kind": (Keyword(["sum", "mean"]), "sum"), "axis?": "string"},
    traits="collective",
    run=_all_reduce_alone,
)
def _all_reduce(op: Op, x: TensorType) -> TensorType:
    """The sum or mean of a tensor over the devices of the manual computation around it, or along one named axis.

    Inside neither an `sdy.manual_computation` nor a `jax.shard_map`, it gives x itself. The `reference` backend
    combines devices only after `convert-nn-to-stablehlo`.

    Its gradient is the same reduction. Inside a `jax.shard_map`, `tl.grad` gives each device the gradient for its own
    data, even for a weight that all share, so combine those gradients with this op.
    """
    return x


declare(
    "drop",
    """Ends a tensor's life. Any later use is an error.

    It must be in the block that defines the tensor. If a pass such as `cse` adds a later use, the drop is removed.
    """,
    {"x": ANY | QUANTIZED},
    None,
    results="",
    traits="drop",
    run=lambda machine, op, x: (),
)
declare(
    "custom",
    """Calls the function that `tl.implement` registered under this id. No pass looks inside it.

    For `%a, %b = nn.custom %x {id = "halves"} : tensor<2xf32>, tensor<2xf32>`, call
    `tl.implement("halves", lambda x: (x[:2], x[2:]))`. JAX traces the function, which must have no effects.
    """,
    {"inputs*": ANY},
    None,
    {"id": "string"},
    results="outputs*",
)
