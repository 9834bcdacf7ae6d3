"""Fourier transforms, triangular matrices and batch normalisation."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects.stablehlo.checks import require_dimensions, require_same_elements, shape_of, type_of
from tensorlab.dialects.stablehlo.dialect import TYPES, kind_of, stablehlo, tensor
from tensorlab.dialects.stablehlo.elementwise import ONE_TYPE, part_type
from tensorlab.ir import ComplexType, Enum, Op, Type, Value, f32, f64, require

_INEXACT, _FLOATS = tensor("fc", dynamic=True), tensor("f", dynamic=True)


def _infer_fft(op: Op) -> Type:
    type, kind, lengths = type_of(op["operand"]), op["fft_type"], op["fft_length"]
    require(1 <= len(lengths) <= min(3, type.rank), f"transforms 1 to 3 dimensions of {type}, not {len(lengths)}.")
    require(min(lengths) >= 0, f"cannot have the lengths {list(lengths)}.")
    if kind == "RFFT":
        require(type.element in (f32, f64), f"takes f32 or f64 for an RFFT, not {type.element}.")
    else:
        require(kind_of(type) == "c", f"takes complex numbers for an {kind}, not {type.element}.")
    # The spectrum of real numbers is symmetric, so only half of its last dimension is kept.
    halved = (*lengths[:-1], lengths[-1] and lengths[-1] // 2 + 1)
    takes, gives = {"RFFT": (lengths, halved), "IRFFT": (halved, lengths)}.get(kind, (lengths, lengths))
    batch, last = type.shape[: -len(lengths)], type.shape[-len(lengths) :]
    fits = all(size in (None, wanted) for size, wanted in zip(last, takes, strict=True))
    require(fits, f"needs the last sizes of {type} to be {list(takes)}, for the lengths {list(lengths)}.")
    result = type.with_shape(batch + gives)
    if kind == "RFFT":
        return result.with_scalar(ComplexType(type.element))
    return part_type(result) if kind == "IRFFT" else result


stablehlo.op(
    "fft",
    "The Fourier transform over the last dimensions, or its inverse; RFFT and IRFFT are from and to real numbers.",
    operands={"operand": _INEXACT},
    results={"result": _INEXACT},
    attrs={
        "fft_type": stablehlo.attribute(Enum("stablehlo.fft_type", ["FFT", "IFFT", "RFFT", "IRFFT"])),
        "fft_length": "i64s",
    },
    traits="pure",
    syntax=f"$operand `,` `type` `=` $fft_type `,` `length` `=` $fft_length {TYPES}",
    infer=_infer_fft,
)


def _require_square(matrices: Value) -> None:
    shape = shape_of(matrices)
    require(len(shape) >= 2 and shape[-1] == shape[-2], f"needs square matrices, not {matrices.type}.")


def _infer_cholesky(op: Op) -> Type:
    _require_square(op["a"])
    return type_of(op["a"])


def _infer_triangular_solve(op: Op) -> Type:
    a, b = map(shape_of, op.operands)
    require_same_elements(*op.operands)
    _require_square(op["a"])
    fits = len(a) == len(b) and a[:-2] == b[:-2] and a[-1] == b[-2 if op["left_side"] else -1]
    side = "left" if op["left_side"] else "right"
    require(fits, f"cannot solve with {op['a'].type} on the {side} for {op['b'].type}.")
    return type_of(op["b"])


stablehlo.sized_op(
    "cholesky",
    "The triangular factor of each positive definite matrix. Only that triangle of the matrix is read.",
    operands={"a": _INEXACT},
    results={"result": _INEXACT},
    attrs={"lower": "bool"},
    defaults={"lower": False},
    traits="pure",
    syntax=["$a (`,` `lower` `=` $lower^)? attr-dict `:`", ONE_TYPE],
    infer=_infer_cholesky,
)
stablehlo.sized_op(
    "triangular_solve",
    "Solves `a x = b`, or `x a = b`, for each triangular matrix in `a`.",
    operands={"a": _INEXACT, "b": _INEXACT},
    results={"result": _INEXACT},
    attrs={
        **dict.fromkeys(["left_side", "lower", "unit_diagonal"], "bool"),
        "transpose_a": stablehlo.attribute(Enum("stablehlo.transpose", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])),
    },
    traits="pure",
    infer=_infer_triangular_solve,
)


def _infer_batch_norm(op: Op) -> Sequence[Type]:
    """The first result is like the operand. The others, and most operands, have one number for each feature."""
    whole, axis = type_of(op["operand"]), op["feature_index"]
    require_dimensions("'feature_index'", [axis], whole.rank, "the operand")
    require_same_elements(*op.operands)
    features = whole.with_shape([whole.shape[axis]])
    for slot, value in zip(op.decl.operands[1:], op.operands[1:], strict=True):
        wanted = whole if slot.name == "grad_output" else features
        require(shape_of(value) == wanted.static_shape, f"needs '{slot.name}' to be a {wanted}, not {value.type}.")
    return [whole, features, features][: len(op.decl.results)]


# A name, what it does, its operands after the first, and its results.
_BATCH_NORMS = [
    ("inference", "Normalises each feature by a given mean and variance.", "scale offset mean variance", "result"),
    (
        "training",
        "Normalises each feature by its own mean and variance.",
        "scale offset",
        "output batch_mean batch_var",
    ),
    (
        "grad",
        "The gradients of `batch_norm_training`.",
        "scale mean variance grad_output",
        "grad_operand grad_scale grad_offset",
    ),
]
for _name, _doc, _operands, _results in _BATCH_NORMS:
    stablehlo.sized_op(
        f"batch_norm_{_name}",
        _doc,
        operands=dict.fromkeys(["operand", *_operands.split()], _FLOATS),
        results=dict.fromkeys(_results.split(), _FLOATS),
        attrs={"epsilon": "f32", "feature_index": "i64"},
        traits="pure",
        infer=_infer_batch_norm,
    )
