"""Which calls of `run` the `jax` backend hands to native code: those of a kernel that is not small, on a CPU.

There XLA copies each NumPy argument, often copies an array for each iteration of a loop, and has only scalar code for
what its vectoriser leaves. Nothing traced is handed over, so a program that JAX transforms or exports is all XLA's.

The whole function is handed over, since handing over single loops would leave XLA's copies in place.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from tensorlab.backends.arguments import is_of_jax, is_tracer
from tensorlab.backends.devices import find_device, is_cpu
from tensorlab.backends.jax.x64 import needs_x64
from tensorlab.backends.protocol import Device
from tensorlab.backends.signature import Signature
from tensorlab.dialects.sdy.annotations import meshes_in
from tensorlab.ir import MemRefType, Module, Op, ScheduleError, TensorType, UnsupportedError, types_of
from tensorlab.ir.loading import require_jax, uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.loops import Buffer, While, declared_in, walk
from tensorlab.loops.costs import element_count
from tensorlab.loops.reading.reader import STATEMENTS
from tensorlab.loops.specialising import read_for
from tensorlab.loops.work import most_statements
from tensorlab.passes.flattening import flattened
from tensorlab.scheduling import Schedule

if TYPE_CHECKING:
    from tensorlab.backends.native.direct import Executable, Kernels

SMALL_ARRAY, SMALL_RUN = 1_000, 10_000
"""The most elements in an array of a small kernel, and the most statements that it may run."""

Shapes = tuple[tuple[int, ...], ...]
"""That of each argument that is a memref, and `()` for any other."""

_REFUSALS = (UnsupportedError, ScheduleError)


def shapes_of(signature: Signature, args: Sequence[Array]) -> Shapes:
    return tuple([arg.shape if at in signature.memrefs else () for at, arg in enumerate(args)])


def _makes_a_kernel(op: Op) -> bool:
    values = [*op.results, *(arg for block in op.blocks for arg in block.args)]
    is_loop = "loop" in op.decl.traits and op.decl in STATEMENTS
    return is_loop or any(isinstance(type, MemRefType) for type in types_of(values))


def _excess(module: Module, name: str, shapes: Shapes | None) -> str | None:
    """What keeps a kernel from being small."""
    nest = read_for(module := flattened(module, name), name, shapes)
    tensors = {type for op in module[name].walk() for type in types_of(op.operands) if isinstance(type, TensorType)}
    buffers = [each for each in (*nest.arguments, *declared_in(nest.body)) if isinstance(each, Buffer)]
    sizes = [*map(element_count, buffers), *(type.size if type.is_static else np.inf for type in tensors)]
    if (largest := max(sizes, default=0)) > SMALL_ARRAY:
        return "an array has no fixed size" if largest == np.inf else f"an array has {largest:,} elements"
    if any(isinstance(each, While) for each in walk(nest.body)) or sum(map(most_statements, nest.body)) > SMALL_RUN:
        return f"it may run over {SMALL_RUN:,} statements"
    return None


def _places(args: Sequence[Array], device: Device) -> list[jax.Device | None]:
    """The devices on which JAX would run a call, with `None` for its default. A traced call has none yet."""
    if any(map(is_tracer, args)):
        return []
    committed = {each for arg in args if is_of_jax(arg) and arg.committed for each in arg.sharding.device_set}
    return [*committed] if committed and device is None else [find_device(device)]


def _is_one_cpu(places: Sequence[jax.Device | None]) -> bool:
    return len(places) == 1 and is_cpu(places[0])


class Taken(NamedTuple):
    """A call that native code runs."""

    executable: Executable
    device: jax.Device | None
    """The one that the results are committed to."""

    def as_results(self, results: Sequence[Array]) -> list[Array]:
        """JAX's arrays, on the same memory. One that JAX would narrow stays NumPy's."""
        return [
            x if needs_x64(x.dtype) and not jax.enable_x64.value else jax.device_put(x, self.device) for x in results
        ]


class Handover:
    """For one entry of a program."""

    def __init__(self, signature: Signature) -> None:
        self.signature, self.module = signature, signature.program.module
        self.is_kernel = not meshes_in(self.module) and any(map(_makes_a_kernel, self.module.walk()))
        self._stays: dict[Shapes, bool] = {}

    @cached_property
    def _kernels(self) -> Kernels:
        with uninterrupted():
            from tensorlab.backends.native.direct import Kernels

        name = self.signature.name
        return Kernels(Signature(Schedule(Kernels(self.signature).module, entry=name).auto().module, name))

    def take(self, args: Sequence[Array], device: Device) -> Taken | None:
        """Unless XLA is to run the call."""
        if not self.is_kernel or self._stays.get(shapes := shapes_of(self.signature, args)):
            return None
        require_jax()
        if not _is_one_cpu(places := _places(args, device)):
            return None
        try:
            if shapes not in self._stays:
                self._stays[shapes] = not _excess(self.module, self.signature.name, shapes)
            return None if self._stays[shapes] else Taken(self._kernels.executable(args), places[0])
        except _REFUSALS:  # `explain` gives the reason.
            self._stays[shapes] = True
            return None

    def explain(self, args: Sequence[Array] | None) -> tuple[bool, str]:
        """Whether native code takes a call with such arguments, and why. No reason is given for XLA's own work."""
        if not self.is_kernel or not _is_one_cpu(_places(args or (), None)):
            return False, ""
        try:
            excess = _excess(self.module, self.signature.name, shapes_of(self.signature, args) if args else None)
            if excess:
                self._kernels.kernel(*self._kernels.key(args) if args else [None])
        except _REFUSALS as error:
            return False, error.message.rstrip(".")
        return bool(excess), excess or ""
