"""Products, norms, attention and recurrent layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorlab.frontends.networks import layers, recurrent
from tensorlab.frontends.networks.layers import linear, matmul, moments, normalise
from tensorlab.frontends.networks.staged import Staged, concatenate, stack, where
from tensorlab.frontends.networks.windows import pad
from tensorlab.frontends.torch.ops.elementwise import dropout
from tensorlab.frontends.torch.ops.table import EVAL, Result, op, ops
from tensorlab.ir import UnsupportedError

Optional = Staged | None

ops(
    {
        "matmul mm bmm mv dot": matmul,
        "linear": lambda x, w, bias: linear(x, w.mT if w.ndim == 2 else w, bias),
        "linalg_inv": lambda x: x.traced(jnp.linalg.inv),
        "linalg_det": lambda x: x.traced(jnp.linalg.det),
        "linalg_cholesky": lambda x, is_upper: x.traced(jnp.linalg.cholesky, upper=is_upper, symmetrize_input=False),
        "linalg_cross": lambda a, b, axis: a.cross(b, axis),
    },
    promotes=True,
)


@op("addmm baddbmm", promotes=True)
def _add_product(bias: Staged, a: Staged, b: Staged, beta: float, alpha: float) -> Staged:
    alpha, beta = (int(alpha), int(beta)) if a.dtype.kind in "iu" else (alpha, beta)
    if alpha == beta == 1:
        return linear(a, b, bias)
    return matmul(a, b) * alpha + bias * beta if beta else matmul(a, b) * alpha


@op("bilinear", promotes=True)
def _bilinear(a: Staged, b: Staged, w: Staged, bias: Optional) -> Staged:
    pairs = (a[..., :, None] * b[..., None, :]).reshape([*a.shape[:-1], w.shape[1] * w.shape[2]])
    return linear(pairs, w.reshape([w.shape[0], pairs.shape[-1]]).mT, bias)


@op("_grouped_mm transformers.grouped_mm_fallback")
def _experts(x: Staged, w: Staged, ends: Optional, bias: Optional = None, *_: Any) -> Any:
    """Each run of rows has its own matrix. Their lengths depend on the data, so every row meets every matrix."""
    if (x.ndim, w.ndim) != (2, 3) or ends is None or bias is not None:
        return NotImplemented
    experts = (ends[None] <= np.arange(x.shape[0])[:, None]).astype(np.int32).reduce("sum", [1])
    return where((experts[None] == np.arange(w.shape[0])[:, None])[..., None], matmul(x, w), 0).reduce("sum", [0])


@op("scaled_dot_product_attention")
def _attention(
    q: Staged,
    k: Staged,
    v: Staged,
    mask: Optional,
    p: float,
    is_causal: bool,
    scale: float | None,
    _: bool,
    *,
    y: Result,
) -> Staged:
    is_usual = scale is None or scale == q.shape[-1] ** -0.5
    q, k, v = map(y.cast, (dropout(q, p, True), k, v))
    return layers.attention(q, k, v, mask, is_causal, **({} if is_usual else {"scale": scale}))


# Norms.


@op("native_layer_norm")
def _layer_norm(x: Staged, shape: Sequence[int], gamma: Optional, beta: Optional, eps: float) -> list[Staged]:
    return normalise("layer_norm", x, -len(shape), gamma, beta, eps)


op("layer_norm")(lambda *args: _layer_norm(*args[:5])[0])


@op("rms_norm")
def _rms_norm(x: Staged, shape: Sequence[int], gamma: Optional, eps: float | None) -> Staged:
    eps = float(jnp.finfo(x.widened().dtype).eps) if eps is None else eps
    return normalise("rms_norm", x, -len(shape), gamma, None, eps)[0]


@op("group_norm")
def _group_norm(x: Staged, groups: int, gamma: Optional, beta: Optional, eps: float, *_: Any) -> Staged:
    return x.apply("group_norm", gamma, beta, groups=groups, eps=eps)


@op("native_group_norm")
def _native_group_norm(x: Staged, gamma: Optional, beta: Optional, *rest: Any) -> Any:
    return x.group_norm(gamma, beta, groups=rest[-2], eps=rest[-1], all_results=True)


@op("batch_norm")
def _batch_norm(
    x: Staged,
    gamma: Optional,
    beta: Optional,
    mean: Optional,
    var: Optional,
    measures: bool,
    _: float,
    eps: float,
    *rest: Any,
) -> Staged:
    if mean is None or var is None:
        mean, var = (each.reshape([-1]) for each in moments(x, [0, *range(2, x.ndim)]))
    elif measures:
        raise UnsupportedError(f"it updates its running statistics, as in training. {EVAL}")
    return layers.batch_norm(x, gamma, beta, mean, var, eps)


@op("instance_norm")
def _instance_norm(x: Staged, gamma: Optional, beta: Optional, mean: Optional, *rest: Any) -> Staged:
    if mean is None:
        return _group_norm(x, x.shape[1], gamma, beta, rest[3])
    return _batch_norm(x, gamma, beta, mean, *rest)


# The other results of these are for PyTorch's own backward pass.
ops(
    {
        "native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional": lambda *args: [
            _batch_norm(*args)
        ],
        "_native_batch_norm_legit.no_stats": lambda *args: [_batch_norm(*args[:3], None, None, *args[3:])],
        "_native_batch_norm_legit_no_training": lambda *args: [_batch_norm(*args[:5], False, *args[5:])],
    }
)


# Recurrent layers.


def _recurrent(
    make_cell: Callable[..., recurrent.Cell],
    x: Staged,
    initial: Staged | Sequence[Staged],
    weights: Sequence[Staged],
    has_biases: bool,
    depth: int,
    p: float,
    is_training: bool,
    is_bidirectional: bool,
    is_batch_first: bool,
) -> list[Staged]:
    """Each direction of each layer has its input's weight, its state's, perhaps their biases, perhaps a projection."""
    directions, states = 1 + is_bidirectional, [initial] if isinstance(initial, Staged) else initial
    count, finals = len(weights) // (depth * directions), []
    x = x.moveaxis(1, 0) if is_batch_first else x
    for layer in range(depth):
        x, outputs = dropout(x, p, is_training) if layer else x, []
        for at in range(layer * directions, (layer + 1) * directions):
            w_input, w_state, *rest = weights[at * count : (at + 1) * count]
            (b_input, b_state), more = (rest[:2], rest[2:]) if has_biases else ((None, None), rest)
            cell = make_cell(w_state.mT, b_state, **({"projection": more[0].mT} if more else {}))
            gates, is_backward = linear(x, w_input.mT, b_input), at % directions == 1
            output, *last = recurrent.recur(cell, gates, [state[at] for state in states], is_backward)
            outputs.append(output)
            finals.append(last)
        x = concatenate(outputs, 2)
    return [x.moveaxis(0, 1) if is_batch_first else x, *map(stack, zip(*finals, strict=True))]


def _one_step(
    make_cell: Callable[..., recurrent.Cell], x: Staged, state: Any, w_input: Staged, w_state: Staged, *biases: Optional
) -> Any:
    cell, gates = make_cell(w_state.mT, biases[1]), linear(x, w_input.mT, biases[0])
    return cell(gates, state)[0] if isinstance(state, Staged) else cell(gates, *state)


_CELLS: dict[str, Callable[..., recurrent.Cell]] = {
    "lstm": recurrent.lstm_cell,
    "gru": recurrent.gru_cell,
    "rnn_tanh": recurrent.rnn_cell,
    "rnn_relu": partial(recurrent.rnn_cell, f=layers.relu),
}
for _name, _cell in _CELLS.items():
    op(f"{_name}.input")(partial(_recurrent, _cell))
    op(f"{_name}_cell")(partial(_one_step, _cell))


# Fourier transforms, which are not scaled, or by the square root of their length, or by their length.

_FORWARD, _BACKWARD = ("backward", "ortho", "forward"), ("forward", "ortho", "backward")


@op("_fft_r2c")
def _real_fft(x: Staged, axes: Sequence[int], scaling: int, is_one_sided: bool) -> Staged:
    return x.traced(jnp.fft.rfftn if is_one_sided else jnp.fft.fftn, axes=tuple(axes), norm=_FORWARD[scaling])


@op("stft.default")
def _stft(x: Staged, size: int, hop: int | None, width: int | None, window: Optional, *rest: Any, y: Result) -> Any:
    """`torch.stft` has already padded the signal."""
    is_normalised, is_one_sided, is_complex, is_aligned = rest
    if is_aligned or not x.is_float:
        return NotImplemented
    window = x.graph.full([width or size], 1, x.dtype) if window is None else window
    before = (size - window.size) // 2
    frames = x.unfold(-1, size, hop or size // 4) * pad(window, [(before, size - window.size - before)])
    spectra = _real_fft(frames, [-1], int(is_normalised), is_one_sided is not False).mT
    return spectra if is_complex else stack([spectra.traced(jnp.real), spectra.traced(jnp.imag)], -1)


@op("_fft_c2c")
def _fft(x: Staged, axes: Sequence[int], scaling: int, is_forward: bool) -> Staged:
    function, norms = (jnp.fft.fftn, _FORWARD) if is_forward else (jnp.fft.ifftn, _BACKWARD)
    return x.traced(function, axes=tuple(axes), norm=norms[scaling])


@op("_fft_c2r")
def _inverse_real_fft(x: Staged, axes: Sequence[int], scaling: int, _: int, *, y: Result) -> Staged:
    sizes = tuple(np.take(y.shape, axes).tolist())
    return x.traced(jnp.fft.irfftn, s=sizes, axes=tuple(axes), norm=_BACKWARD[scaling])
