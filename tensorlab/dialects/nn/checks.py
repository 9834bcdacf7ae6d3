"""What the inference of many ops shares. Each message completes a sentence that starts with the op's name."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from tensorlab import ir
from tensorlab.dialects.nn.dialect import kind_of
from tensorlab.ir import Op, TensorType, Type, VerifyError, counted, require


def spelled(shape: Iterable[object]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def axis_of(op: Op, rank: int) -> int:
    """The attribute `dim`, counted from the front."""
    dim: int = op["dim"]
    require(-rank <= dim < rank, f"has dim = {dim}, but its operand has {counted(rank, 'dimension')}.")
    return dim % rank


def per_axis(op: Op, name: str, count: int, least: int = 1) -> tuple[int, ...]:
    """An attribute that has a number for each spatial axis, or one for all."""
    numbers: tuple[int, ...] = (op[name],) * count if isinstance(op[name], int) else op[name]
    require(len(numbers) == count, f"works on {counted(count, 'spatial dimension')}, but has {name} = {list(numbers)}.")
    require(min(numbers, default=least) >= least, f"needs {name} to be at least {least}, not {list(numbers)}.")
    return numbers


def integers(op: Op, name: str) -> tuple[int, ...]:
    """An attribute that is a list, in which a single integer stands for a list of one."""
    return (op[name],) if isinstance(op[name], int) else tuple(op[name])


def at_least(op: Op, name: str, least: int) -> int:
    number: int = op[name]
    require(number >= least, f"needs {name} to be at least {least}, not {number}.")
    return number


def resized(type: TensorType, axis: int, size: int) -> TensorType:
    return type.with_shape((*type.shape[:axis], size, *type.shape[axis + 1 :]))


def same_dtype(**types: TensorType | None) -> None:
    (first, wanted), *others = ((name, type.element) for name, type in types.items() if type)
    for name, element in others:
        require(element is wanted, f"needs one dtype, but {first} has {wanted} and {name} has {element}. Use nn.cast.")


def has_shape(name: str, type: TensorType | None, shape: Sequence[int | None], reason: str) -> None:
    if type and type.shape != tuple(shape):
        raise VerifyError(f"needs {name} of shape {spelled(shape)}, {reason}, but has {spelled(type.shape)}.")


def has_layout(name: str, type: TensorType, layout: str, least: int, most: float = math.inf) -> None:
    require(least <= type.rank <= most, f"needs {name} as {layout}, but it has the shape {spelled(type.shape)}.")


def broadcast(a: Sequence[int], b: Sequence[int], what: str = "shapes") -> tuple[int, ...]:
    """Ranks must be equal, and only a size of 1 stretches."""
    problem = f"cannot broadcast the {what} {spelled(a)} and {spelled(b)}"
    require(len(a) == len(b), f"{problem}: their ranks differ. Add dimensions of size 1 with nn.reshape.")
    for axis, (m, n) in enumerate(zip(a, b, strict=True)):
        require(m == n or 1 in (m, n), f"{problem}: in dimension {axis}, {m} and {n} differ and neither is 1.")
    return tuple(n if m == 1 else m for m, n in zip(a, b, strict=True))


def stretches_to(name: str, type: TensorType | None, shape: Sequence[int]) -> None:
    if type and broadcast(type.static_shape, shape) != tuple(shape):
        raise VerifyError(f"cannot stretch {name} from {spelled(type.shape)} to {spelled(shape)}.")


def fits(op: Op, name: str, type: Type) -> None:
    """A scalar is converted to the tensor's dtype, which must be able to take it."""
    if (number := op[name]) is not None and kind_of(type) == "i":
        bits = 8 * type.dtype.itemsize
        low = 0 if type.dtype.kind == "u" else -(1 << bits - 1)
        is_held = math.isfinite(number) and low <= int(number) < low + (1 << bits)
        require(is_held, f"has the scalar {number}, which does not fit in {type.scalar}.")


def stated(op: Op, position: int = 0) -> TensorType | None:
    """The type that a result is written with. There is none while the op is being built."""
    type = op.results[position].type if position < len(op.results) else None
    return type if isinstance(type, TensorType) else None


def index_type(op: Op, like: TensorType, position: int = 0) -> TensorType:
    """Indices are `i32`, unless the result is written with a wider integer."""
    written = stated(op, position)
    is_wide = written is not None and kind_of(written) == "i" and written.dtype.itemsize >= 4
    return like.with_scalar(written.element if written and is_wide else ir.i32)


def working(*types: TensorType | None) -> Type:
    """The precision of statistics, and of the arithmetic behind a result that is rounded once."""
    return ir.f64 if any(type and type.element is ir.f64 for type in types) else ir.f32
