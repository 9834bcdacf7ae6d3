"""Large constants reach XLA as arguments. It would copy a constant several times, and again for each compilation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from weakref import WeakKeyDictionary

import jax
import numpy as np

from tensorlab.dialects._jax_settings import outside_tracing
from tensorlab.dialects.stablehlo.jax_rules.derivatives import PREFIX
from tensorlab.ir import DenseAttr, Module, Op, all_ops
from tensorlab.ir.buffers import identity_of
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import symbols_reached

_placed: WeakKeyDictionary[DenseAttr, dict[object, jax.Array]] = WeakKeyDictionary()


def placed(constant: DenseAttr) -> jax.Array:
    """On the default device, where all modules share it. On a CPU it is the constant's own memory."""
    copies, device = _placed.setdefault(constant, {}), jax.default_device.value
    if device not in copies:
        with outside_tracing(), jax.enable_x64(True):
            copies[device] = jax.device_put(constant.data)
    return copies[device]


def _large_constants(ops: Iterable[Op]) -> dict[DenseAttr, None]:
    attrs = (attr for op in ops for _, attr in op.attrs.items())
    return dict.fromkeys(attr for attr in attrs if isinstance(attr, DenseAttr) and attr.is_large)


class Weights:
    """The large constants of a module, in a fixed order."""

    def __init__(self, module: Module) -> None:
        # JAX comes back to a function with a derivative rule after the trace has ended, and its arguments with it.
        ruled = [op for op in module.walk() if op.name == "stablehlo.composite" and op["name"].startswith(PREFIX)]
        staying = _large_constants(all_ops([*symbols_reached(ruled, module.symbols.get)]))
        self.constants = [each for each in _large_constants(module.walk()) if each not in staying]

    def arguments(self) -> list[jax.Array]:
        return [*map(placed, self.constants)]

    def standing_for(self, arguments: Sequence[Array]) -> StandIns:
        """Those that are given no argument stay constants."""
        return StandIns(zip((identity_of(each.data) for each in self.constants), arguments, strict=False))


class StandIns(dict[Hashable, Array]):
    def of(self, value: Array) -> Array:
        """The traced argument that holds this constant, or else the value itself."""
        return self.get(identity_of(value), value) if self and type(value) is np.ndarray else value
