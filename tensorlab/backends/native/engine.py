"""Turns LLVM IR into machine code for this CPU, and links it to the runtime."""

from __future__ import annotations

import ctypes
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from threading import Lock, get_ident, main_thread
from typing import Any

from llvmlite import binding as llvm

from tensorlab.analysis.processor import thread_count
from tensorlab.ir import UnsupportedError

_SERVICES = "handle buffer fail failed bell is_interrupted reserve free parallel claim"
"""What the runtime offers to kernels, each as `tensorlab_NAME`."""
_CONTROLS = "reset call take owner pooled"
"""What it offers to Python."""

_HANDLER = """
declare ptr @tensorlab_handle(ptr, ptr)
define ptr @handler(ptr %frame) {
  %error = tail call ptr @tensorlab_handle(ptr %frame, ptr @kernel)
  ret ptr %error
}
"""


def cpu_name() -> str:
    return str(llvm.get_host_cpu_name())


def runtime_source() -> str:
    parts = sorted(files(__package__).joinpath("runtime").iterdir(), key=lambda part: part.name)
    texts = [part.read_text() for part in parts if part.name.endswith(".ll")]
    # A type must be defined before its first use.
    lines = "\n".join(texts).splitlines()
    return "\n".join(sorted(lines, key=lambda line: " = type " not in line))


class Engine:
    """The process's one JIT. XLA never forgets a target, so no code is ever unloaded."""

    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self.machine, self.lock = self._machine(3), Lock()
        # JITLink keeps code beside its constants. The older linker may put them out of reach, and then aborts.
        self.jit = llvm.create_lljit_compiler(self.machine, use_jit_link=True, suppress_errors=True)
        self.libraries: dict[str, llvm.ResourceTracker] = {}
        runtime = self._parse(runtime_source())
        builder = llvm.JITLibraryBuilder().add_object_img(self._machine(0).emit_object(runtime)).add_current_process()
        for name in f"{_SERVICES} {_CONTROLS}".split():
            builder.export_symbol(f"tensorlab_{name}")
        self.runtime = builder.link(self.jit, "tensorlab_runtime")
        self.pooled_bytes = ctypes.c_int64.from_address(self.runtime["tensorlab_pooled"])
        number, anything = ctypes.c_size_t, ctypes.py_object
        self.call = self._function("call", anything, number, anything, number, number)
        self.take = self._function("take", number, number)
        self.owner = self._function("owner", anything, number)
        self._reset = self._function("reset", None, number, number, number)
        self._start_on(main_thread().ident)
        os.register_at_fork(before=self.lock.acquire, after_in_parent=self.lock.release, after_in_child=self._forked)

    def _function(self, name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
        """One that is entered with the GIL, and may raise."""
        return ctypes.PYFUNCTYPE(result, *parameters)(self.runtime[f"tensorlab_{name}"])

    def _start_on(self, thread: int | None) -> None:
        self._reset(thread_count(), thread, object.__basicsize__)

    def _forked(self) -> None:
        self.lock.release()
        self._start_on(get_ident())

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

    @contextmanager
    def _compiling(self) -> Iterator[None]:
        """On x86, LLVM would make branches of some choices, as of a `min` in a table, which data make unpredictable.

        The option belongs to the process, which Numba may share, so it is put back.
        """
        options = ["-x86-cmov-converter"] if self.machine.triple.startswith("x86") else []
        with self.lock:
            try:
                for option in options:
                    llvm.set_option("tensorlab", f"{option}=false")
                yield
            finally:
                for option in options:
                    llvm.set_option("tensorlab", f"{option}=true")

    def listings(self, source: str) -> tuple[str, str]:
        """The optimised IR, and the assembly."""
        with self._compiling():
            module = self._optimise(source)
            return str(module), self.machine.emit_assembly(module)

    def load(self, source: str) -> llvm.ResourceTracker:
        """Compiles a unit that defines `@kernel(ptr %run)`, unless it has been. XLA calls that through `handler`."""
        name = f"tensorlab_{hashlib.sha256(source.encode()).hexdigest()[:32]}"
        with self._compiling():
            if name not in self.libraries:
                code = self.machine.emit_object(self._optimise(source + _HANDLER))
                builder = llvm.JITLibraryBuilder().add_object_img(code).add_jit_library(self.runtime.name)
                builder.add_current_process().export_symbol("kernel").export_symbol("handler")
                try:
                    self.libraries[name] = builder.link(self.jit, name)
                except RuntimeError as error:
                    raise UnsupportedError(f"this program needs a function that this machine lacks: {error}") from None
        return self.libraries[name]


_only_engine, _starting = cache(Engine), Lock()
"""XLA refuses the targets of a second engine, which two threads, or a start that is interrupted, would make."""


@cache
def engine() -> Engine:
    if os.name != "posix":
        raise UnsupportedError("the native backend needs Linux or macOS.")
    with _starting:
        return _only_engine()
