"""Programs in: from JAX, from Python, from Toy and from files."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tensorlab.frontends.toy import from_toy
from tensorlab.ir import Module, UnsupportedError
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import apply

PYTHON_PIPELINE = (
    "remove-break-continue,convert-to-ssa,canonicalize,narrow-math,simplify-bounds{ranges=false},raise-to-affine"
)


def from_jax(fn: Callable[..., Any], *args: Any, platform: str = "cpu") -> Module:
    """The StableHLO program of a JAX function, for arguments like these examples or `ShapeDtypeStruct`s.

    The entry takes one argument for each leaf. The module remembers the pytrees, the examples and the derivative rules.

    Args:
        platform: What JAX lowers for: `"cpu"`, `"gpu"` (the same as `"cuda"`), `"rocm"` or `"tpu"`. The CPU's program
            runs on every device and backend. Another's may call that platform's libraries, which cannot run here.
    """
    with uninterrupted():
        from tensorlab.frontends.jax.importing import import_function  # Loads JAX.

    return import_function(fn, args, platform)


def record(fn: Callable[..., Any], *args: Any) -> Module:
    """The `nn` graph of a function, which is called on tensors with an operator or a method for each op.

    Arguments are example arrays or types such as `"tensor<4xf32>"`, alone or in lists and dicts. The entry takes one
    argument for each leaf. Arrays that the function captures become `nn.init` ops.
    """
    with uninterrupted():
        from tensorlab.frontends.recording import record_function  # Loads JAX.

    return record_function(fn, args)


def from_python(fn: Callable[..., Any], *args: Any, ssa: bool = True) -> Module:
    """The program of a plain Python function that loops over NumPy arrays, for arguments like these examples.

    Args:
        args: Numbers and arrays, or their types as text. In `"memref<?x4xf32>"` the first size is symbolic.
        ssa: If false, gives the program before any pass: with its variables in memory, and its `break`s.
    """
    with uninterrupted():
        from tensorlab.frontends.python.entry import read_function  # Loads several dialects.

    module = read_function(fn, args)
    return apply(module, PYTHON_PIPELINE) if ssa else module


def section(kind: str) -> AbstractContextManager[None]:
    """Marks a `with` block as a kernel for the `"vector"`, `"cube"` or `"vf"` unit. In plain Python it does nothing."""
    with uninterrupted():
        from tensorlab.dialects.flow.sections import UNITS

    if not isinstance(kind, str) or kind not in UNITS:
        raise UnsupportedError(f"a section is one of {', '.join(map(repr, UNITS))}, not {kind!r:.60}.")
    return nullcontext()


class _Forward:
    """What a range with a custom gradient sees in plain Python."""

    backward = False

    def version(self, array: Any) -> Any:
        return array.copy()

    def __getitem__(self, array: Any) -> Any:
        raise UnsupportedError("a gradient can be used only under 'if d.backward:'.")


def custom_grad() -> AbstractContextManager[_Forward]:
    """Marks a `with` block whose gradient you supply, under a last statement `if d.backward:`.

    There `d[x]` is the gradient of the array `x`. `d.version(x)` keeps the contents that `x` has at that point.
    Plain Python runs the block and skips the backward code. Without any, no gradient passes through the block.
    """
    return nullcontext(_Forward())
