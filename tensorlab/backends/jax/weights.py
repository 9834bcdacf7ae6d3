"""Large constants reach XLA as arguments. It would copy a constant several times, and again for each compilation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from weakref import WeakKeyDictionary

import jax
import numpy as np

from tensorlab.dialects._jax_settings import outside_tracing
from tensorlab.dialects.stablehlo.convolution import layout_of
from tensorlab.dialects.stablehlo.jax_rules.derivatives import PREFIX
from tensorlab.ir import DenseAttr, Module, Op, all_ops
from tensorlab.ir.buffers import frozen, identity_of
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import symbols_reached

Axes = tuple[int, ...]
"""The order in which an array's axes lie in memory, or `()` for their own."""

_placed: WeakKeyDictionary[DenseAttr, dict[object, jax.Array]] = WeakKeyDictionary()


def placed(constant: DenseAttr, axes: Axes = ()) -> jax.Array:
    """On the default device, where all modules share it. On a CPU it is the constant's own memory, if in order."""
    copies, key = _placed.setdefault(constant, {}), (jax.default_device.value, axes)
    if key not in copies:
        with outside_tracing(), jax.enable_x64(True):
            copies[key] = jax.device_put(
                frozen(constant.data.transpose(axes), constant.data.dtype) if axes else constant.data
            )
    return copies[key]


def _large_constants(ops: Iterable[Op]) -> dict[DenseAttr, None]:
    attrs = (attr for op in ops for _, attr in op.attrs.items())
    return dict.fromkeys(attr for attr in attrs if isinstance(attr, DenseAttr) and attr.is_large)


def kernel_layouts(module: Module) -> dict[DenseAttr, Axes]:
    """On a CPU, XLA reads a convolution's kernel by position, input and output, and would reorder it in every call."""
    held = {
        op.result: attr
        for op in module.walk()
        if not op.operands and len(op.results) == 1
        for attr in _large_constants([op])
    }
    layouts = {}
    for op in module.walk():
        if op.name in ("nn.conv", "stablehlo.convolution") and (kernel := held.get(op.operands[1])):
            axes = range(kernel.type.rank)
            outputs, inputs, *spatial = axes if op.name == "nn.conv" else layout_of(op["dimension_numbers"], "kernel")
            if (order := (*spatial, inputs, outputs)) != tuple(axes):
                layouts[kernel] = order
    return layouts


class Weights:
    """The large constants of a module, in a fixed order."""

    def __init__(self, module: Module, layouts: Mapping[DenseAttr, Axes] = {}) -> None:
        # JAX comes back to a function with a derivative rule after the trace has ended, and its arguments with it.
        ruled = [op for op in module.walk() if op.name == "stablehlo.composite" and op["name"].startswith(PREFIX)]
        staying = _large_constants(all_ops([*symbols_reached(ruled, module.symbols.get)]))
        self.constants = [each for each in _large_constants(module.walk()) if each not in staying]
        self._axes = [layouts.get(each, ()) for each in self.constants]

    def arguments(self) -> list[jax.Array]:
        return [*map(placed, self.constants, self._axes)]

    def standing_for(self, arguments: Sequence[Array]) -> StandIns:
        """Those that are given no argument stay constants."""
        return StandIns(
            (identity_of(constant.data), argument.transpose(np.argsort(axes)) if axes else argument)
            for constant, axes, argument in zip(self.constants, self._axes, arguments, strict=False)
        )


class StandIns(dict[Hashable, Array]):
    def of(self, value: Array) -> Array:
        """The traced argument that holds this constant, or else the value itself."""
        return self.get(identity_of(value), value) if self and type(value) is np.ndarray else value
