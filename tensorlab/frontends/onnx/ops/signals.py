"""Fourier transforms. A last axis of size 2 holds the real and imaginary parts, and one of size 1 a real number."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from tensorlab.frontends.networks.staged import Staged, stack
from tensorlab.frontends.onnx.table import Node, row


def _complex_transform(x: jax.Array, axis: int, n: int, is_inverse: bool) -> jax.Array:
    signal = x[..., 0] if x.shape[-1] == 1 else jax.lax.complex(x[..., 0], x[..., 1])
    y = (jnp.fft.ifft if is_inverse else jnp.fft.fft)(signal, n, axis)
    return jnp.stack([y.real, y.imag], -1)


def _transform(x: Staged, axis: int, n: int, is_inverse: bool, is_onesided: bool) -> Staged:
    if is_onesided and is_inverse:
        imaginary = x[..., 1] if x.shape[-1] == 2 else x.graph.full(x.shape[:-1], 0, x.dtype)
        return x[..., 0].apply("irfft", imaginary, axis, n)[..., None]
    if is_onesided and x.shape[-1] == 1:
        return stack(x[..., 0].rfft(axis, n), -1)
    y = x.widened().traced(_complex_transform, axis=axis, n=n, is_inverse=is_inverse).astype(x.dtype)
    return y.narrow(axis, 0, n // 2 + 1) if is_onesided else y


@row("DFT")
def _dft(node: Node, x: Staged, length: Any = None, axis: Any = None, *, inverse: int, onesided: int) -> Staged:
    axis = x.axis(-2 if axis is None else node.number(axis, "the axis"))
    usual = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    n = usual if length is None else node.number(length, "the length")
    return _transform(x, axis, n, bool(inverse), bool(onesided))


@row("STFT")
def _stft(
    node: Node, x: Staged, step: Any, window: Staged | None = None, length: Any = None, *, onesided: int
) -> Staged:
    x = x[..., None] if x.ndim == 2 else x
    usual = x.shape[1] if window is None else window.size
    n = usual if length is None else node.number(length, "the frame's length")
    frames = x.apply("unfold", 1, n, node.number(step, "the frame's step")).mT
    return _transform(frames if window is None else frames * window[:, None], 2, n, False, bool(onesided))
