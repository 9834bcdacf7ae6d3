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
    """Displays as LLVM IR beside assembly, with the vector instructions in bold.

    `@kernel` is the function, and each `@parallel.N` is the body of a parallel loop. A very long function is compiled
    in parts, each a `@part.N`.
    """

    name: str
    cpu: str
    llvm: str
    """LLVM IR, after LLVM's optimiser."""
    assembly: str
    """The machine code, as text."""

    def __repr__(self) -> str:
        return f"<NativeCode of @{self.name}>"


def native_code(m: Module, *args: object, entry: str | None = None) -> NativeCode:
    """The optimised LLVM IR and the assembly that the `native` backend runs, as `.llvm` and `.assembly`.

    The backend compiles a function once for each set of shapes, and for each value of an integer that gives a result
    its size. The code stays in memory until the process ends. This is what to expect in it:

    - A loop without a mark runs in order. LLVM may vectorise or unroll it, but does not reorder a sum of floats. The
      help of `Schedule.parallelize`, `vectorize` and `unroll` says what the marks do.
    - A small local array is on the stack, and in registers if unrolling makes its subscripts constant. A large one is
      on the heap, and reuses one block in all iterations.
    - A subscript that is constant or linear in the innermost loop is checked once, before that loop.
    - A product may become a fused multiply-add only if it is a term of a reduction, or has the flag `contract`.
    - A complex number is two floats, and a local array of them is two arrays unless it is returned or copied whole.
    - In a vectorised loop, exponentials, logarithms, powers, trigonometric functions and their inverses, `sinh`, `cosh`
      and `tanh` are inline polynomials, with a relative error of at most three times the type's epsilon. A power,
      `log2` or `log10` is exact if its result is representable. `erf` and `erfc` are inline in `f32`, good to four
      times epsilon. Other functions, and rare operands such as an angle over 2²⁰ or an exponent over 16, call the C
      library for each lane.
    - An op of your own becomes the `arith` and `math` ops that its `run` function computes.

    On NumPy arrays the code is called without JAX and without the GIL. An argument is used in place if it is
    C-contiguous and has the right dtype, and is backed up only if a check can fail after it is written. Threads wait
    briefly for the next parallel loop, and then sleep. A call that finds them busy runs on one thread, or under JAX on
    XLA's threads. A forked process starts its own.

    Under JAX's transformations the code is a custom call, which `vmap` repeats for each row. There, subnormal floats
    are flushed to zero, an error is JAX's with the same text, and a result's shape cannot depend on data.

    The backend refuses recursion, branches between blocks, a memref that is chosen at run time, some uses of
    `memref.view`, prints, intrinsics, the `vector` and `tile` dialects, `tensor.gather`, `tensor.scatter`,
    `complex.bitcast`, and floats of under 16 bits. On x86-64, `f16` needs a processor with F16C. A loop with an atomic
    update runs in parallel only if the old value is unused and the update is a sum, a product, an `and`, an `or`, or a
    minimum or maximum other than an unsigned one, `minnumf` or `maxnumf`.

    Args:
        args: Example arguments, which give the shapes. They can be left out if all shapes are static.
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
