"""`run` and `to_jax`: the two ways to call a program, on any backend."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tensorlab.backends.arguments import is_tracer
from tensorlab.backends.reference.machine import interpret
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.ir import Error, Module, RunError, UnsupportedError, suggestion
from tensorlab.ir.loading import loading_jax, uninterrupted
from tensorlab.passes.loop.drop_custom_gradients import has_custom_gradients
from tensorlab.rewrite import apply

BACKENDS = ("jax", "reference", "native")

_forwards: WeakKeyDictionary[Module, Module | None] = WeakKeyDictionary()


def run(m: Module, *args: Any, entry: str | None = None, backend: str = "jax", device: Any = None) -> Any:
    """Runs a function of the module, and gives `None`, its one result or a tuple of them.

    Args:
        args: Numbers, lists or arrays. A NumPy array passed for a memref is updated in place.
        entry: The function's name. By default `main`, or the only public function.
        backend: `"jax"` is fast. `"reference"` runs one op at a time, and reports undefined behaviour.
            `"native"` compiles loop nests for this CPU, exactly as they are scheduled.
        device: `"cpu"`, `"gpu"`, `"tpu"` or one of `jax.devices()`.
    """
    check_backend(backend)
    signature = Signature(m, entry)
    leaves = signature.leaves(args)
    values = signature.convert(leaves)
    if backend == "reference" and device in (None, "cpu"):
        outcome = _interpret(signature, values)
    else:
        with loading_jax():
            from tensorlab.backends.devices import find_device

        device = find_device(device)
        if backend == "reference" and device.platform != "cpu":
            raise UnsupportedError(f"the reference backend runs on the CPU, not on {device}.")
        if backend == "reference":
            outcome = _interpret(signature, values)
        elif any(map(is_tracer, values)) and (backend == "jax" or device is None):
            outcome = differentiable(m, signature, backend)(values)
        else:
            outcome = _compiled(m, signature, backend).run(values, device)
    _write_back(signature, leaves, outcome.written)
    return signature.returned(outcome.results)


def to_jax(m: Module, *, entry: str | None = None, backend: str = "jax") -> Callable[..., Any]:
    """A function of the module as a pure JAX function, for `jax.jit`, `jax.grad` and `jax.vmap`.

    It returns the results, then the final contents of each memref argument that is not marked
    read-only. A single output is returned bare. On the `reference` backend it cannot be traced.
    """
    check_backend(backend)
    signature = Signature(m, entry)

    def function(*args: Any) -> Any:
        values = signature.convert(signature.leaves(args))
        call = partial(_interpret, signature) if backend == "reference" else differentiable(m, signature, backend)
        results, written, _ = call(values)
        return signature.returned(
            results, [written[at] if at in written else values[at].copy() for at in signature.writable]
        )

    function.__name__ = function.__qualname__ = signature.name
    return function


def run_compiled(m: Module, signature: Signature, values: Sequence[Any], backend: str) -> Outcome:
    """On arguments that fit, which stay as they are."""
    outcome: Outcome = _compiled(m, signature, backend).run(values, None)
    return outcome


def check_backend(backend: str) -> None:
    if not isinstance(backend, str) or backend not in BACKENDS:
        hint = suggestion(str(backend), BACKENDS) or f" There are: {', '.join(BACKENDS)}."
        raise Error(f"unknown backend {backend!r}.{hint}")


def _compiled(m: Module, signature: Signature, backend: str) -> Any:
    """JAX and LLVM are loaded only when a program needs them."""
    if forward := _forward_only(m):
        m, signature = forward, Signature(forward, signature.name)
    if backend == "native":
        with loading_jax():
            from tensorlab.backends.native.calling import native

        return native(m, signature)
    with loading_jax():
        from tensorlab.backends.jax.compiled import compiled

    return compiled(m, signature)


def _forward_only(m: Module) -> Module | None:
    """The module without its custom gradients, if it has any."""
    if m not in _forwards:
        _forwards[m] = apply(m, "drop-custom-gradients") if has_custom_gradients(m) else None
    return _forwards[m]


def differentiable(m: Module, signature: Signature, backend: str) -> Any:
    """JAX differentiates what it traces, but cannot see native code or the user's gradients."""
    call = _compiled(m, signature, backend)
    if backend == "jax" and not _forward_only(m):
        return call
    with uninterrupted():
        from tensorlab.backends.jax.derivatives import with_gradient

    return with_gradient(m, signature, call, lambda g: differentiable(g, Signature(g, signature.name), backend))


def _interpret(signature: Signature, values: Sequence[Any]) -> Outcome:
    if any(map(is_tracer, values)):
        raise UnsupportedError('the reference backend cannot run under jit, grad or vmap. Use backend="jax".')
    return interpret(signature, values)


def _write_back(signature: Signature, leaves: Sequence[Any], written: Mapping[int, Any]) -> None:
    """Updates all of the caller's arrays, or none of them."""
    if any(map(is_tracer, written.values())):
        raise RunError("run cannot update a memref under jit, grad or vmap. Use to_jax, which returns its contents.")
    arrays = {at: leaves[at] for at in signature.memrefs if isinstance(leaves[at], np.ndarray)}
    updates = {at: np.asarray(contents) for at, contents in written.items() if at in arrays}
    for at, contents in updates.items():
        if not arrays[at].flags.writeable:
            raise signature.refuse(at, "is written, but its array is read-only.")
        if not np.can_cast(contents.dtype, arrays[at].dtype):
            raise signature.refuse(at, f"is written, so it needs an array of {contents.dtype}, not {arrays[at].dtype}.")
        for other, array in arrays.items():
            if other != at and np.shares_memory(arrays[at], array):
                raise signature.refuse(at, f"is written, so it must not overlap argument {other}. Pass a copy.")
    for at, contents in updates.items():
        arrays[at][...] = contents
