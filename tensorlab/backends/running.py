"""`run` and `to_jax`: the two ways to call a program, on any backend."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from tensorlab.backends.arguments import is_of_jax, is_tracer, overlap
from tensorlab.backends.protocol import Backend, Device
from tensorlab.backends.reference.interpreter import Interpreter
from tensorlab.backends.signature import Signature
from tensorlab.dialects._implementations import on_change
from tensorlab.ir import Error, Module, RunError, suggestion
from tensorlab.ir.loading import loading_jax, require_jax, uninterrupted
from tensorlab.ir.machine import Array
from tensorlab.rewrite.provisional import lacks_ops, sized_for

if TYPE_CHECKING:
    from tensorlab.backends.jax.handover import Handover
    from tensorlab.backends.native.direct import Executable, Kernels


def _jax() -> type[Backend]:
    with loading_jax():
        from tensorlab.backends.jax.sizing import Sized
    return Sized


def _native() -> type[Backend]:
    with loading_jax():
        from tensorlab.backends.native.xla import Native
    return Native


BACKENDS: dict[str, Callable[[], type[Backend]]] = {"jax": _jax, "reference": lambda: Interpreter, "native": _native}
"""JAX and LLVM are loaded only when a program needs them."""


class Entry:
    """A function of a module, with what the backends have compiled for it."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self._backends: dict[str, Backend] = {}
        self._kernels: Kernels | None = None

    def on(self, backend: str) -> Backend:
        if backend not in self._backends:
            self._backends[backend] = BACKENDS[backend]()(self.signature)
        elif backend != "reference":
            require_jax()
        return self._backends[backend]

    @property
    def kernels(self) -> Kernels:
        """Native code, to be called without JAX."""
        if self._kernels is None:
            with uninterrupted():
                from tensorlab.backends.native.direct import Kernels
            self._kernels = Kernels(self.signature)
        return self._kernels

    @cached_property
    def handover(self) -> Handover:
        with loading_jax():
            from tensorlab.backends.jax.handover import Handover
        return Handover(self.signature)


_entries: WeakKeyDictionary[Module, dict[str | None, Entry]] = WeakKeyDictionary()
on_change.append(_entries.clear)


def entry_of(m: Module, name: str | None) -> Entry:
    """It lasts as long as the module does."""
    try:
        return _entries[m][name]
    except (KeyError, TypeError):  # `Signature` explains what is wrong with a key that is no module or no name.
        pass
    signature, known = Signature(m, name), _entries.setdefault(m, {})
    known[name] = known.setdefault(signature.name, Entry(signature))
    return known[name]


def run(
    m: Module, *args: object, entry: str | None = None, backend: str = "jax", device: Device = None, **named: object
) -> Any:
    """Runs a function of the module, and gives `None`, its one result or a tuple of them.

    Args:
        args: Numbers, lists or arrays. A NumPy array passed for a memref is updated in place.
        named: The last arguments of an imported model, by name.
        entry: The function's name. By default `main`, or the only public function.
        backend: `"jax"` is fast: it uses XLA, or on a CPU native code for a kernel that is not small.
            `"reference"` runs one op at a time, and reports undefined behaviour.
            `"native"` compiles loop nests for this CPU, exactly as they are scheduled.
        device: `"cpu"`, `"gpu"`, `"tpu"` or one of `jax.devices()`.
    """
    check_backend(backend)
    args = in_order(m, args, named) if named else args
    signature = (function := entry_of(sized_for(m, args), entry)).signature
    values = signature.convert(leaves := signature.leaves(args))
    if backend == "native" and device in (None, "cpu") and not any(map(is_of_jax, values)):
        return signature.returned(_run_in_place(signature, function.kernels.executable(values), leaves, values))
    if backend == "jax" and (taken := function.handover.take(values, device)):
        results = _run_in_place(signature, taken.executable, leaves, [*map(np.asarray, values)], undoes_interrupts=True)
        return signature.returned(taken.as_results(results))
    outcome = function.on(backend).run(values, device)
    if outcome.written:
        _write_back(signature, leaves, outcome.written)
    return signature.returned(outcome.results)


def to_jax(m: Module, *, entry: str | None = None, backend: str = "jax") -> Callable[..., Any]:
    """A function of the module as a pure JAX function, for `jax.jit`, `jax.grad` and `jax.vmap`.

    It returns the results, then the final contents of each memref argument that is not marked
    read-only. A single output is returned bare. On the `reference` backend it cannot be traced.
    """
    check_backend(backend)
    name = "main" if lacks_ops(m) else entry_of(m, entry).signature.name

    def function(*args: object, **named: object) -> Any:
        args = in_order(m, args, named) if named else args
        signature = (chosen := entry_of(sized_for(m, args), entry)).signature
        values = signature.convert(signature.leaves(args))
        results, written, _ = chosen.on(backend)(values)
        return signature.returned(
            results, [written[at] if at in written else values[at].copy() for at in signature.writable]
        )

    function.__name__ = function.__qualname__ = name
    return function


def in_order(
    m: Module,
    args: tuple[object, ...],
    named: Mapping[str, object],
    options: Sequence[str] = ("entry", "backend", "device"),
) -> tuple[object, ...]:
    """A name that is not the program's may be one of the caller's `options`, misspelt."""
    names = m.metadata.get("parameters", ()) if isinstance(m, Module) else ()
    if set(named) != set(names[len(args) :]):
        wanted, given = ", ".join(names) or "its arguments by position", ", ".join([*names[: len(args)], *named])
        hint = "".join(suggestion(name, [*names, *options]) for name in named if name not in names)
        raise RunError(f"the program takes {wanted}, but got {given}.{hint}")
    return *args, *(named[name] for name in names[len(args) :])


def check_backend(backend: str) -> None:
    if not isinstance(backend, str) or backend not in BACKENDS:
        hint = suggestion(str(backend), BACKENDS) or f" There are: {', '.join(BACKENDS)}."
        raise Error(f"unknown backend {backend!r}.{hint}")


def _run_in_place(
    signature: Signature,
    executable: Executable,
    leaves: Sequence[object],
    values: list[Array],
    undoes_interrupts: bool = False,
) -> list[Array]:
    """Native code works on the caller's own arrays, where those have the right dtype."""
    if not executable.written:
        return executable(values)
    arrays = _updatable(signature, leaves, executable.written)
    for at, value in enumerate(values):
        if at in executable.written:
            values[at] = value if value is leaves[at] else value.copy()
        elif value is not leaves[at] or at not in signature.memrefs:  # These have values, which no write changes.
            values[at] = value.copy() if any(overlap(value, array) for array in arrays.values()) else value
    results = executable.or_nothing(values, undoes_interrupts)
    for at, array in arrays.items():
        if array is not values[at]:
            array[...] = values[at]
    return results


def _write_back(signature: Signature, leaves: Sequence[object], written: Mapping[int, Array]) -> None:
    """Updates all of the caller's arrays, or none of them."""
    if any(map(is_tracer, written.values())):
        raise RunError("run cannot update a memref under jit, grad or vmap. Use to_jax, which returns its contents.")
    for at, array in _updatable(signature, leaves, written).items():
        array[...] = written[at]


def _updatable(signature: Signature, leaves: Sequence[object], written: Iterable[int]) -> dict[int, Array]:
    """The NumPy arrays among the written arguments, once each is seen to be fit for that."""
    arrays = {at: leaf for at in signature.memrefs if isinstance(leaf := leaves[at], np.ndarray)}
    updated = {at: arrays[at] for at in written if at in arrays}
    for at, array in updated.items():
        if not array.flags.writeable:
            raise signature.refuse(at, "is written, but its array is read-only.")
        if (dtype := signature.inputs[at].dtype) != array.dtype and not np.can_cast(dtype, array.dtype):
            raise signature.refuse(at, f"is written, so it needs an array of {dtype}, not {array.dtype}.")
        for other in arrays:
            if other != at and overlap(array, arrays[other]):
                raise signature.refuse(at, f"is written, so it must not overlap argument {other}. Pass a copy.")
    return updated
