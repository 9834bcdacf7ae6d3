"""A tensor that computes nothing: its operators and methods add `nn` ops to a builder.

`tl.record` hands these to the user's function, and gradients and decompositions are written with them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.dialects.nn.checks import working
from tensorlab.dialects.nn.dialect import nn
from tensorlab.dialects.nn.quantization import Quantized, is_quantized
from tensorlab.ir import Builder, Error, Op, OpDecl, TensorType, Type, Value, suggestion
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.display import as_type
from tensorlab.ir.verifier import check_op

Operator = Callable[["Tensor", Any], "Tensor"]


def _operator(name: str, reflected: bool = False) -> Operator:
    """As in NumPy, the operand of lower rank gains leading dimensions. `&` and `|` are logical on booleans."""

    def apply(self: Tensor, other: Any) -> Tensor:
        chosen = name.removeprefix("bit_") if self.dtype == bool and name in ("bit_and", "bit_or") else name
        if _is_number(other) and self.dtype.kind in "iu" and other % 1:
            raise Error(
                f"{other} would be truncated to the tensor's dtype, {self.type.element}. Cast the tensor first."
            )
        if _is_number(other) and (not reflected or "commutative" in nn.ops[chosen].traits):
            return self._one(chosen, other)
        other = self.full(other, (1,) * self.ndim) if _is_number(other) else self.constant(other)
        rank = max(self.ndim, other.ndim)
        a, b = (each.reshaped((1,) * (rank - each.ndim) + each.shape) for each in (self, other))
        return b._one(chosen, a) if reflected else a._one(chosen, b)

    return apply


def _is_number(value: object) -> bool:
    return isinstance(value, Real | np.generic)


class Tensor:
    """Each `nn` op is a method, with the tensor as its first operand: `x.conv(w, bias, stride=2)`.

    Further tensors or arrays are its other operands. Numbers, lists and words fill its attributes in the order of
    their declaration, as in `x.sum(1)` and `x.clamp(0, 6)`. `name=` names the result. Softmax and the norms give
    their first result, or all with `all_results=True`. A Python keyword takes an underscore: `mask.not_()`.
    """

    __array_ufunc__ = None  # So that `array * tensor` comes to us.

    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder, self.value = builder, value
        type = Quantized.of(value.type).real if is_quantized(value.type) else value.type
        if not isinstance(type, TensorType):
            raise ir.UnsupportedError(f"an nn graph computes with tensors, not with {type}.")
        self.type = type
        self.shape = type.static_shape
        """The size of each dimension."""
        self.ndim = type.rank
        """The number of dimensions."""
        self.dtype = type.dtype
        """The NumPy dtype of the elements."""

    def __repr__(self) -> str:
        return f"<Tensor {self.value.type}>"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name, decl in nn.ops.items() if _is_method(decl))]

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        decl = None if name.startswith("_") else nn.ops.get(name.removesuffix("_"))
        if decl is None or not _is_method(decl):
            raise AttributeError(f"there is no op 'nn.{name}'.{suggestion(name, nn.ops)}")

        def method(*args: Any, **options: Any) -> Any:
            return self.apply(name.removesuffix("_"), *args, **options)

        method.__name__, method.__doc__ = name, decl.doc
        return method

    def apply(self, op: str, /, *args: Any, all_results: bool = False, **options: Any) -> Any:
        """Adds the op of this name. One without operands, such as `full`, takes the tensor's shape and dtype."""
        decl = nn.ops[op]
        operands, rest = self._operands(decl, args, options)
        names = [name for name in decl.attrs if name != SEGMENTS]
        if len(rest) > len(names) or not options.keys().isdisjoint(names[: len(rest)]):
            parts = ", ".join([*(slot.name for slot in decl.operands), *names])
            raise Error(f"'{decl.name}' takes {parts}, each once, but was given more.")
        options.update(zip(names, rest, strict=False))
        if not decl.operands and "shape" in names:
            options = {"shape": self.shape, "dtype": self.type.element, **options}
        options.update({key: _element(value) for key, value in options.items() if key.endswith("dtype")})
        self.builder.build(decl, *operands, **options, **({} if decl.results else {"results": ()}))
        made = self.builder.ops[-1] = without_result_attrs(self.builder.ops[-1])
        check_op(made)
        results = tuple(Tensor(self.builder, value) for value in made.results)
        is_single = len(results) == 1 or "extra_results" in decl.traits
        return results[0] if is_single and not all_results else results or None

    def _one(self, op: str, *args: Any) -> Tensor:
        result: Tensor = self.apply(op, *args)
        return result

    def _operands(self, decl: OpDecl, args: tuple[Any, ...], options: dict[str, Any]) -> tuple[list[Any], list[Any]]:
        """A value, `None` or a list for each declared operand, and the arguments that are left."""
        rest, operands = [self, *args] if decl.operands else list(args), list[Any]()
        for slot in decl.operands:
            given = [options.pop(slot.name)] if slot.name in options and not _is_number(options[slot.name]) else []
            while rest and _is_operand(rest[0]) and (not given or slot.arity == "*"):
                given.append(rest.pop(0))
            flat = [each for item in given for each in (item if isinstance(item, list | tuple) else [item])]
            operands.append([self.constant(each).value for each in flat if each is not None])
        return operands, rest

    def constant(self, data: Any) -> Tensor:
        """An array as a tensor of the same graph. NumPy's default, `float64`, gives way to a narrower float."""
        if isinstance(data, Tensor):
            if data.builder is not self.builder:
                raise Error("a tensor of another recording cannot be used in this one. Pass it as an argument.")
            return data
        if not hasattr(data, "__array__"):
            raise Error(f"expected a tensor or an array, not {data!r:.80}.")
        array = np.asarray(data)
        if array.dtype == np.float64 and self.type.element in (ir.f16, ir.bf16, ir.f32):
            array = array.astype(self.dtype)
        attr = ir.DenseAttr(array, TensorType(array.shape, _element(array.dtype)))
        return Tensor(self.builder, self.builder.nn.init(data=attr))

    # Shorthands that add no op where there is nothing to do.

    def reshaped(self, shape: tuple[int, ...]) -> Tensor:
        return self if shape == self.shape else self.reshape(shape)

    def astype(self, dtype: Any) -> Tensor:
        return self if _element(dtype) is self.type.element else self.cast(dtype)

    @property
    def mT(self) -> Tensor:
        """With the last two dimensions swapped."""
        return self.permute((*range(self.ndim - 2), self.ndim - 1, self.ndim - 2))

    # Operators.

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __mod__, __rmod__ = _operator("rem"), _operator("rem", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__, __rand__ = _operator("bit_and"), _operator("bit_and", True)
    __or__, __ror__ = _operator("bit_or"), _operator("bit_or", True)
    __xor__, __rxor__ = _operator("bit_xor"), _operator("bit_xor", True)
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", True)
    __rshift__, __rrshift__ = _operator("shr"), _operator("shr", True)
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __eq__: Operator = _operator("eq")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return ~_operator("eq")(self, other)

    def __neg__(self) -> Tensor:
        return self * -1

    def __abs__(self) -> Tensor:
        return self.abs()

    def __invert__(self) -> Tensor:
        return self.not_() if self.dtype == bool else self.bit_not()

    def __getitem__(self, index: Any) -> Tensor:
        """Integers, slices, `...` and `None`, which mean what they do in NumPy."""
        items = list(index) if isinstance(index, tuple) else [index]
        for item in items:
            if isinstance(item, bool) or not (item is None or item is ... or isinstance(item, Integral | slice)):
                raise Error(f"a tensor is indexed by integers and slices, not by {item!r:.80}. Use select or gather.")
        try:
            shape = np.broadcast_to(0, self.shape)[index].shape
        except (IndexError, TypeError, ValueError) as error:
            raise Error(f"cannot index a tensor of shape {list(self.shape)}: {error}.") from None
        items = [item for item in items if item is not None]
        if ... in items:
            items[items.index(...) : items.index(...) + 1] = [slice(None)] * (self.ndim - len(items) + 1)
        ranges = [_range(item, size) for item, size in zip(items, self.shape, strict=False)]
        picked = self if all(span == slice(None) for span in ranges) else self.slice(ranges)
        return picked.reshaped(shape)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[at] for at in range(len(self)))

    def __len__(self) -> int:
        return len(np.broadcast_to(0, self.shape))

    def __bool__(self) -> bool:
        raise Error("a tensor has no value while it is recorded, so Python cannot branch on it. Use x.where(mask, y).")

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise Error("a tensor has no value while it is recorded, so NumPy and JAX cannot take it. Use its methods.")


class Parts:
    """An op's operands and results as tensors, and its attributes as plain values, by name: `conv.w`, `conv.stride`."""

    x: Tensor
    y: Tensor
    a: Tensor
    w: Tensor
    g: Tensor

    def __init__(self, op: Op, builder: Builder) -> None:
        self.op, self.builder, self.name = op, builder, op.name.removeprefix("nn.")
        names = op.decl.attrs.keys() - {SEGMENTS}
        self.attrs: dict[str, Any] = {name: attr for name, attr in op.attrs.items() if name in names}

    def __getattr__(self, name: str) -> Any:
        part = self.op[name]
        if isinstance(part, tuple) and name not in self.op.decl.attrs:
            return [Tensor(self.builder, value) for value in part]
        return Tensor(self.builder, part) if isinstance(part, Value) else part

    def widened(self, *names: str) -> list[Any]:
        """These operands in the precision that the op computes in."""
        tensors = [getattr(self, name) for name in names]
        element = working(*(each.type for each in tensors if each is not None))
        return [None if each is None else each.astype(element) for each in tensors]


def only_along(axis: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of a vector that broadcasts along all the other axes."""
    return tuple(size if at == axis else 1 for at, size in enumerate(shape))


def without_result_attrs(op: Op) -> Op:
    """`shape` and `dtype` only say what the result's type says, and would pin the op to one size."""
    return op.replace(attrs={"shape": None, "dtype": None}) if "shape" in op.attrs or "dtype" in op.attrs else op


def _is_method(decl: OpDecl) -> bool:
    return not decl.regions and "terminator" not in decl.traits


def _is_operand(item: object) -> bool:
    if isinstance(item, list | tuple):
        return any(isinstance(each, Tensor | np.ndarray) for each in item)
    return item is None or (hasattr(item, "__array__") and not isinstance(item, np.generic | type))


def _element(dtype: Any) -> Type:
    """From `np.float16`, `"float16"` or `"f16"`."""
    is_ours = isinstance(dtype, str) and (dtype not in np.sctypeDict or dtype in ("i1", "i8", "f16"))
    return as_type(dtype) if is_ours or isinstance(dtype, Type) else ir.type_of_dtype(np.dtype(dtype))


def _range(item: int | slice, size: int) -> slice:
    """`nn.slice` picks [start, end) before it walks backwards, so Python's negative steps need other bounds."""
    if not isinstance(item, slice):
        return slice(item % size, item % size + 1)
    if (item.step or 1) > 0:
        return item
    picked = range(size)[item]
    return slice(picked[-1], picked[0] + 1, picked.step) if picked else slice(0, 0)
