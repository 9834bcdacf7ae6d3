"""A function, for arguments of known shapes, as the LLVM IR of a kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tensorlab.analysis.nests import Buffer, Declare, Expr, Nest, Var, Whole
from tensorlab.backends.native import memory
from tensorlab.backends.native.context import RUN, Context, Routine
from tensorlab.backends.native.numbers import in_memory
from tensorlab.backends.native.statements import emit
from tensorlab.backends.native.values import evaluate, load, store
from tensorlab.backends.native.writer import Register, Unit, constant
from tensorlab.ir import Location, Module, RunError, UnsupportedError


class Kernel(NamedTuple):
    """It takes a buffer for each argument. It fills one for each result, and then one for each written argument."""

    source: str
    outputs: list[tuple[tuple[int, ...], np.dtype[Any]]]
    written: list[int]
    """XLA starts each of these outputs as a copy of its argument, or as the argument itself if that was donated."""


def generate(module: Module, nest: Nest) -> Kernel:
    """The nest's arguments have constant shapes."""
    unit, location = Unit(), nest.function.location
    c = Context(f := Routine(unit, f"void @kernel({RUN})"))
    writes = frozenset().union(*(statement.writes for statement in nest.body))
    reads = writes.union(*(each.reads for each in nest.body), (x.buffer for x in nest.results if isinstance(x, Whole)))
    written = [at for at, argument in enumerate(nest.arguments) if argument in writes]
    outputs = [_layout(nest, result) for result in nest.results]

    def buffer_of(is_result: bool, at: int) -> Register:
        return f.service("buffer", "ptr", constant(is_result), constant(at))

    for at, argument in enumerate(nest.arguments):
        if isinstance(argument, Var):
            c.known[argument] = load(c, _scalar(c, argument, buffer_of(False, at)))
            continue
        in_memory(argument.element)
        pointer = buffer_of(True, len(outputs)) if at in written else buffer_of(False, at)
        c.places[argument] = memory.place_at(c, pointer, argument.shape)
        outputs += [_layout(nest, Whole(argument))] * (at in written)
    for buffer in sorted(reads.union(*(x.reads for x in nest.results)), key=lambda each: each.name or ""):
        if buffer.home == "global":
            _global(c, module, buffer, buffer in writes, location)
    targets = [buffer_of(True, at) for at in range(len(nest.results))]
    for result, target in zip(nest.results, targets, strict=True):
        if isinstance(result, Whole) and result.buffer not in c.places:  # It is built where the caller will find it.
            c.places[result.buffer] = memory.place_at(c, target, result.buffer.shape)

    emit(c, nest.body)

    for result, target in zip(nest.results, targets, strict=True):
        if not isinstance(result, Whole):
            store(c, _scalar(c, result, target), evaluate(c, result))
        elif (source := c.places[result.buffer].pointer) != target:
            memory.copy(c, source, target, result.buffer)
    f.finish()
    return Kernel(str(unit), outputs, written)


def _scalar(c: Context, like: Expr, pointer: Register) -> Any:
    return memory.flat(c, Buffer(None, like.type), memory.place_at(c, pointer, ()), constant(0))


def _layout(nest: Nest, result: Expr) -> tuple[tuple[int, ...], np.dtype[Any]]:
    if not isinstance(result, Whole):
        in_memory(result.type)
        return (), result.type.dtype
    buffer = result.buffer
    made = [each.location for each in nest.body if isinstance(each, Declare) and each.buffer is buffer]
    location = made[0] if made else nest.function.location
    shape = tuple(size.number for size in buffer.shape if size.number is not None)
    if len(shape) < len(buffer.shape):
        message = 'the shape of this result depends on data, and JAX must know it in advance. Use backend="reference".'
        raise UnsupportedError(message, location)
    if min(shape, default=0) < 0:
        raise RunError(f"this allocates the shape {shape}, which has a negative size.", location)
    if buffer.is_local:
        memory.require_small(buffer, location)
    return shape, buffer.element.dtype


def _global(c: Context, module: Module, buffer: Buffer, is_written: bool, location: Location) -> None:
    """Each run starts from the initial value, so a global that is written is a local with a copy of it."""
    op = module[str(buffer.name)]
    initial = getattr(op.attr("initial_value"), "value", None)
    if op.attr("initial_value") is None or (isinstance(initial, str) and initial):
        raise UnsupportedError(f"the contents of @{buffer.name} are not in this module.", op.location)
    if is_written and op["constant"]:
        raise RunError(f"the function writes to the constant global @{buffer.name}.", location)
    memory.require_small(buffer, op.location)
    if not isinstance(initial, np.ndarray | np.generic):
        memory.declare(c, buffer, op.location)
        return
    data = c.f.unit.data(np.broadcast_to(initial, buffer.type.static_shape).tobytes())
    if is_written:
        memory.declare(c, buffer, op.location)
        memory.copy(c, data, c.places[buffer].pointer, buffer)
    else:
        c.places[buffer] = memory.place_at(c, data, buffer.shape)
