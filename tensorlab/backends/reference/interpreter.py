"""The `reference` backend: a run of its machine, from the caller's arguments to the caller's results."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.backends.arguments import is_tracer
from tensorlab.backends.protocol import Backend, Device
from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.simulation import Host
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.ir import UnsupportedError
from tensorlab.ir.loading import loading_jax
from tensorlab.ir.machine import Array


class Interpreter(Backend):
    def __init__(self, signature: Signature) -> None:
        self.signature = signature

    def run(self, args: Sequence[Array], device: Device = None) -> Outcome:
        if device not in (None, "cpu"):
            with loading_jax():
                from tensorlab.backends.devices import find_device

            if (found := find_device(device)) and found.platform != "cpu":
                raise UnsupportedError(f"the reference backend runs on the CPU, not on {found}.")
        return self(args)

    def __call__(self, args: Sequence[Array]) -> Outcome:
        if any(map(is_tracer, args)):
            raise UnsupportedError('the reference backend cannot run under jit, grad or vmap. Use backend="jax".')
        return interpret(self.signature, args)


def interpret(signature: Signature, args: Sequence[Array], hooks: Hooks | None = None) -> Outcome:
    """Runs the entry on arguments that fit it. They stay as they are: the program writes to copies."""
    machine = Host(signature.program, hooks or Hooks())
    machine.op = machine.function = signature.function
    values: list[Array] = [np.asarray(arg)[()] if hasattr(arg, "dtype") else arg for arg in args]
    for at in signature.memrefs:
        values[at] = signature.memref(at, np.array(args[at], order="C"), Buffer)
    with np.errstate(all="ignore"):
        results = machine.invoke(signature.function, tuple(values))
    written = {at: values[at].array for at in signature.writable if values[at].allocation.changed}
    if machine.hooks.returned:
        machine.hooks.returned((*results, *(values[at] for at in written)))
    return Outcome([*map(machine.hand_over, results, signature.results)], written, machine.steps)
