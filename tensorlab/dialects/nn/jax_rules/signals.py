"""The rules for real Fourier transforms and the CTC loss."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.nn.jax_rules.registry import rule, varying_alike, widened
from tensorlab.ir import Op
from tensorlab.ir.machine import Array


@rule("rfft")
def _rfft(op: Op, x: Array) -> tuple[Array, Array]:
    bins = jnp.fft.rfft(widened(x), op["n"], op["dim"])
    return bins.real.astype(x.dtype), bins.imag.astype(x.dtype)


@rule("irfft")
def _irfft(op: Op, re: Array, im: Array) -> Array:
    return jnp.fft.irfft(lax.complex(widened(re), widened(im)), op["n"], op["dim"]).astype(re.dtype)


def _log_sum(terms: Array, axis: int) -> Array:
    """`logsumexp`, whose derivative is 0 and not NaN where every term is -inf."""
    top = lax.stop_gradient(jnp.max(terms, axis, keepdims=True, initial=jnp.finfo(terms.dtype).min))
    total = jnp.sum(jnp.exp(terms - top), axis)
    return jnp.where(total == 0, -np.inf, jnp.log(jnp.where(total == 0, 1, total)) + top.squeeze(axis))


def _shifted(x: Array, by: int, filler: float) -> Array:
    return lax.pad(x, x.dtype.type(filler), [(0, 0, 0), (by, -by, 0)])


@rule("ctc_loss")
def _ctc_loss(op: Op, log_probs: Array, targets: Array, input_lengths: Array, target_lengths: Array) -> Array:
    """The forward algorithm, over states that are the target's labels with a blank before, between and after."""
    (batch, longest), blank = targets.shape, np.int32(op["blank"])
    labels = lax.pad(targets.astype(np.int32), blank, [(0, 0, 0), (1, 1, 1) if longest else (1, 0, 0)])
    states, last = lax.iota(np.int32, 2 * longest + 1), 2 * target_lengths.astype(np.int32)[:, None]
    may_skip = (states % 2 == 1) & (labels != _shifted(labels, 2, -1))
    emitted = jnp.take_along_axis(widened(log_probs), labels[None], 2, mode="clip")
    is_live = lax.iota(np.int32, len(log_probs))[:, None, None] < input_lengths.astype(np.int32)[:, None]
    emitted = jnp.where(is_live & (states <= last), emitted, -np.inf)

    def step(alpha: Array, frame: tuple[Array, Array]) -> tuple[Array, None]:
        ways = alpha, _shifted(alpha, 1, -np.inf), jnp.where(may_skip, _shifted(alpha, 2, -np.inf), -np.inf)
        return jnp.where(frame[1], _log_sum(jnp.stack(ways), 0) + frame[0], alpha), None

    start = jnp.where(states == 0, jnp.zeros((batch, 1), emitted.dtype), -np.inf)
    alpha, _ = lax.scan(step, varying_alike(start, emitted)[0], (emitted, is_live))
    return -_log_sum(jnp.where((states == last) | (states == last - 1), alpha, -np.inf), 1).astype(log_probs.dtype)
