"""Programs in: from JAX, from Python, from Toy and from files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlab.frontends.python.markers import custom_grad, section
from tensorlab.frontends.toy import from_toy
from tensorlab.ir import Module
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import apply

PYTHON_PIPELINE = (
    "remove-break-continue,convert-to-ssa,canonicalize,narrow-math,simplify-bounds{ranges=false},raise-to-affine"
)


def from_jax(fn: Callable[..., Any], *args: object, platform: str = "cpu") -> Module:
    """The StableHLO program of a JAX function, for arguments like these examples or `ShapeDtypeStruct`s.

    The entry takes one argument for each leaf. The module remembers the pytrees, the examples and the derivative rules.

    Args:
        platform: What JAX lowers for: `"cpu"`, `"gpu"` (the same as `"cuda"`), `"rocm"` or `"tpu"`. The CPU's program
            runs on every device and backend. Another's may call that platform's libraries, which cannot run here.
    """
    with uninterrupted():
        from tensorlab.frontends.jax.importing import import_function  # Loads JAX.

    return import_function(fn, args, platform)


def record(fn: Callable[..., Any], *args: object) -> Module:
    """The `nn` graph of a function, which is called on tensors with an operator or a method for each op.

    Arguments are example arrays or types such as `"tensor<4xf32>"`, alone or in lists and dicts. The entry takes one
    argument for each leaf. Arrays that the function captures become `nn.init` ops.
    """
    with uninterrupted():
        from tensorlab.frontends.recording import record_function  # Loads JAX.

    return record_function(fn, args)


def from_python(fn: Callable[..., Any], *args: object, ssa: bool = True) -> Module:
    """The program of a plain Python function that loops over NumPy arrays, for arguments like these examples.

    Args:
        args: Numbers and arrays, or their types as text. In `"memref<?x4xf32>"` the first size is symbolic.
        ssa: If false, gives the program before any pass: with its variables in memory, and its `break`s.
    """
    with uninterrupted():
        from tensorlab.frontends.python.entry import read_function  # Loads several dialects.

    module = read_function(fn, args)
    return apply(module, PYTHON_PIPELINE) if ssa else module
