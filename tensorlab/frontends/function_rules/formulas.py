"""The normal form of a node, as a function of the indices of one element.

Broadcasts and transposes only move indices, so they leave no trace, and a matrix product is a sum like any other.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.dialects.stablehlo.reductions import reduction_of
from tensorlab.frontends.function_rules.algebra import (
    Algebra,
    Atom,
    Form,
    Index,
    Product,
    add,
    atom_of,
    multiply,
    number,
    scaled,
    subtract,
    value_of,
)
from tensorlab.frontends.function_rules.graph import Node
from tensorlab.frontends.networks.folding import compact
from tensorlab.ir import FloatType, Op, Type
from tensorlab.ir.equality import structural_key
from tensorlab.ir.machine import Array
from tensorlab.ir.types import finfo
from tensorlab.passes.stablehlo.products import factors_of
from tensorlab.rewrite.folding import folded

Indices = tuple[Index, ...]

_HIDDEN = -1e8
"""A score below this is a mask's way to say minus infinity."""

_ONE = number(1)
_ON_FLOATS: dict[str, Callable[..., Form]] = {
    "add": lambda _, a, b: add(a, b),
    "subtract": lambda _, a, b: subtract(a, b),
    "negate": lambda _, a: scaled(a, -1),
    "multiply": lambda _, a, b: multiply(a, b),
    "square": lambda _, a: multiply(a, a),
    "fma": lambda _, a, b, c: add(multiply(a, b), c),
    "divide": lambda s, a, b: multiply(a, s.algebra.power(b, -1)),
    "sqrt": lambda s, a: s.algebra.power(a, 0.5),
    "rsqrt": lambda s, a: s.algebra.power(a, -0.5),
    "power": lambda s, a, b: s.algebra.atom("pow", a, b) if value_of(b) is None else s.algebra.power(a, value_of(b)),
    "exponential": lambda s, a: s.exp(a),
    "exponential_minus_one": lambda s, a: subtract(s.exp(a), _ONE),
    "logistic": lambda s, a: s.algebra.power(add(_ONE, s.exp(scaled(a, -1))), -1),
    "log": lambda s, a: s.algebra.atom("log", a),
    "log_plus_one": lambda s, a: s.algebra.atom("log", add(_ONE, a)),
    "tanh": lambda s, a: s.algebra.atom("tanh", a),
    "erf": lambda s, a: s.algebra.atom("erf", a),
    "erfc": lambda s, a: subtract(_ONE, s.algebra.atom("erf", a)),
    "maximum": lambda s, a, b: s.algebra.maximum(a, b),
    "minimum": lambda s, a, b: s.algebra.symmetric("min", a, b),
    "clamp": lambda s, low, a, high: s.algebra.symmetric("min", s.algebra.maximum(a, low), high),
}
_ON_BOOLEANS: dict[str, Callable[..., Form]] = {
    "not": lambda a: subtract(_ONE, a),
    "and": multiply,
    "or": lambda a, b: subtract(add(a, b), multiply(a, b)),
}
_COMPARISONS = {"GT": ("positive", 1), "LT": ("positive", -1), "GE": ("nonnegative", 1), "LE": ("nonnegative", -1)}


def precision_of(types: Sequence[Type]) -> Any:
    """NumPy's description of the coarsest of their floats."""
    floats = [finfo(type.scalar.dtype) for type in types if isinstance(type.scalar, FloatType)]
    return max(floats, key=lambda each: float(each.eps), default=np.finfo(np.float64))


class Formulas:
    """The forms of the nodes above some arguments, which are numbered, and are not looked into."""

    def __init__(self, algebra: Algebra, arguments: dict[Node, int], precision: Any, is_lenient: bool = False) -> None:
        self.algebra, self.arguments, self.precision = algebra, arguments, precision
        self.is_lenient = is_lenient
        """Whether a very negative score always counts as minus infinity. They differ where a mask hides a whole row."""
        self._forms: dict[tuple[Node, Indices], Form] = {}
        self._arrays: dict[Node, Array | None] = {}
        self._constants: dict[Atom, Array] = {}

    def whole(self, node: Node) -> Form:
        """With each index named after its axis."""
        return self.algebra.rounded(self.at(node, tuple(range(len(node.shape)))))

    def at(self, node: Node, indices: Sequence[Index]) -> Form:
        indices = tuple(None if size == 1 else index for index, size in zip(indices, node.shape, strict=True))
        if (node, indices) not in self._forms:
            self._forms[node, indices] = self._form(node, indices)
        return self._forms[node, indices]

    def _form(self, node: Node, indices: Indices) -> Form:
        if node in self.arguments:
            return self.algebra.atom("argument", indices=indices, detail=self.arguments[node])
        if (array := self._array(node)) is not None:
            return self._constant(array, indices)
        op, inputs = node.op, node.inputs
        assert op
        match node.name:
            case "copy":
                return self.at(inputs[0], indices)
            case "broadcast_in_dim":
                return self.at(inputs[0], [indices[axis] for axis in op["broadcast_dimensions"]])
            case "transpose":
                return self.at(inputs[0], [indices[op["permutation"].index(axis)] for axis in range(len(indices))])
            case "reshape" if _squeezed(node.shape) == _squeezed(inputs[0].shape):
                kept = (index for index in indices if index is not None)
                return self.at(inputs[0], [None if size == 1 else next(kept) for size in inputs[0].shape])
            case "dot_general" if _is_float(node, *inputs) and self._is_precise(op["algorithm"]):
                return self._dot(op, inputs, indices)
            case "reduce" if _is_float(node) and len(inputs) == 2 and (kind := reduction_of(op)):
                if kind.ufunc == "add":
                    return self._sum(op, inputs, indices)
        if "elementwise" in op.decl.traits:
            return self._elementwise(node, op, [self.at(each, indices if each.shape else ()) for each in inputs])
        regions = tuple(map(structural_key, op.regions))
        detail = op.signature, regions, node.result, tuple(map(self.whole, inputs))
        return self.algebra.atom(node.name, indices=indices, detail=detail)

    def _elementwise(self, node: Node, op: Op, args: list[Form]) -> Form:
        name, algebra, inputs = node.name, self.algebra, node.inputs
        if name in _ON_FLOATS and _is_float(node, *inputs):
            return _ON_FLOATS[name](self, *args)
        if name == "select":
            return algebra.select(*args)
        if name in _ON_BOOLEANS and node.type.scalar is ir.i1:
            return _ON_BOOLEANS[name](*args)
        if name == "convert" and self._keeps_value(inputs[0], node):
            return args[0]
        is_of_reals = name == "compare" and _is_float(*inputs) and op["compare_type"] != "TOTALORDER"
        if is_of_reals and op["comparison_direction"] in _COMPARISONS:
            test, sign = _COMPARISONS[op["comparison_direction"]]
            return algebra.atom(test, scaled(subtract(*args), sign))
        elements = [each.type.scalar for each in (node, *inputs)]
        detail = op.attrs, *("float" if isinstance(each, FloatType) else each for each in elements)
        if name in ("convert", "bitcast_convert"):
            detail = tuple(elements)
        if "commutative" in op.decl.traits:
            return algebra.symmetric(name, args[0], args[1], detail=detail)
        return algebra.atom(name, *args, detail=detail)

    def _keeps_value(self, source: Node, converted: Node) -> bool:
        return source.type is converted.type or (_is_float(source, converted) and self._is_fine(converted.type))

    def _is_precise(self, algorithm: Any) -> bool:
        return not algorithm or all(self._is_fine(algorithm[f"{side}_precision_type"]) for side in ("lhs", "rhs"))

    def _is_fine(self, type: Type) -> bool:
        """Rounding to a float that is no coarser than the arguments and the result is only rounding."""
        if type.scalar.storage is None:
            return False
        new, old = precision_of([type]), self.precision
        return bool(float(new.eps) <= float(old.eps) and float(new.max) >= float(old.max))

    # Sums.

    def _dot(self, op: Op, inputs: list[Node], indices: Indices) -> Form:
        sizes = list(shape_of(op.result))
        factors = factors_of(op, sizes=sizes)
        summed = _fresh(indices, sizes[len(indices) :])
        names = [*indices, *summed]
        a, b = (self.at(x, [names[at] for at in each.labels]) for x, each in zip(inputs, factors, strict=True))
        return self._summed(multiply(a, b), summed)

    def _sum(self, op: Op, inputs: list[Node], indices: Indices) -> Form:
        (x, start), axes = inputs, sorted(op["dimensions"])
        summed = _fresh(indices, [x.shape[axis] for axis in axes])
        inner, outer = iter(summed), iter(indices)
        element = self.at(x, [next(inner if axis in axes else outer) for axis in range(len(x.shape))])
        return add(self.at(start, ()), self._summed(element, summed))

    def _summed(self, form: Form, lengths: dict[int, int]) -> Form:
        for index, length in reversed(lengths.items()):
            form = self.algebra.sum(form, index, length)
        return form

    # Masks.

    def exp(self, form: Form) -> Form:
        """A mask, whether it is added or selects, becomes a factor of 0 or 1."""
        factors: dict[Product, Form] = {}
        for product, coefficient in form:
            alone = ((product, 1.0),)
            if choice := atom_of(alone, "where"):
                condition, a, b = choice.args
                for shown, score, fill in (condition, a, b), (subtract(_ONE, condition), b, a):
                    value = -np.inf if atom_of(fill, "-inf") else value_of(fill)
                    if value is not None and self._hides(value * coefficient, self._values(shown)):
                        factors[product] = multiply(shown, self.exp(scaled(score, coefficient)))
            elif (added := atom_of(alone, "constant")) and added in self._constants:
                scores = self._constants[added] * coefficient
                if (scores == 0).any() and self._hides(scores[scores != 0].max(), scores == 0):
                    factors[product] = self._constant(scores == 0, added.indices)
        return self.algebra.exp(form, factors)

    def _hides(self, fill: float, shown: Array | None) -> bool:
        if fill == -np.inf or not fill <= _HIDDEN:
            return bool(fill == -np.inf)
        return self.is_lenient or (shown is not None and all(shown.any(axis).all() for axis in range(shown.ndim)))

    def _values(self, condition: Form) -> Array | None:
        """Those of a constant condition."""
        for form, is_plain in (condition, True), (subtract(_ONE, condition), False):
            if (atom := atom_of(form, "constant")) and atom in self._constants:
                return (self._constants[atom] != 0) == is_plain
        return None

    # Constants.

    def _array(self, node: Node) -> Array | None:
        """Its elements, if they depend on no argument and NumPy can compute them."""
        if node not in self._arrays:
            self._arrays[node] = self._computed(node) if node.is_constant and node not in self.arguments else None
        return self._arrays[node]

    def _computed(self, node: Node) -> Array | None:
        op, arrays = node.op, [*map(self._array, node.inputs)]
        assert op
        if any(array is None for array in arrays):
            return None
        if node.name == "copy":
            return arrays[0]
        if node.name == "iota":
            counted = np.indices(node.shape, sparse=True)[op["iota_dimension"]]
            return np.broadcast_to(counted.astype(node.type.scalar.dtype), node.shape)
        results = folded(op, arrays)
        return None if results is None else np.broadcast_to(results[node.result], node.shape)

    def _constant(self, array: Array, indices: Indices) -> Form:
        """An array is known by its elements, along the axes on which they vary, in the order of their indices."""
        is_boolean, array = array.dtype == bool, compact(array)
        axes = sorted((axis for axis in range(array.ndim) if array.shape[axis] != 1), key=lambda at: indices[at] or 0)
        array = np.moveaxis(array, axes, range(len(axes))).reshape([array.shape[axis] for axis in axes])
        is_exact = array.dtype.kind != "c" and (array.dtype.kind not in "iu" or array.itemsize < 8 or _is_small(array))
        array = array.astype(np.float64) if is_exact else array
        if is_exact and not axes:
            return self.algebra.constant(float(array))
        if is_boolean and array.size and not array.flat[0]:
            return subtract(_ONE, self._constant(array == 0, tuple(indices[axis] for axis in axes)))
        detail: Hashable = array.shape, hashlib.sha256(array.tobytes()).digest()
        form = self.algebra.atom("constant", indices=tuple(indices[axis] for axis in axes), detail=detail)
        if is_exact:
            self._constants[form[0][0][0][0]] = array
        return form


def _is_small(integers: Array) -> bool:
    return bool((np.abs(integers.astype(np.float64)) < 2**53).all())


def _is_float(*nodes: Node) -> bool:
    return all(isinstance(node.type.scalar, FloatType) for node in nodes)


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


def _fresh(indices: Indices, lengths: Sequence[int]) -> dict[int, int]:
    """The first names that are not in use, so that two spellings of one sum choose alike."""
    return dict(zip((name for name in count() if name not in indices), lengths, strict=False))
