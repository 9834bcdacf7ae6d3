"""`run` and `to_jax`: the two ways to call a program, on any backend."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tensorlab.backends.arguments import is_tracer
from tensorlab.backends.protocol import Backend, Device
from tensorlab.backends.reference.interpreter import Interpreter
from tensorlab.backends.signature import Signature
from tensorlab.dialects._implementations import on_change
from tensorlab.ir import Error, Module, Op, RunError, suggestion
from tensorlab.ir.loading import loading_jax
from tensorlab.ir.machine import Array


def _jax() -> type[Backend]:
    with loading_jax():
        from tensorlab.backends.jax.compiled import Compiled
    return Compiled


def _native() -> type[Backend]:
    with loading_jax():
        from tensorlab.backends.native.calling import Native
    return Native


BACKENDS: dict[str, Callable[[], type[Backend]]] = {"jax": _jax, "reference": lambda: Interpreter, "native": _native}
"""JAX and LLVM are loaded only when a program needs them."""

_prepared: WeakKeyDictionary[Module, dict[tuple[type[Backend], Op], Backend]] = WeakKeyDictionary()
on_change.append(_prepared.clear)


def run(m: Module, *args: object, entry: str | None = None, backend: str = "jax", device: Device = None) -> Any:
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
    outcome = prepared(m, signature, backend).run(signature.convert(leaves), device)
    _write_back(signature, leaves, outcome.written)
    return signature.returned(outcome.results)


def to_jax(m: Module, *, entry: str | None = None, backend: str = "jax") -> Callable[..., Any]:
    """A function of the module as a pure JAX function, for `jax.jit`, `jax.grad` and `jax.vmap`.

    It returns the results, then the final contents of each memref argument that is not marked
    read-only. A single output is returned bare. On the `reference` backend it cannot be traced.
    """
    check_backend(backend)
    signature = Signature(m, entry)

    def function(*args: object) -> Any:
        values = signature.convert(signature.leaves(args))
        results, written, _ = prepared(m, signature, backend)(values)
        return signature.returned(
            results, [written[at] if at in written else values[at].copy() for at in signature.writable]
        )

    function.__name__ = function.__qualname__ = signature.name
    return function


def check_backend(backend: str) -> None:
    if not isinstance(backend, str) or backend not in BACKENDS:
        hint = suggestion(str(backend), BACKENDS) or f" There are: {', '.join(BACKENDS)}."
        raise Error(f"unknown backend {backend!r}.{hint}")


def prepared(m: Module, signature: Signature, backend: str) -> Backend:
    """The function, ready to run on a backend. What was compiled for it lasts as long as the module does."""
    known, kind = _prepared.setdefault(m, {}), BACKENDS[backend]()
    if (key := (kind, signature.function)) not in known:
        known[key] = kind(signature)
    return known[key]


def _write_back(signature: Signature, leaves: Sequence[object], written: Mapping[int, Array]) -> None:
    """Updates all of the caller's arrays, or none of them."""
    if any(map(is_tracer, written.values())):
        raise RunError("run cannot update a memref under jit, grad or vmap. Use to_jax, which returns its contents.")
    arrays = {at: leaf for at in signature.memrefs if isinstance(leaf := leaves[at], np.ndarray)}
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
