"""Constant tensors: one number becomes a scalar, and any others a global."""

from __future__ import annotations

from collections.abc import Container

from tensorlab.conversions.linalg_to_loops.views import Tensor, everywhere, tensor_in
from tensorlab.dialects._scalars.primitives import signless
from tensorlab.ir import Attribute, Builder, ComplexType, DenseAttr, Location, MemRefType, UnsupportedError
from tensorlab.ir.names import unused_names
from tensorlab.loops import Buffer, as_expr
from tensorlab.loops.arithmetic import apply, constant
from tensorlab.loops.primitives import OnExpressions


class Constants:
    """Those of one module."""

    def __init__(self, symbols: Container[str]) -> None:
        self._names = unused_names("constant_", symbols)
        self._known: dict[Attribute, Tensor] = {}
        self.globals = Builder()

    def tensor(self, attribute: Attribute, location: Location) -> Tensor:
        if not isinstance(attribute, DenseAttr):
            raise UnsupportedError("is a constant whose elements are not in this module.")
        element, dims = attribute.type.scalar, attribute.type.static_shape
        shape = tuple(map(as_expr, dims))
        if attribute.is_splat or not dims:
            value = attribute.data.reshape(())[()]
            if isinstance(element, ComplexType):
                return everywhere(shape, constant(value, element))
            number = OnExpressions(element).constant(value)
            is_signless = signless(element) is element
            return everywhere(
                shape, number if is_signless else apply("builtin.unrealized_conversion_cast", number, type=element)
            )
        if attribute not in self._known:
            name, type, self.globals.location = next(self._names), MemRefType(dims, element), location
            attrs = {"sym_name": name, "sym_visibility": "private", "type": type, "initial_value": attribute}
            self.globals.create("memref.global", attrs={**attrs, "constant": True})
            self._known[attribute] = tensor_in(Buffer(name, element, shape, "global", declared=type))
        return self._known[attribute]
