"""What a backend is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

from tensorlab.backends.signature import Outcome, Signature
from tensorlab.ir.machine import Array

if TYPE_CHECKING:
    import jax

Device: TypeAlias = "jax.Device | str | None"
"""What a user may give as `device=`."""


class Backend(Protocol):
    """A backend is a class. An instance is one function of a program, ready to run on arguments that fit it.

    The arguments stay as they are: what the function writes to a memref comes back in the outcome.
    A backend that cannot run a function raises `UnsupportedError`, and no other backend steps in.
    """

    def __init__(self, signature: Signature) -> None: ...

    def run(self, args: Sequence[Array], device: Device = None) -> Outcome:
        """Runs to the end, prints included, and raises the program's failure."""

    def __call__(self, args: Sequence[Array]) -> Outcome:
        """The function as a JAX function, which `jit`, `grad` and `vmap` may be tracing."""
