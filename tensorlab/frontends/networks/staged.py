"""A value of a model that is being imported: known now, as shapes and masks are, or computed when the program runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from numbers import Integral, Number
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tensorlab import ir
from tensorlab.dialects.nn.dialect import kind_of, nn
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.frontends.networks.folding import compact
from tensorlab.ir import TensorType, UnsupportedError, VerifyError, require
from tensorlab.ir.machine import Array

_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_ON_BOOLEANS = {"add": "or", "mul": "and", "bit_and": "and", "bit_or": "or"}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "pow": 1, "and": True, "or": False}
_IN_JAX: dict[str, Any] = {"add": jnp.add, "sub": jnp.subtract, "mul": jnp.multiply, "div": jnp.divide}
_IN_JAX |= {"pow": jnp.power, "eq": jnp.equal}


def _operator(name: str, reflected: bool = False) -> Callable[[Staged, Any], Staged]:
    return lambda self, other: binary(name, *((other, self) if reflected else (self, other)))


class Staged:
    """Like a NumPy array: operators broadcast and promote, and a Python number takes the dtype that it meets.

    As on a `Tensor`, each `nn` op is a method: `x.conv(w, bias, stride=2)`. What is done to known values gives known
    values, and what would change nothing adds no op. As in `nn`, `/` on integers truncates.
    """

    __array_ufunc__ = None  # So that `array * staged` comes to us.

    def __init__(self, graph: Any, held: Tensor | Array) -> None:
        self.graph, self.is_known = graph, not isinstance(held, Tensor)
        self.held: Any = held
        self.shape: tuple[int, ...] = held.shape
        self.dtype: np.dtype[Any] = held.dtype
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self._reshaped_from = self
        self._permuted_from = self, tuple(range(self.ndim))
        self._expanded_from = self
        self._inverted_from: Staged | None = None
        self._permutations: dict[tuple[int, ...], tuple[list[ir.Op], Staged]] = {}

    def __repr__(self) -> str:
        return f"<Staged {self.type}{', known' * self.is_known}>"

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or name.removesuffix("_") not in nn.ops:
            raise AttributeError(f"there is no op 'nn.{name}'.")
        return partial(self.graph.nn, name.removesuffix("_"), self)

    def __bool__(self) -> bool:
        raise TypeError("a staged value has no truth. Compare it with None, or ask for its known().")

    @property
    def type(self) -> TensorType:
        return TensorType(self.shape, ir.type_of_dtype(self.dtype))

    @property
    def is_float(self) -> bool:
        return bool(jnp.issubdtype(self.dtype, jnp.floating))

    @property
    def is_native(self) -> bool:
        """Whether `nn` has its dtype. Complex numbers and narrow floats go through StableHLO."""
        return kind_of(self.type) != "?"

    def known(self, what: str = "an operand") -> Array:
        """The elements, for something that must be fixed at import, such as a shape. A weight will do."""
        if (data := self.graph.data(self)) is None:
            raise UnsupportedError(f"{what} depends on the inputs, but must be known at import.")
        return data

    def axis(self, axis: int) -> int:
        """Counted from the front."""
        if not -max(self.ndim, 1) <= axis < max(self.ndim, 1):
            raise VerifyError(f"a tensor of shape {list(self.shape)} has no axis {axis}.")
        return int(axis) % max(self.ndim, 1)

    def length(self, axis: int) -> int:
        """The size of an axis. PyTorch lets axis 0 of a scalar be named, but it has none."""
        require(self.ndim, f"a scalar has no axis {axis}.")
        return self.shape[self.axis(axis)]

    # Dtypes and layout.

    def astype(self, dtype: Any) -> Staged:
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        if self.is_known and self.dtype.kind != "c":
            with np.errstate(all="ignore"):
                return Staged(self.graph, compact(self.held).astype(dtype)).expand(self.shape)
        is_native = self.is_native and kind_of(ir.type_of_dtype(dtype)) != "?"
        return self.apply("cast", dtype) if is_native else self.traced(_converted, dtype=dtype)

    def widened(self) -> Staged:
        """A narrow float as `float32`."""
        return self.astype(np.float32) if self.is_float and self.dtype.itemsize < 4 else self

    def reshape(self, shape: Iterable[int]) -> Staged:
        """One size may be -1."""
        try:
            shape = np.broadcast_to(False, self.shape).reshape(sizes := [*map(int, shape)]).shape
        except ValueError:
            raise VerifyError(f"cannot reshape {list(self.shape)} to {sizes}.") from None
        source = self._reshaped_from
        if shape in (self.shape, source.shape):
            return self if shape == self.shape else source
        if self.is_known:
            return Staged(self.graph, self.held.reshape(shape))
        made = source.apply("reshape", shape) if self.is_native else source.traced(jnp.reshape, shape=shape)
        made._reshaped_from = source
        return made

    def with_rank(self, rank: int) -> Staged:
        """With leading dimensions of size 1."""
        return self.reshape((1,) * (rank - self.ndim) + self.shape)

    def along(self, axis: int, rank: int) -> Staged:
        """A vector, shaped to broadcast along one axis."""
        return self.reshape(self.size if each == axis % rank else 1 for each in range(rank))

    def unsqueeze(self, axis: int) -> Staged:
        axis %= self.ndim + 1
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def squeeze(self, *axes: int) -> Staged:
        gone = set(map(self.axis, axes))
        return self.reshape(size for axis, size in enumerate(self.shape) if axis not in gone)

    def permute(self, axes: Iterable[int]) -> Staged:
        axes = [*map(self.axis, axes)]
        if sorted(axes) != list(range(self.ndim)):
            raise VerifyError(f"{axes} is no order of the axes of {list(self.shape)}.")
        if self.is_known:
            return Staged(self.graph, self.held.transpose(axes))
        source, before = self._permuted_from
        order = tuple(before[axis] for axis in axes)
        if (moved := [axis for axis in order if source.shape[axis] != 1]) == sorted(moved):
            return source.reshape(self.shape[axis] for axis in axes)
        # A layer that is called twice permutes its weight once, if both calls are in one block.
        block, made = source._permutations.get(order, (None, self))
        if block is not self.graph.builder.ops:
            name = None if self.graph.data(source) is None else source.held.value.name
            is_native = self.is_native
            made = source.apply("permute", order, name=name) if is_native else source.traced(jnp.transpose, axes=order)
            made._permuted_from, source._permutations[order] = (source, order), (self.graph.builder.ops, made)
        return made

    def moveaxis(self, source: int, destination: int) -> Staged:
        axes = [axis for axis in range(self.ndim) if axis != self.axis(source)]
        axes.insert(self.axis(destination), self.axis(source))
        return self.permute(axes[: self.ndim])

    @property
    def mT(self) -> Staged:
        return self.moveaxis(-1, -2)

    def expand(self, shape: Iterable[int]) -> Staged:
        """NumPy's `broadcast_to`."""
        if (shape := tuple(map(int, shape))) != broadcast_shapes(self.shape, shape):
            raise VerifyError(f"cannot stretch {list(self.shape)} to {list(shape)}.")
        if math.prod(shape) == self.size:
            return self.reshape(shape) if self.size else self.graph.constant(np.zeros(shape, self.dtype))
        if self.is_known:
            return Staged(self.graph, np.broadcast_to(self.held, shape))
        source = self._expanded_from
        made = source.apply("expand", shape) if self.is_native else source.traced(jnp.broadcast_to, shape=shape)
        made._expanded_from = source
        return made

    def unexpanded(self) -> Staged:
        """The least that broadcasts to this value, at the same rank."""
        return Staged(self.graph, compact(self.held)) if self.is_known else self._expanded_from.with_rank(self.ndim)

    def __getitem__(self, index: Any) -> Staged:
        """NumPy's basic indexing: integers, slices, `...` and `None`."""
        items = index if isinstance(index, tuple) else (index,)
        items = tuple(int(item) if isinstance(item, Integral) else item for item in items)
        try:
            shape = np.broadcast_to(False, self.shape)[items].shape
        except (IndexError, ValueError) as error:
            raise VerifyError(f"cannot index a tensor of shape {list(self.shape)}: {error}.") from None
        if self.is_known:
            return Staged(self.graph, np.asarray(self.held[items]))
        if math.prod(shape) == self.size and all((getattr(item, "step", 1) or 1) > 0 for item in items):
            return self.reshape(shape)
        if self.is_native:
            return Staged(self.graph, self.held[items])
        return self.traced(lambda x: x[items])

    def narrow(self, axis: int, start: int | None, stop: int | None, step: int = 1) -> Staged:
        """`start:stop:step` along one axis."""
        span = as_slice(range(self.length(axis))[start:stop:step])
        return self[(slice(None),) * self.axis(axis) + (span,)]

    def reduce(self, name: str, axes: Iterable[int] | None = None, keepdims: bool = False) -> Staged:
        """`sum`, `mean`, `prod`, `max`, `min`, `any` or `all` along some axes, or all of them, as one op."""
        axes = sorted(set(map(self.axis, range(self.ndim) if axes is None else axes))) if self.ndim else []
        if name in ("any", "all") or self.dtype == bool:
            flags = self.astype(bool).astype(np.uint8)
            name = {"any": "max", "sum": "max", "all": "min", "prod": "min"}.get(name, name)
            extreme = flags.reduce(name, axes, keepdims) if self.size else _empty_extreme(flags, name, axes, keepdims)
            return extreme != 0
        kept = [axis for axis in range(self.ndim) if axis not in axes]
        shape = [size if axis in kept else 1 for axis, size in enumerate(self.shape) if keepdims or axis in kept]
        if (count := math.prod(self.shape[axis] for axis in axes)) == 1:
            return self.reshape(shape)
        if not count and name in ("max", "min"):
            return _empty_extreme(self, name, axes, keepdims)
        first = axes[0]
        x, others = self.permute([*kept[:first], *axes, *kept[first:]]), [self.shape[axis] for axis in kept]
        return x.reshape([*others[:first], count, *others[first:]]).apply(name, first).reshape(shape)

    def apply(self, op: str, /, *args: Any, **attrs: Any) -> Staged:
        """The `nn` op of this name, if it has one result."""
        made: Staged = self.graph.nn(op, self, *args, **attrs)
        return made

    def traced(self, function: Callable[..., Array], *others: Staged, **settings: Any) -> Staged:
        """`Graph.traced`, for a function with one result."""
        made: Staged = self.graph.traced(function, self, *others, **settings)
        return made

    # Operators.

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __mod__, __rmod__ = _operator("rem"), _operator("rem", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __and__, __or__, __xor__ = _operator("bit_and"), _operator("bit_or"), _operator("bit_xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("shr")
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __eq__: Callable[[Staged, Any], Staged] = _operator("eq")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __ne__(self, other: Any) -> Staged:  # type: ignore[override]
        return ~binary("eq", self, other)

    def __neg__(self) -> Staged:
        return 0 - self if self.dtype.kind == "u" else self * -1

    def __abs__(self) -> Staged:
        return self.apply("abs") if self.is_native else self.traced(jnp.abs)

    def __invert__(self) -> Staged:
        if self._inverted_from is not None:
            return self._inverted_from
        made = self.apply("not" if self.dtype == bool else "bit_not")
        made._inverted_from = self
        return made


def _converted(x: Array, dtype: np.dtype[Any]) -> Array:
    """A complex number loses its imaginary part, unless it becomes a truth value."""
    return (x.real if dtype.kind not in "bc" else x).astype(dtype)


def _range_of(x: Staged) -> tuple[float, float]:
    """The least and the greatest value of its dtype."""
    return (-math.inf, math.inf) if x.is_float else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)


def _empty_extreme(x: Staged, name: str, axes: Sequence[int], keepdims: bool) -> Staged:
    """The largest or smallest of no elements."""
    low, high = _range_of(x)
    nothing = np.zeros(x.shape, x.dtype)
    extreme = getattr(nothing, name)(tuple(axes), keepdims=keepdims, initial=low if name == "max" else high)
    return Staged(x.graph, np.asarray(extreme))


def as_slice(picked: range) -> slice:
    return slice(picked.start, picked.stop if picked.stop >= 0 else None, picked.step) if picked else slice(0)


def as_number(array: Array) -> Any:
    """The one element, with no more digits than its dtype needs."""
    element = array.reshape(())[()]
    return float(str(element)) if array.dtype == np.float32 else element.item()


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except (ValueError, RuntimeError):  # The second is for too many dimensions.
        raise VerifyError(f"cannot broadcast the shapes {' and '.join(str(list(each)) for each in shapes)}.") from None


def promoted(*values: Any) -> list[Staged]:
    """Staged values, arrays and numbers, as staged values of one dtype. One at least must be staged already."""
    graph = next(each.graph for each in values if isinstance(each, Staged))
    # Whatever is not staged is weak: only its kind counts, as if it were a Python number.
    kinds = [each.dtype if isinstance(each, Staged) else np.zeros((), np.asarray(each).dtype).item() for each in values]
    with jax.enable_x64(True), jax.numpy_dtype_promotion("standard"):
        dtype = jnp.result_type(*kinds)
    if dtype == np.float64 and not any(isinstance(each, np.dtype) and each == dtype for each in kinds):
        dtype = np.dtype(np.float32)
    return [graph.constant(each if isinstance(each, Staged) else np.asarray(each)).astype(dtype) for each in values]


def _aligned(*values: Staged) -> tuple[tuple[int, ...], list[Staged]]:
    """The shape that they broadcast to, and each at that rank. A known value is as small as it can be."""
    shape = broadcast_shapes(*(each.shape for each in values))
    return shape, [(each.unexpanded() if each.is_known else each).with_rank(len(shape)) for each in values]


def _is_scalar(x: Staged) -> bool:
    return x.is_known and x.size == 1


def binary(name: str, left: Any, right: Any) -> Staged:
    """A binary op of `nn`. A known operand whose elements are all equal becomes its scalar."""
    shape, (a, b) = _aligned(*promoted(left, right))
    if not a.is_native and name in _IN_JAX:
        return a.traced(_IN_JAX[name], b).expand(shape)
    if a.dtype == bool:
        if name in ("bit_xor", "sub"):
            return ~binary("eq", a, b).expand(shape)
        if name in _MIRRORED:
            return binary(name, a.astype(np.uint8), b.astype(np.uint8)).expand(shape)
        name = _ON_BOOLEANS.get(name, name)
    if _is_scalar(a) and not _is_scalar(b) and (name in _MIRRORED or "commutative" in nn.ops[name].traits):
        name, a, b = _MIRRORED.get(name, name), b, a
    if not _is_scalar(b):
        return a.apply(name, b).expand(shape)
    number = as_number(b.held)
    return (a if _NEUTRAL.get(name) == number else a.apply(name, number)).expand(shape)


def where(condition: Staged, chosen: Any, other: Any) -> Staged:
    """NumPy's `where`. If both choices are numbers, one of them must be staged, for its dtype."""
    shape, (mask, a, b) = _aligned(condition.astype(bool), *promoted(chosen, other))
    if _is_scalar(mask):
        return (a if mask.held.item() else b).expand(shape)
    if not a.is_native:
        return mask.traced(jnp.where, a, b).expand(shape)
    if _is_scalar(b) and not _is_scalar(a):
        return a.apply("where", ~mask, as_number(b.held)).expand(shape)
    return b.apply("where", mask, as_number(a.held) if _is_scalar(a) else a).expand(shape)


def _extreme(name: str, *values: Any) -> Staged:
    def pair(left: Staged, right: Staged) -> Staged:
        if left.dtype == bool:
            return left | right if name == "maximum" else left & right
        shape, (a, b) = _aligned(left, right)
        a, b = (b, a) if _is_scalar(a) else (a, b)
        if a.is_known and b.is_known:
            return Staged(a.graph, np.asarray(getattr(np, name)(a.held, b.held))).expand(shape)
        if _is_scalar(b) and not math.isnan(bound := as_number(b.held)):
            return (clamp(a, bound, None) if name == "maximum" else clamp(a, None, bound)).expand(shape)
        made: Staged = a.graph.stablehlo(name, a.expand(shape), b.expand(shape))
        return made

    return reduce(pair, promoted(*values))


maximum, minimum = partial(_extreme, "maximum"), partial(_extreme, "minimum")


def clamp(x: Staged, low: Any, high: Any) -> Staged:
    """Each bound is a number, a staged value or `None`."""
    low, high = (as_number(each.held) if _is_plain(each, x) else each for each in (low, high))
    if not all(each is None or (isinstance(each, Number) and each == each) for each in (low, high)):
        raised = x if low is None else maximum(x, low)
        return raised if high is None else minimum(raised, high)
    least, most = _range_of(x)
    low, high = least if low is None else max(low, least), most if high is None else min(high, most)
    return x if (low, high) == (least, most) else x.apply("clamp", low, high)


def _is_plain(bound: Any, x: Staged) -> bool:
    return isinstance(bound, Staged) and _is_scalar(bound) and bound.ndim <= x.ndim


def concatenate(values: Iterable[Staged], axis: int = 0) -> Staged:
    first, *rest = parts = promoted(*values)
    first, *rest = [each for each in parts if each.length(first.axis(axis))] or [first]
    if rest and not first.is_native:
        return first.traced(lambda *parts: jnp.concatenate(parts, axis), *rest)
    return first.apply("cat", *rest, axis) if rest else first


def stack(values: Iterable[Staged], axis: int = 0) -> Staged:
    return concatenate([each.unsqueeze(axis) for each in values], axis)
