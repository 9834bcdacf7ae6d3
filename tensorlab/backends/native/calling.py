"""Calls a kernel from JAX. It is compiled once for each set of shapes, when `jax.jit` traces it."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from tensorlab.backends.arguments import is_tracer
from tensorlab.backends.jax.jitted import Jitted
from tensorlab.backends.jax.staging import Tree, is_traced
from tensorlab.backends.jax.stopping import interruptibly
from tensorlab.backends.jax.x64 import has_x64_types, stage, x64_if
from tensorlab.backends.native.engine import engine
from tensorlab.backends.native.failures import error_of
from tensorlab.backends.native.kernels import Kernel, generate
from tensorlab.backends.native.preparation import refuse_tiles, sizing_arguments, specialised, without_tensors
from tensorlab.backends.program import holds_numbers
from tensorlab.backends.protocol import Device
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.ir import RunError, UnsupportedError
from tensorlab.ir.machine import Array
from tensorlab.passes.flattening import flattened

Fixed = tuple[tuple[int, int], ...]
"""The position and the value of each argument that the shape of a result depends on."""

_STOP_SECONDS = 2.0
"""How long an interrupted kernel is given to notice. After that it is left to finish on its own."""


def _lower_for_cpu(context: mlir.LoweringRuleContext, output: Array) -> list[Array]:
    if others := [name for name in context.platforms or context.module_context.platforms if name != "cpu"]:
        raise UnsupportedError(
            f"native code runs only on a CPU, but JAX is compiling for {others[0]}. "
            'Use backend="jax", or put the arguments on the CPU.'
        )
    return [output]


# The identity on a kernel's output. Under the caller's `jit`, the platform is not known until JAX lowers it.
_on_cpu = Primitive("tensorlab_on_cpu")
_on_cpu.def_impl(lambda output: output)
_on_cpu.def_abstract_eval(lambda output: output)
mlir.register_lowering(_on_cpu, _lower_for_cpu)
batching.defvectorized(_on_cpu)


class Native(Jitted):
    """One entry of a program, as a JAX function."""

    def __init__(self, signature: Signature) -> None:
        super().__init__(signature)
        self.is_opaque, signature = True, self.signature
        self.name, self.location = signature.name, signature.function.location
        self.read_only = [at for at in signature.memrefs if at not in signature.writable]
        for type in signature.inputs:
            if not holds_numbers(type):
                raise UnsupportedError(f"the native backend cannot take an argument of type {type}.", self.location)
        self.module = flattened(signature.program.module, signature.name)
        refuse_tiles(self.module)
        self.sizing = sizing_arguments(self.module[self.name])
        self.x64 = has_x64_types(signature)
        self.jitted = jax.jit(partial(Native._trace, self), static_argnames="fixed")

    def fixed(self, args: Sequence[Array]) -> Fixed:
        """Under `jit` their values are not known, and the kernel refuses."""
        return tuple((at, args[at].item()) for at in self.sizing if not is_tracer(args[at]))

    def kernel(self, args: Sequence[Array], fixed: Fixed) -> Kernel:
        shapes = [np.shape(x) for x in args]
        try:
            module = without_tensors(self.module, self.name, shapes)
            kernel = generate(module, specialised(module, self.name, shapes, dict(fixed)))
        except UnsupportedError as error:
            raise error.at(self.location) from None
        if marked := set(kernel.written).intersection(self.read_only):
            raise RunError(f"@{self.name} writes to argument {min(marked)}, which is marked read-only.", self.location)
        return kernel

    def _trace(self, args: Sequence[Array], fixed: Fixed) -> tuple[list[Array], dict[int, Array], list[Array]]:
        """The results, the written arguments, and an output to wait for even if there are none of those."""
        kernel = self.kernel(args, fixed)
        count = len(kernel.outputs) - len(kernel.written)
        # XLA drops a call whose outputs are all empty, and its failure with it.
        is_empty = all(0 in shape for shape, _ in kernel.outputs)
        call = jax.ffi.ffi_call(
            engine().register(kernel.source),
            [jax.ShapeDtypeStruct(*output) for output in kernel.outputs + [((), np.dtype(np.bool_))] * is_empty],
            input_output_aliases={at: count + number for number, at in enumerate(kernel.written)},
            vmap_method="sequential",
        )
        outputs = stage(lambda *args: [*map(_on_cpu.bind, call(*args))], *args, x64=self.x64)(*args)
        return outputs[:count], dict(zip(kernel.written, outputs[count:], strict=False)), outputs[count:][-1:]

    def place(self, device: Device) -> jax.Device:
        found = super().place(device)
        if found is not None and found.platform != "cpu":
            raise UnsupportedError(f"the native backend runs on one CPU device, not on {found}.")
        return found or jax.local_devices(backend="cpu")[0]

    def forward(self, args: Sequence[Array]) -> Outcome:
        return self.finish(args, self.place(None))

    def finish(self, args: Sequence[Array], device: jax.Device | None) -> Outcome:
        """If the caller is tracing, a failure will be JAX's runtime error."""
        fixed = self.fixed(args)
        with x64_if(self.x64), jax.default_device(device):
            if is_traced(args) or is_traced(placed := jax.device_put(list(args), device)):
                outputs = self.jitted(list(args), fixed)
            else:
                outputs = interruptibly(partial(self._wait, self.jitted.lower(placed, fixed).compile(), placed), _stop)
        return Outcome(*outputs[:2])

    def _wait(self, executable: jax.stages.Compiled, args: Sequence[Array]) -> Tree:
        try:
            with x64_if(self.x64), jax.disable_jit(False):
                return jax.block_until_ready(executable(args))
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            raise error_of(error, self.module) from None

    def staged(self, args: Sequence[Array], device: jax.Device | None) -> tuple[jax.stages.Wrapped, object]:
        return jax.jit(partial(self.jitted, fixed=self.fixed(args))), jax.device_put(list(args), device)


def _stop(running: Future[Tree]) -> None:
    engine().stop.value = 1
    try:
        wait([running], _STOP_SECONDS)
    finally:
        engine().stop.value = 0
