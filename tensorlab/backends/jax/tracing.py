"""The machine of the `jax` backend: running an op on it adds the op to what JAX is tracing."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from operator import or_
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.backends.evaluator import Evaluator, laid_out
from tensorlab.backends.faults import blame, fill, needs_reference
from tensorlab.backends.jax.assertions import Assertions, Site
from tensorlab.backends.jax.layers import call_layer
from tensorlab.backends.jax.memory import Cell
from tensorlab.backends.jax.staging import (
    ARRAYS,
    SMALL,
    Tree,
    compact,
    freeze,
    is_small_and_known,
    is_traced,
    outline,
    thaw,
)
from tensorlab.backends.jax.stopping import is_off
from tensorlab.backends.jax.weights import StandIns
from tensorlab.backends.jax.x64 import call_host
from tensorlab.backends.program import Program, Step, check_size
from tensorlab.dialects._xla import is_for_import
from tensorlab.ir import Op, RunError, Type, Values, free_values
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.effects import function_run_by
from tensorlab.ir.machine import Array, Variable
from tensorlab.ir.scopes import Path, scope_of, shared_path

MAX_JUMPS = 1000
"""Branches between blocks are followed while tracing, so a loop made of them is unrolled."""

MAX_DEPTH = 32
"""Traced loops and branches inside one another. XLA's compile time grows steeply with their depth."""

MAX_UNROLLED = 16
"""A loop this short, such as one over the dimensions of a shape, is unrolled for as long as its carries are known."""

MAX_UNWATCHED = 1 << 30
"""How many iterations a nest of counted loops may make without looking whether it is to stop."""

State = tuple[Tree, list[Array]]
"""What crosses the edge of traced control flow: the frozen values, and the contents of the cells."""


class Tracing(Evaluator):
    xp: Any = jnp

    def __init__(self, program: Program, sites: list[Site], checked: Container[Op] = (), stop: Array = None) -> None:
        """The `checked` ops are known to be defined. `stop` is the array of a `Switch`."""
        super().__init__(program)
        self.assertions, self.checked, self.stop = Assertions(sites), checked, stop
        self.unwatched = 1
        """The iterations of the loops around, together. Zero if one of them watches the switch."""
        self.scopes: list[Op] = []
        """The traced loops and branches around the running op."""
        self.scratch: list[Cell] = []
        """What the running op has allocated, which no value names yet."""
        self.calls: list[Op] = []
        self.layers: Path = ()
        """Those of the running function that JAX has been told of."""
        self.weights = StandIns()
        self.is_apart = False
        self.jumps, self.unrolling, self.prints = 0, False, False

    def apply(self, step: Step, operands: Values) -> Values:
        if step.run and step.computes and _stays_small(step) and is_small_and_known(operands):
            results = step.results(self._in_numpy(step.run, step.op, operands))
        else:
            around, self.scratch = self.scratch, []
            with self.named(step.op) if step.op.location.scope else nullcontext():
                results = step.results(step.jax(self, step.op, *map(compact, operands)))
            self.scratch = around
        return results if operands or self.is_apart else tuple(map(self.weights.of, results))

    @contextmanager
    def named(self, op: Op) -> Iterator[None]:
        """Gives the op's layers to JAX, for its profiler. An op in a region repeats those of the op around it."""
        around, path = self.layers, scope_of(op)
        new = path[len(shared_path([around, path])) :]
        if "call" in op.decl.traits:  # Its function's scopes go on from its own name.
            new += (op.location.scope.rpartition("/")[2],)
        self.layers = () if function_run_by(op) else path
        try:
            with jax.named_scope("/".join(new)) if any(new) else nullcontext():
                yield
        finally:
            self.layers = around

    def _in_numpy(self, meaning: Meaning, op: Op, operands: Values) -> Array:
        self.xp = np
        try:
            return meaning(self, op, *operands)
        finally:
            self.xp = jnp

    def choose(self, jump: Step, operands: Values) -> int:
        self.jumps += 1
        if self.jumps > MAX_JUMPS:
            raise needs_reference(f"branches more than {MAX_JUMPS:,} times")
        try:
            return int(self._in_numpy(jump.run or jump.jax, jump.op, operands))
        except jax.errors.JAXTypeError:
            raise needs_reference("picks a block by a value that depends on data") from None

    def invoke(self, function: Op, args: Values) -> Values:
        if function in self.calls:
            raise needs_reference(f"calls @{function.symbol} recursively")
        self.calls.append(function)
        try:
            return super().invoke(function, args)
        finally:
            self.calls.pop()

    def call_natively(self, name: str, *args: Array) -> Values:
        if self.is_apart or is_for_import.get() or not is_traced(args):
            return self.call(name, *args)
        return tuple(call_layer(self.module, name, partial(self.call, name), args))

    # Faults.

    def fail_if(self, condition: Array, message: str, *details: object) -> None:
        known = not is_traced(condition)
        if known and not np.any(condition):
            return
        if known and not self.scopes and not is_traced(details):
            raise RunError(fill(message, details))
        if self.is_apart:
            raise needs_reference("asserts something on each device")
        self.assertions.record(self.op, condition, message, details)

    def undefined_if(self, condition: Array, message: str, *details: object) -> None:
        if self.op not in self.checked and not self.is_apart:
            self.fail_if(condition, message, *details)

    def poison_if(self, condition: Array, message: str, *details: object) -> None:
        pass

    def concrete(self, value: Array) -> Array:
        if is_traced(value):
            raise needs_reference("has a shape that depends on data")
        return jax.tree.map(lambda leaf: np.asarray(leaf)[()] if isinstance(leaf, jax.Array) else leaf, value)

    # Control flow. JAX's is pure, so the memory that an op can reach goes in and comes out with its values.

    @contextmanager
    def _carrying(self, iterations: int = 1) -> Iterator[_Carrier]:
        if len(self.scopes) >= MAX_DEPTH:
            raise needs_reference(f"is inside {MAX_DEPTH} loops and branches")
        scratch = [*self.scratch]
        shared = [*map(self.memory_of, self.program.globals_of(self.op, self.function))]
        reached = jax.tree.leaves([scratch, shared, *(self.env[value] for value in free_values(self.op))])
        cells = dict.fromkeys(leaf.allocation for leaf in reached if isinstance(leaf, Cell) and not leaf.read_only)
        self.scopes.append(self.op)
        unwatched, self.unwatched = self.unwatched, self.unwatched * iterations
        try:
            yield _Carrier([*cells, *self.assertions.cells])
        finally:
            self.scopes.pop()
            self.scratch, self.unwatched = scratch, unwatched

    def branch(self, index: Array, cases: Sequence[Callable[[], Values]]) -> Values:
        if not is_traced(index):
            return cases[int(index)]()
        with self._carrying() as carrier:

            def traced(case: Callable[[], Values], state: State) -> State:
                carrier.unpack(state)
                return carrier.pack(case())

            branches, state = [partial(traced, case) for case in cases], ((), carrier.contents())
            if index.dtype == bool:
                return carrier.unpack(lax.cond(index, branches[1], branches[0], state))
            return carrier.unpack(lax.switch(index, branches, state))

    def loop(self, start: Array, stop: Array, step: Array, body: Callable[..., Values], carries: Values) -> Values:
        if is_traced((start, stop, step)):
            return self._traced_loop(start, stop, step, body, carries)
        dtype = np.asarray(start).dtype
        counts = range(int(start), int(stop), int(step)) if step > 0 else range(0)
        if carries and not counts[MAX_UNROLLED:] and not self.unrolling:
            self.unrolling = True
            while counts and _are_known_integers(carries):
                carries, counts = body(dtype.type(counts[0]), *carries), counts[1:]
            self.unrolling = False
        if not counts[1:]:
            return tuple(body(dtype.type(counts[0]), *carries) if counts else carries)
        if self.stop is not None and self.unwatched * int(counts[-1] - counts[0]) // counts.step > MAX_UNWATCHED:
            return self._traced_loop(dtype.type(counts[0]), stop, step, body, carries)
        with self._carrying(len(counts)) as carrier:

            def iteration(carry: tuple[Array, State], _: None) -> tuple[tuple[Array, State], None]:
                i, state = carry
                return (i + dtype.type(step), carrier.pack(body(i, *carrier.unpack(state)))), None

            (_, state), _ = lax.scan(iteration, (dtype.type(counts[0]), carrier.pack(carries)), length=len(counts))
            return carrier.unpack(state)

    def scan(self, body: Callable[..., Any], carries: Values, rows: Any, length: int | None, reverse: bool) -> Any:
        with self._carrying() as carrier:

            def iteration(carry: tuple[Values, State], row: Any) -> Any:
                carrier.unpack(carry[1])
                carries, written = body(carry[0], row)
                return (carries, carrier.pack(())), written

            (carries, state), written = lax.scan(iteration, (carries, carrier.pack(())), rows, length, reverse)
            carrier.unpack(state)
            return carries, written

    def _traced_loop(
        self, start: Array, stop: Array, step: Array, body: Callable[..., Values], carries: Values
    ) -> Values:
        start = jnp.asarray(start)
        stop, step = jnp.asarray(stop, start.dtype), step if is_traced(step) else start.dtype.type(step)

        def iteration(i: Array, *carries: Array) -> Values:
            after = i + step
            if is_traced(step) or step != 1:  # A step that overflows, or is not positive, ends the loop.
                after = jnp.where(after > i, after, stop)
            return after, *body(i, *carries)

        repeat = self.repeat if self.unwatched else self._while  # An inner loop that is sure to end need not watch.
        return repeat(lambda i, *_: i < stop, iteration, (start, *carries))[1:]

    def repeat(self, proceed: Callable[..., Array], body: Callable[..., Values], carries: Values) -> Values:
        if self.stop is None:
            return self._while(proceed, body, carries)
        return self._while(
            lambda tick, *carries: proceed(*carries) & is_off(self.stop, tick),
            lambda tick, *carries: (tick + np.uint8(1), *body(*carries)),
            (np.uint8(0), *carries),
        )[1:]

    def _while(self, proceed: Callable[..., Array], body: Callable[..., Values], carries: Values) -> Values:
        with self._carrying(0) as carrier:
            state = lax.while_loop(
                lambda state: self.assertions.holding(proceed(*carrier.unpack(state))),
                lambda state: carrier.pack(body(*carrier.unpack(state))),
                carrier.pack(carries),
            )
            return carrier.unpack(state)

    @contextmanager
    def apart(self) -> Iterator[None]:
        around, self.is_apart = self.is_apart, True
        try:
            yield
        finally:
            self.is_apart = around

    # Memory and output.

    def allocate(self, shape: Sequence[Array], element: Type, scoped: bool = False) -> Cell:
        shape = (*map(int, self.concrete(shape)), *element.lanes)
        self.fail_if(any(size < 0 for size in shape), "allocates the shape {}, which has a negative size.", shape)
        check_size(shape, element.dtype)
        self.scratch.append(Cell(jnp.zeros(shape, element.dtype)))
        return self.scratch[-1]

    def hold(self, variable: Variable) -> Cell:
        type, contents, constant = variable
        if contents is None:
            contents = np.broadcast_to(type.dtype.type(0), type.static_shape)
        elif type.layout is None:
            contents = self.weights.of(contents)
        return laid_out(contents, type, partial(Cell, read_only=constant))

    def free(self, memref: Cell) -> None:
        pass

    def _check_bounds(self, memref: Cell, indices: Sequence[Array], verb: str) -> None:
        if indices and self.op not in self.checked:
            outside = reduce(or_, [(i < 0) | (i >= size) for i, size in zip(indices, memref.shape, strict=False)])
            place = ", ".join("{}" for _ in indices)
            self.undefined_if(outside, f"{verb} [{place}], out of bounds of the shape {memref.shape}.", *indices)

    def load(self, memref: Cell, indices: Sequence[Array] = ()) -> Array:
        if not indices:
            return memref.value
        self._check_bounds(memref, indices, "reads")
        lanes = memref.shape[len(indices) :]
        if 0 in memref.shape:  # In a loop that will not run.
            return np.zeros(lanes, memref.dtype)[()]
        if memref.allocation is not memref:
            return memref.element(indices).value
        start, sizes = _with_lanes(indices, lanes), (1,) * len(indices) + lanes
        return lax.dynamic_slice(memref.value, start, sizes, allow_negative_indices=False).reshape(lanes)

    def store(self, memref: Cell, value: Array, indices: Sequence[Array] = ()) -> None:
        if memref.read_only:
            is_global = any(each.allocation is memref.allocation for each in self.variables.values())
            raise RunError(f"writes to {'a constant global' if is_global else 'an argument that is marked read-only'}.")
        self._check_bounds(memref, indices, "writes")
        memref.allocation.changed, value = True, jnp.asarray(value, memref.dtype)
        if not indices:
            memref.value = jnp.broadcast_to(value, memref.shape)
        elif memref.allocation is not memref:
            memref.element(indices).value = value
        elif 0 not in memref.shape:
            element, start = value.reshape((1,) * len(indices) + value.shape), _with_lanes(indices, value.shape)
            memref.value = lax.dynamic_update_slice(memref.value, element, start, allow_negative_indices=False)

    def load_at(self, memref: Cell, where: Array) -> Array:
        return jnp.asarray(memref.value).at[where].get(mode="clip")

    def store_at(self, memref: Cell, value: Array, where: Array) -> None:
        old = jnp.asarray(memref.value)
        is_whole = np.shape(value) == old.shape and type(where) is tuple and all(type(x) is slice for x in where)
        # JAX makes that a scatter without indices, and XLA ends the process if the result is then reversed.
        self.store(memref, jnp.asarray(value, old.dtype)[where] if is_whole else old.at[where].set(value))

    def print(self, format: Callable[..., str], *values: Array) -> None:
        if self.is_apart:
            raise needs_reference("prints on each device")
        op, self.prints = self.op, True

        def show(live: Array, values: Values) -> None:
            try:
                if live:
                    self.write(format, thaw(values))
            except Exception as error:  # Raised inside XLA, it would break every print that follows in this process.
                sys.stdout.write(f"{blame(op, error)}\n")

        live = np.True_ if self.stop is None else is_off(self.stop, 0)
        call_host(show, self.assertions.holding(live), freeze(values, ARRAYS), ordered=True)

    def write(self, format: Callable[..., str], values: Sequence[Array]) -> None:
        """Called at run time, with NumPy values."""
        sys.stdout.write(format(*values))


class _Carrier:
    """Carries memory and values into one traced loop or branch, and out again."""

    def __init__(self, cells: list[Cell]) -> None:
        self.cells = cells
        self.outlines: set[Hashable] = set()

    def contents(self) -> list[Array]:
        return [cell.value for cell in self.cells]

    def pack(self, values: Values) -> State:
        frozen = freeze(tuple(map(compact, values)))
        self.outlines.add(outline(frozen))
        if len(self.outlines) > 1:
            has_memref = any(isinstance(leaf, Cell) for leaf in jax.tree.leaves(values))
            raise needs_reference(f"gives {'a memref or ' if has_memref else ''}a shape that depends on the path taken")
        return frozen, self.contents()

    def unpack(self, state: State) -> Values:
        frozen, contents = state
        for cell, value in zip(self.cells, contents, strict=True):
            cell.value = value
        return tuple(thaw(frozen))


def _with_lanes(indices: Sequence[Array], lanes: Sequence[int]) -> Sequence[Array]:
    """Where an element starts in a memref's array, which has more dimensions if the elements are vectors."""
    return (*indices, *np.zeros(len(lanes), np.int64))


def _stays_small(step: Step) -> bool:
    """Integer results of dynamic size count as small, since shapes are made of them."""
    if step.elements == float("inf"):
        return all(getattr(result.type.scalar.storage, "kind", "i") in "biu" for result in step.op.results)
    return step.elements <= SMALL or "constant" in step.traits


def _are_known_integers(values: Values) -> bool:
    leaves = jax.tree.leaves(values)
    return is_small_and_known(leaves) and all(np.asarray(leaf).dtype.kind in "biu" for leaf in leaves)
