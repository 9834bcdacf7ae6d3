"""Turns LLVM IR into machine code for this CPU, and makes it a target that `jax.ffi` can call."""

from __future__ import annotations

import ctypes
import hashlib
import os
from functools import cache
from importlib.resources import files
from threading import Lock

import jax
import numpy as np
from llvmlite import binding as llvm

from tensorlab.ir import UnsupportedError

_SERVICES = ("handle", "buffer", "fail", "failed", "reserve", "free", "parallel", "claim", "lock", "unlock", "stop")
"""What `runtime.ll` offers to kernels, each as `tensorlab_NAME`."""

_HANDLER = """
declare ptr @tensorlab_handle(ptr, ptr)
define ptr @handler(ptr %frame) {
  %error = tail call ptr @tensorlab_handle(ptr %frame, ptr @kernel)
  ret ptr %error
}
"""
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


def cpu_name() -> str:
    return str(llvm.get_host_cpu_name())


class Engine:
    """The process's one JIT. XLA never forgets a target, so no code is ever unloaded."""

    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self.machine, self.lock = self._machine(3), Lock()
        # JITLink keeps code beside its constants. The older linker may put them out of reach, and then aborts.
        self.jit = llvm.create_lljit_compiler(self.machine, use_jit_link=True, suppress_errors=True)
        self.libraries: dict[str, llvm.ResourceTracker] = {}
        runtime = self._parse(files(__package__).joinpath("runtime.ll").read_text())
        builder = llvm.JITLibraryBuilder().add_object_img(self._machine(0).emit_object(runtime)).add_current_process()
        for name in _SERVICES:
            builder.export_symbol(f"tensorlab_{name}")
        self.runtime = builder.link(self.jit, "tensorlab_runtime")
        self.stop = ctypes.c_int32.from_address(self.runtime["tensorlab_stop"])

    @staticmethod
    def _machine(level: int) -> llvm.TargetMachine:
        cpu, features = cpu_name(), llvm.get_host_cpu_features().flatten()
        if "+avx2" in features:  # x86's gather instructions measure slower than a load for each lane.
            features += ",+prefer-no-gather,+prefer-no-scatter"
        target = llvm.Target.from_default_triple()
        return target.create_target_machine(cpu, features, opt=level, reloc="pic", codemodel="small")

    def _parse(self, source: str) -> llvm.ModuleRef:
        module = llvm.parse_assembly(source)
        module.triple, module.data_layout = self.machine.triple, str(self.machine.target_data)
        module.verify()
        return module

    def _optimise(self, source: str) -> llvm.ModuleRef:
        module, options = self._parse(source), llvm.create_pipeline_tuning_options(speed_level=3)
        builder = llvm.create_pass_builder(self.machine, options)
        builder.getModulePassManager().run(module, builder)
        return module

    def listings(self, source: str) -> tuple[str, str]:
        """The optimised IR, and the assembly."""
        with self.lock:
            module = self._optimise(source)
            return str(module), self.machine.emit_assembly(module)

    def register(self, source: str) -> str:
        """Compiles a unit that defines `@kernel(ptr %run)`, unless it has been, and gives its target's name."""
        name = f"tensorlab_{hashlib.sha256(source.encode()).hexdigest()[:32]}"
        with self.lock:
            if name not in self.libraries:
                code = self.machine.emit_object(self._optimise(source + _HANDLER))
                builder = llvm.JITLibraryBuilder().add_object_img(code).add_jit_library(self.runtime.name)
                try:
                    library = builder.add_current_process().export_symbol("handler").link(self.jit, name)
                except RuntimeError as error:
                    raise UnsupportedError(f"this program needs a function that this machine lacks: {error}") from None
                self.libraries[name] = library
                jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library["handler"]), platform="cpu")
        return name


_only_engine, _starting = cache(Engine), Lock()
"""XLA refuses the targets of a second engine, which two threads, or a start that is interrupted, would make."""


@cache
def engine() -> Engine:
    """XLA promises its calling convention for only a year, so a trivial kernel tries it before any other does."""
    if os.name != "posix":
        raise UnsupportedError("the native backend needs Linux or macOS.")
    with _starting:
        made = _only_engine()
    try:
        with jax.core.eval_context(), jax.default_device(jax.local_devices(backend="cpu")[0]):
            call = jax.ffi.ffi_call(made.register(_SELF_TEST), jax.ShapeDtypeStruct((), np.int32))
            problem = "" if int(call(np.int32(0), np.int32(42))) == 42 else "a test kernel gave a wrong answer."
    except RuntimeError as error:
        problem = str(error).partition("\n")[0]
    if problem:
        raise UnsupportedError(f"the native backend does not work with JAX {jax.__version__}: {problem}")
    return made
