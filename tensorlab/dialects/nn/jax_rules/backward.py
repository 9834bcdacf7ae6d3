"""The rules for backward ops: derived from the forward rule, unless the op has saved results to work from."""

from __future__ import annotations

from functools import partial
from itertools import compress

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.nn import nn
from tensorlab.dialects.nn.backward import forward_of, wanted
from tensorlab.dialects.nn.jax_rules.norms import channel_axis, grouped
from tensorlab.dialects.nn.jax_rules.registry import RULE, all_but, along, rule, varying_alike, widened
from tensorlab.dialects.nn.jax_rules.sampling import planes
from tensorlab.ir import Op
from tensorlab.ir.machine import Array


def _pull_back(op: Op, operands: list[Array | None], g: Array) -> tuple[Array, ...]:
    """The gradient of each operand of the forward op, which has this op's attributes. XLA drops the unused ones."""
    # JAX would sum the gradient of a replicated operand over the devices, and that is for `all_reduce` to do.
    g, *operands = varying_alike(g, *operands)
    gradients: tuple[Array, ...] = jax.vjp(partial(RULE[nn.ops[forward_of(op.name)]], op), *operands)[1](g)
    return gradients


def _derived(position: int, op: Op, *operands: Array) -> Array:
    return _pull_back(op, list(operands[:-1]), operands[-1])[position]


def _sum_except(axis: int, g: Array) -> Array:
    return jnp.sum(g, all_but(axis, g.ndim))


def _unknown(op: Op) -> Array:
    """Stands in for the operand whose gradient is wanted, where the forward op is linear in it."""
    return jnp.zeros(shaped(op.result).shape, op.result.type.dtype)


for _name in "avg_pool", "adaptive_avg_pool", "interpolate", "gelu", "silu", "leaky_relu", "elu":
    rule(f"{_name}_backward")(partial(_derived, 0))
rule("conv_backward_x")(partial(_derived, 0))
rule("conv_backward_weight")(partial(_derived, 1))
rule("conv_backward_bias")(lambda op, x, bias, g: _sum_except(1, g))
rule("linear_backward_x")(lambda op, w, g: _derived(0, op, _unknown(op), w, None, g))
rule("linear_backward_weight")(lambda op, x, g: _derived(1, op, x, _unknown(op), None, g))
rule("linear_backward_bias")(lambda op, g: _sum_except(g.ndim - 1, g))
rule("embedding_backward")(lambda op, w, g, indices: _derived(0, op, w, indices, g))
rule("prelu_backward")(lambda op, x, g, alpha: compress(_pull_back(op, [x, alpha], g), wanted(op)))


@rule("deform_conv_backward")
def _deform_conv(op: Op, *operands: Array) -> list[Array]:
    return [each for each in _pull_back(op, list(operands[:-1]), operands[-1]) if each is not None]


@rule("max_pool_backward")
def _max_pool(op: Op, x: Array, g: Array, indices: Array) -> Array:
    def one_plane(dx: Array, g: Array, indices: Array) -> Array:
        return dx.at[indices].add(g, mode="drop", wrap_negative_indices=False)

    dx = jax.vmap(jax.vmap(one_plane))(planes(jnp.zeros_like(widened(x))), planes(widened(g)), planes(indices))
    return dx.reshape(x.shape).astype(x.dtype)


@rule("softmax_backward")
def _softmax(op: Op, y: Array, g: Array) -> Array:
    y, g, total = widened(y, g), widened(g, y), partial(jnp.sum, axis=op["dim"], keepdims=True)
    return g - jnp.exp(y) * total(g) if op["log"] else y * (g - total(g * y))


@rule("layer_norm_backward", "rms_norm_backward", "group_norm_backward")
def _norm(op: Op, x: Array, gamma: Array | None, g: Array, *saved: Array) -> list[Array]:
    axis, mean = channel_axis(op, x), partial(jnp.mean, axis=-1, keepdims=True)
    rows, g = grouped(op, widened(x, gamma, *saved)), widened(g, gamma, *saved)
    *centre, rstd = (each.astype(rows.dtype).reshape(*rows.shape[:-1], 1) for each in saved)
    unit = (rows - centre[0] if centre else rows) * rstd
    scaled = grouped(op, g if gamma is None else g * along(gamma.astype(g.dtype), axis, g.ndim))
    dx = rstd * ((scaled - mean(scaled) if centre else scaled) - unit * mean(scaled * unit))
    gradients = dx.reshape(x.shape), _sum_except(axis, g * unit.reshape(x.shape)), _sum_except(axis, g)
    chosen = zip(compress(gradients, wanted(op)), op.results, strict=True)
    return [gradient.astype(result.type.dtype) for gradient, result in chosen]


@rule("ctc_loss_backward")
def _ctc_loss(op: Op, log_probs: Array, targets: Array, input_lengths: Array, lengths: Array, g: Array) -> Array:
    """The plain derivative of the loss is minus the posterior."""
    wide, g, *_ = varying_alike(widened(log_probs), g, targets, input_lengths, lengths)
    loss, pull_back = jax.vjp(lambda each: RULE[nn.ops["ctc_loss"]](op, each, targets, input_lengths, lengths), wide)
    gradient = widened(g)[:, None] * jnp.exp(wide) + pull_back(widened(g))[0]
    counts = (lax.iota(np.int32, len(wide))[:, None] < input_lengths.astype(np.int32)) & (loss != np.inf)
    return jnp.where(counts[:, :, None], gradient, 0).astype(log_probs.dtype)
