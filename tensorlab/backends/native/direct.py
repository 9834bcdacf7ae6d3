"""Calls a kernel directly, on NumPy's own memory. It is compiled once for each set of shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorlab.backends.arguments import is_tracer
from tensorlab.backends.native.engine import engine
from tensorlab.backends.native.failures import error_of
from tensorlab.backends.native.kernels import Kernel, generate
from tensorlab.backends.native.preparation import refuse_tiles, sizing_arguments, specialised, without_tensors
from tensorlab.backends.program import holds_numbers
from tensorlab.backends.signature import Signature
from tensorlab.ir import Module, RunError, UnsupportedError
from tensorlab.ir.machine import Array
from tensorlab.passes.flattening import flattened
from tensorlab.passes.loop.drop_custom_gradients import has_custom_gradients
from tensorlab.rewrite import apply

Fixed = tuple[tuple[int, int], ...]
"""The position and the value of each argument that the shape of a result depends on."""

_POOLED_BYTES = 64 << 10
"""A smaller array is quicker to get from NumPy."""


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Like `np.empty`, but a large array has its memory from the runtime's pool, and gives it back when it goes."""
    size = math.prod(shape) * dtype.itemsize
    return np.empty(shape, dtype) if size < _POOLED_BYTES else _adopted(engine().take(size), shape, dtype)


def _adopted(address: int, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array that owns a block of the runtime's, if there is one."""
    if not address:
        return np.empty(shape, dtype)
    layout = {"version": 3, "shape": (math.prod(shape) * dtype.itemsize,), "typestr": "|u1", "data": (address, False)}
    block = SimpleNamespace(__array_interface__=layout, owner=engine().owner(address))
    return np.ndarray(shape, dtype, np.asarray(block))


def copy_of(array: Array) -> NDArray[Any]:
    """In rows, aligned, and in this machine's order of bytes."""
    copy = empty(array.shape, array.dtype if array.dtype.isnative else array.dtype.newbyteorder())
    copy[...] = array
    return copy


class Executable:
    """A kernel as machine code."""

    def __init__(self, kernel: Kernel, module: Module) -> None:
        self.module, self.written, self.at_risk = module, kernel.written, kernel.at_risk
        self.results = kernel.outputs[: len(kernel.outputs) - len(kernel.written)]
        self.address, self.is_long = engine().load(kernel.source)["kernel"], kernel.is_long
        self.sizes, self.unsized = kernel.sizes, kernel.unsized
        self.weights = [each.data for each in kernel.weights]

    def __call__(self, args: Sequence[NDArray[Any]]) -> list[Array]:
        """Updates the written arguments, which must overlap no others. A failure may leave them half updated."""
        buffers = [
            x if (flags := x.flags).c_contiguous and flags.aligned and x.dtype.isnative else copy_of(x) for x in args
        ]
        if self.sizes:
            buffers.append(np.array([args[at].shape[axis] for at, axis in self.sizes], np.int64))
        buffers += self.weights
        results = [empty(shape, dtype) for shape, dtype in self.results]
        arrays = (*buffers, *results, *[buffers[at] for at in self.written])
        failure = engine().call(self.address, arrays, len(buffers), self.is_long)
        for at in self.written:
            if buffers[at] is not args[at]:
                args[at][...] = buffers[at]
        if failure:
            raise error_of(failure.decode(errors="replace"), self.module)
        for at, (dtype, _) in self.unsized.items():
            address, *shape = results[at].tolist()
            results[at] = _adopted(address, shape, dtype)
        return [result if result.ndim else result[()] for result in results]

    def or_nothing(self, args: Sequence[NDArray[Any]], undoes_interrupts: bool) -> list[Array]:
        """The call, except that a failure leaves the arguments as they were."""
        at_risk = self.written if undoes_interrupts and self.is_long else self.at_risk
        saved = [(args[at], copy_of(args[at])) for at in at_risk]
        try:
            return self(args)
        except (RunError, KeyboardInterrupt):
            for array, contents in saved:
                array[...] = contents
            raise


class Kernels:
    """Those of one entry of a program."""

    def __init__(self, signature: Signature) -> None:
        self.name, self.location = signature.name, signature.function.location
        self.read_only = [at for at in signature.memrefs if at not in signature.writable]
        for type in signature.inputs:
            if not holds_numbers(type):
                raise UnsupportedError(f"the native backend cannot take an argument of type {type}.", self.location)
        if has_custom_gradients(module := signature.program.module):
            module = apply(module, "drop-custom-gradients")
        self.module = flattened(module, self.name)
        refuse_tiles(self.module)
        self.sizing = sizing_arguments(self.module, self.name)
        self._executables: dict[object, Executable] = {}

    def fixed(self, args: Sequence[Array]) -> Fixed:
        """Under `jit` their values are not known, and the kernel refuses."""
        return tuple([(at, args[at].item()) for at in self.sizing if not is_tracer(args[at])])

    def kernel(self, shapes: Sequence[tuple[int, ...]] | None, fixed: Fixed = ()) -> Kernel:
        """Without shapes, it takes arguments of any that fit their types."""
        try:
            module = without_tensors(self.module, self.name, shapes)
            kernel = generate(module, specialised(module, self.name, shapes, dict(fixed)))
        except UnsupportedError as error:
            raise error.at(self.location) from None
        if marked := set(kernel.written).intersection(self.read_only):
            raise RunError(f"@{self.name} writes to argument {min(marked)}, which is marked read-only.", self.location)
        return kernel

    def key(self, args: Sequence[Array]) -> tuple[Sequence[tuple[int, ...]], Fixed]:
        """All that a kernel for these arguments depends on."""
        return tuple([x.shape for x in args]), self.fixed(args)

    def executable(self, args: Sequence[Array]) -> Executable:
        if (found := self._executables.get(key := self.key(args))) is None:
            found = self._executables[key] = Executable(self.kernel(*key), self.module)
        return found
