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

    def afresh(self, backend: str) -> Backend:
        """One that has compiled nothing yet. If there is no other, later runs use what it compiles."""
        fresh = BACKENDS[backend]()(self.signature)
        self._backends.setdefault(backend, fresh)
        return fresh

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
    """Runs a function of the module, and returns `None`, its one result or a tuple. Its prints have appeared by then.

    A NumPy array passed for a memref is updated in place, unless the program fails. If the program writes to it, it
    must be writable, have a dtype that can hold the elements, and overlap no other memref argument. A list or a JAX
    array only gives the initial contents.

    Every backend raises `RunError` at a failed assertion, an integer division by zero, a subscript or a slice out of
    bounds, a false `loop.assume`, a negative size, and a cast, copy, reshape or concatenation whose shapes do not fit.
    Such a check is left out if the loops' bounds and the branches around it prove that it holds. Any other check is
    made once before its loop, unless it depends on what the loop writes. If `jax` finds while tracing that an assertion
    must fail, it raises the error then, so earlier prints do not appear.

    **`"jax"`** returns JAX arrays, but NumPy arrays for 64-bit results unless JAX's x64 mode is on. On a CPU it may
    take a subnormal float for zero. It follows JAX's default device, default precision of products and checks for NaN,
    but JAX's promotion rules and leak checker do not apply inside the program.

    On a CPU it passes a program that has a memref, or a loop of `affine` or `scf`, to native code under
    `Schedule.auto`, if an array can have over 1,000 elements or over 10,000 statements can run. The arguments, result
    types and errors stay the same, and Ctrl-C too leaves your arrays as they were. XLA still runs a program that has a
    mesh or that native code refuses, and everything under `to_jax`, `check` and `benchmark`.

    **`"reference"`** returns NumPy arrays, and also detects poison, races and misuse of freed memory. `arith` and
    `math` keep subnormal floats. An op that is defined only by a JAX function runs that function eagerly, at full
    precision whatever JAX's settings. It does so on the CPU, unless `JAX_PLATFORMS` leaves the CPU out.

    **`"native"`** compiles loop nests for this CPU, exactly as they are scheduled.

    Args:
        args: Numbers, lists or arrays, converted to the parameters' types. Floats may be rounded, but any other loss is
            an error, such as `1e300` for an `f32`. An imported model takes the pytrees of the original function, typed
            random keys included.
        named: The last arguments of an imported model, by name.
        entry: The function's name. By default `main`, or the only public function.
        backend: `"jax"`, `"reference"` or `"native"`.
        device: `"cpu"`, `"gpu"`, `"tpu"` or one of `jax.devices()`. If it is missing, the error lists JAX's devices.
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
    """A function of the module as a pure JAX function, for `jax.jit`, `jax.grad`, `jax.vmap` and `jax.export`.

    It returns the results, then the final contents of each memref argument that is not marked `tensorlab.readonly`. A
    single output is returned on its own, not in a tuple.

    **Errors.** Under your own `jit`, a failed assertion or a bad subscript raises JAX's runtime error. A function that
    is exported, or imported again by `from_jax`, cannot call Python to raise one. There, every result becomes NaN, or
    the integer of its type that is furthest from zero. Under `vmap`, JAX runs both branches of a `lax.cond`, and
    continues a `lax.while_loop` for rows that have finished. Their checks run too, so clamp a subscript that only such
    a condition keeps in bounds.

    **Gradients.** JAX can reverse only a loop of known length. So it differentiates a second version of the function,
    in which each loop runs for as long as it ever might, with its body under a branch. If a `for` has no such bound,
    the backward pass comes from `tl.grad`. A loop over `range(ptr[i], ptr[i + 1])` fails an assertion in that version
    if the pointers decrease. Elements that a mask switches off put no NaN into a gradient.

    **64-bit types.** Use `with jax.enable_x64(True):` to transform a function with 64-bit arguments, and to export a
    program with 64-bit types for several platforms in one call.

    Args:
        entry: The function's name. By default `main`, or the only public function.
        backend: As for `run`. JAX's transformations raise `UnsupportedError` on `"reference"`, and so does a `jit` for
            another platform than the CPU on `"native"`.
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
