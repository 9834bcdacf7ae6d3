"""`native_code`: what the native backend makes of a program."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from tensorlab.backends.signature import Signature
from tensorlab.ir import Displayable, Error, Module, ShapedType
from tensorlab.ir.loading import uninterrupted


@dataclass(frozen=True, eq=False, repr=False)
class NativeCode(Displayable):
    """`@kernel` is the function, and each `@parallel.N` is the body of a parallel loop."""

    name: str
    cpu: str
    llvm: str
    """LLVM IR, after LLVM's optimiser."""
    assembly: str

    def __repr__(self) -> str:
        return f"<NativeCode of @{self.name}>"


def native_code(m: Module, *args: object, entry: str | None = None) -> NativeCode:
    """The LLVM IR and the assembly that the `native` backend runs, as `.llvm` and `.assembly`.

    Args:
        args: The code is specialised for their shapes. They can be left out if all shapes are static.
        entry: The function's name. By default `main`, or the only public function.
    """
    with uninterrupted():
        from tensorlab.backends.native.direct import Kernels
        from tensorlab.backends.native.engine import cpu_name, engine

    signature = Signature(m, entry)
    program = Kernels(signature)
    if args:
        values = signature.convert(signature.leaves(args))
    elif program.sizing or not all(type.is_static for type in signature.inputs if isinstance(type, ShapedType)):
        raise Error(f"the code of @{signature.name} depends on the sizes of its arguments: pass examples.")
    else:
        values = [np.broadcast_to(0, getattr(type, "dims", ())) for type in signature.inputs]
    llvm, assembly = engine().listings(program.kernel([x.shape for x in values], program.fixed(values)).source)
    directives = r"^\s*\.(file|p2align|type|size|globl|text|section|cfi_\w+)\b.*\n"
    return NativeCode(signature.name, cpu_name(), llvm, re.sub(directives, "", assembly, flags=re.MULTILINE))
