"""A kernel as a custom call of XLA's, which JAX's transformations can trace."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from threading import Lock

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from tensorlab.backends.jax.jitted import Jitted
from tensorlab.backends.jax.staging import is_tracing
from tensorlab.backends.jax.weights import Weights
from tensorlab.backends.jax.x64 import has_x64_types, needs_x64, stage, x64_if
from tensorlab.backends.native.direct import Fixed, Kernels, copy_of
from tensorlab.backends.native.engine import engine
from tensorlab.backends.protocol import Device
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array

_SELF_TEST = """
declare ptr @tensorlab_buffer(ptr, i64, i64)
define void @kernel(ptr %run) {
  %argument = call ptr @tensorlab_buffer(ptr %run, i64 0, i64 1)
  %result = call ptr @tensorlab_buffer(ptr %run, i64 1, i64 0)
  %number = load i32, ptr %argument
  store i32 %number, ptr %result
  ret void
}
"""

_targets: set[str] = set()
_registering = Lock()


def _register(source: str) -> str:
    """XLA refuses a name that it already has."""
    library = engine().load(source)
    with _registering:
        if library.name not in _targets:
            jax.ffi.register_ffi_target(library.name, jax.ffi.pycapsule(library["handler"]), platform="cpu")
            _targets.add(library.name)
    return str(library.name)


@cache
def _try_convention() -> None:
    """XLA promises its calling convention for only a year, so a trivial kernel tries it before any other does."""
    try:
        with jax.core.eval_context(), jax.default_device(jax.local_devices(backend="cpu")[0]):
            call = jax.ffi.ffi_call(_register(_SELF_TEST), jax.ShapeDtypeStruct((), np.int32))
            problem = "" if int(call(np.int32(0), np.int32(42))) == 42 else "a test kernel gave a wrong answer."
    except RuntimeError as error:
        problem = str(error).partition("\n")[0]
    if problem:
        raise UnsupportedError(f"the native backend does not work with JAX {jax.__version__}: {problem}")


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
        self.is_opaque, self.kernels = True, Kernels(self.signature)
        self.weights = Weights(self.kernels.module)
        self.x64 = has_x64_types(signature) or any(needs_x64(each.data.dtype) for each in self.weights.constants)
        self.jitted = jax.jit(partial(Native._trace, self), static_argnames="fixed")

    def _trace(
        self, args: Sequence[Array], held: Sequence[Array], fixed: Fixed
    ) -> tuple[list[Array], dict[int, Array], list[Array]]:
        """The results, the written arguments, and an output to wait for even if there are none of those."""
        _try_convention()
        kernel = self.kernels.kernel([np.shape(x) for x in args], fixed)
        for _, location in kernel.unsized.values():
            message = "the shape of this result depends on data, and JAX must know it in advance. Use tl.run."
            raise UnsupportedError(message, location)
        count = len(kernel.outputs) - len(kernel.written)
        # XLA drops a call whose outputs are all empty, and its failure with it.
        is_empty = all(0 in shape for shape, _ in kernel.outputs)
        call = jax.ffi.ffi_call(
            _register(kernel.source),
            [jax.ShapeDtypeStruct(*output) for output in kernel.outputs + [((), np.dtype(np.bool_))] * is_empty],
            input_output_aliases={at: count + number for number, at in enumerate(kernel.written)},
            vmap_method="sequential",
        )
        weights = [*map(self.weights.standing_for(held).of, (each.data for each in kernel.weights))]
        x64 = self.x64 or any(needs_x64(each.dtype) for each in weights)
        outputs = stage(lambda *args: [*map(_on_cpu.bind, call(*args))], *args, *weights, x64=x64)(*args, *weights)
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
        with x64_if(self.x64), jax.default_device(device):
            if is_tracing(args):
                return Outcome(*self.jitted(list(args), self.weights.arguments(), self.kernels.fixed(args))[:2])
            executable = self.kernels.executable(arrays := [np.asarray(x) for x in args])
            written = {at: copy_of(arrays[at]) for at in executable.written}
            results = executable([written.get(at, array) for at, array in enumerate(arrays)])
            return Outcome(*jax.device_put((results, written), device))

    def staged(self, args: Sequence[Array], device: jax.Device | None) -> tuple[jax.stages.Wrapped, Sequence[object]]:
        function = jax.jit(partial(self.jitted, fixed=self.kernels.fixed(args)))
        return function, (jax.device_put(list(args), device), self.weights.arguments())
