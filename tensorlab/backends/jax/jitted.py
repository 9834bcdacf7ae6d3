"""What the two compiled backends share: each makes a function under `jax.jit`, and gives it a gradient."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import jax
import numpy as np

from tensorlab.backends.devices import find_device
from tensorlab.backends.jax.x64 import needs_x64
from tensorlab.backends.protocol import Backend, Device
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.passes.loop.drop_custom_gradients import has_custom_gradients
from tensorlab.rewrite import apply


class Jitted(Backend, ABC):
    x64: bool
    """Whether the function has values that JAX would narrow."""

    def __init__(self, signature: Signature) -> None:
        self.original = self.signature = signature
        if has_custom_gradients(module := signature.program.module):
            self.signature = Signature(apply(module, "drop-custom-gradients"), signature.name)
        self.is_opaque = self.signature is not self.original
        """Whether JAX cannot work out the gradient from what it traces."""
        self._gradients: dict[tuple[tuple[int, ...], tuple[int, ...]], Jitted] = {}

    @abstractmethod
    def forward(self, args: Sequence[Array]) -> Outcome:
        """The function as a JAX function, with whatever derivative JAX finds for it."""

    @abstractmethod
    def finish(self, args: Sequence[Array], device: jax.Device | None) -> Outcome:
        """Runs to the end, on arguments that are not traced."""

    @abstractmethod
    def staged(self, args: Sequence[Array], device: jax.Device | None) -> tuple[jax.stages.Wrapped, Sequence[object]]:
        """The bare jitted function and its arguments, already on the device: what a benchmark times."""

    def place(self, device: Device) -> jax.Device | None:
        """The device to run on, or `None` for JAX's choice."""
        return find_device(device)

    def run(self, args: Sequence[Array], device: Device = None) -> Outcome:
        found = self.place(device)
        if any(isinstance(arg, jax.core.Tracer) for arg in args):
            return self(args)
        outcome = self.finish(args, found)
        # With a JAX array that is wider than JAX's setting, the caller's next operation would lose digits.
        if not self.x64 or jax.enable_x64.value:
            return outcome
        written = {at: _unnarrowed(contents, np.asarray) for at, contents in outcome.written.items()}
        return Outcome([*map(_unnarrowed, outcome.results)], written)

    def __call__(self, args: Sequence[Array]) -> Outcome:
        return self.with_own_gradient(args) if self.is_opaque else self.forward(args)

    def with_own_gradient(self, args: Sequence[Array]) -> Outcome:
        """Like `forward`, but JAX gets the gradient that `tl.grad` derives."""
        with uninterrupted():
            from tensorlab.backends.jax.derivatives import gradient_of, with_gradient

        def gradient(wrt: tuple[int, ...], updated: tuple[int, ...]) -> Jitted:
            if (wrt, updated) not in self._gradients:
                self._gradients[wrt, updated] = type(self)(gradient_of(self.original, wrt, updated))
            return self._gradients[wrt, updated]

        return with_gradient(self.original, self.forward, gradient, args)


def _unnarrowed(leaf: Array, to_numpy: Callable[[Array], Array] = np.array) -> Array:
    """By default a copy, which the caller may write to."""
    if not isinstance(leaf, jax.Array):
        return jax.tree.map(lambda x: _unnarrowed(x) if isinstance(x, jax.Array) else x, leaf)
    if not needs_x64(leaf.dtype) or isinstance(leaf, jax.core.Tracer):
        return leaf
    return to_numpy(leaf)[()] if leaf.is_fully_addressable or leaf.is_fully_replicated else leaf
