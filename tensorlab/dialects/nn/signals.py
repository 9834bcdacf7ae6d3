"""The ops on sequences: real Fourier transforms, and the loss of connectionist temporal classification."""

from __future__ import annotations

from tensorlab.dialects.nn.attributes import INT
from tensorlab.dialects.nn.checks import axis_of, has_shape, resized, same_dtype
from tensorlab.dialects.nn.dialect import FLOAT, nn_op, tensor
from tensorlab.ir import Op, TensorType, require

_FFT = {"dim": (INT, -1), "n?": INT}
CTC_OPERANDS = {
    "log_probs": tensor("f", 3),
    "targets": tensor("i", 2),
    "input_lengths": tensor("i", 1),
    "target_lengths": tensor("i", 1),
}


def _length(op: Op, default: int) -> int:
    length: int = default if op["n"] is None else op["n"]
    require(length > 0, f"needs a signal of at least one sample, not {length}.")
    return length


@nn_op("rfft", {"x": FLOAT}, _FFT, results="re im")
def _rfft(op: Op, x: TensorType) -> list[TensorType]:
    """The n / 2 + 1 bins of a real signal, cut or padded to n samples."""
    axis = axis_of(op, x.rank)
    return [resized(x, axis, _length(op, x.static_shape[axis]) // 2 + 1)] * 2


@nn_op("irfft", {"re": FLOAT, "im": FLOAT}, _FFT)
def _irfft(op: Op, re: TensorType, im: TensorType) -> TensorType:
    """The real signal of n samples, by default 2 * (bins - 1), with these bins."""
    same_dtype(re=re, im=im)
    has_shape("im", im, re.shape, "like re")
    axis = axis_of(op, re.rank)
    return resized(re, axis, _length(op, 2 * (re.static_shape[axis] - 1)))


@nn_op("ctc_loss", CTC_OPERANDS, {"blank": (INT, 0)}, traits="may_trap")
def ctc_loss(op: Op, log_probs: TensorType, targets: TensorType, *lengths: TensorType) -> TensorType:
    """For each sequence of log_probs [T, N, C], minus the log-probability of all alignments with its target."""
    _, batch, classes = log_probs.static_shape
    reason = "since log_probs is [time, batch, classes]"
    has_shape("targets", targets, (batch, targets.shape[1]), reason)
    for name, type in zip(("input_lengths", "target_lengths"), lengths, strict=True):
        has_shape(name, type, [batch], reason)
    require(0 <= op["blank"] < classes, f"has blank = {op['blank']}, which is not one of its {classes} classes.")
    return log_probs.with_shape([batch])
