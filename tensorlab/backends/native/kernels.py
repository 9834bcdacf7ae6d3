"""A function, for arguments of known shapes, as the LLVM IR of a kernel."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tensorlab.backends.native import memory
from tensorlab.backends.native.context import RUN, Context, Routine
from tensorlab.backends.native.numbers import in_memory, literal
from tensorlab.backends.native.statements import emit
from tensorlab.backends.native.values import evaluate
from tensorlab.backends.native.writer import Register, Unit, constant
from tensorlab.ir import UNIT, DenseAttr, Location, Module, RunError, Type, UnsupportedError
from tensorlab.loops import Buffer, Declare, Expr, Nest, Store, Var, Whole
from tensorlab.loops.statements import buffers_in, reads_of, writes_of


class Kernel(NamedTuple):
    """It takes a buffer for each argument. It fills one for each result, and then one for each written argument."""

    source: str
    outputs: list[tuple[tuple[int, ...], np.dtype[np.generic]]]
    written: list[int]
    """XLA starts each of these outputs as a copy of its argument, or as the argument itself if that was donated."""
    at_risk: list[int]
    """The arguments that a failure may leave half written."""
    is_long: bool
    """Whether it listens for Ctrl-C."""


def generate(module: Module, nest: Nest) -> Kernel:
    """The nest's arguments have constant shapes."""
    unit, location = Unit(), nest.function.location
    c = Context(f := Routine(unit, f"void @kernel({RUN})"))
    writes = writes_of(nest.body)
    used = writes.union(reads_of(nest.body), buffers_in(nest.results), *(result.reads for result in nest.results))
    written = [at for at, argument in enumerate(nest.arguments) if argument in writes]
    outputs = [_layout(nest, result) for result in nest.results]

    def buffer_of(is_result: bool, at: int) -> Register:
        return f.service("buffer", "ptr", constant(is_result), constant(at))

    for at, argument in enumerate(nest.arguments):
        if isinstance(argument, Var):
            c.known[argument] = evaluate(c, _variable_at(c, buffer_of(False, at), argument.type)[()])
            continue
        in_memory(argument.element)
        pointer = buffer_of(True, len(outputs)) if at in written else buffer_of(False, at)
        c.places[argument] = memory.place_at(c, pointer, argument.shape)
        outputs += [_layout(nest, Whole(argument))] * (at in written)
    for buffer in sorted(used, key=lambda each: each.name or ""):
        if buffer.home == "global":
            _global(c, module, buffer, buffer in writes, location)
    targets = [buffer_of(True, at) for at in range(len(nest.results))]
    body = list(nest.body)
    for result, target in zip(nest.results, targets, strict=True):
        if not isinstance(result, Whole):  # As a statement, it keeps the memory that it reads from being freed.
            body.append(Store(_variable_at(c, target, result.type), (), result, location=location))
        elif result.buffer not in c.places:  # It is built where the caller will find it.
            c.places[result.buffer] = memory.place_at(c, target, result.buffer.shape)

    emit(c, tuple(body))

    for result, target in zip(nest.results, targets, strict=True):
        if isinstance(result, Whole) and (source := c.places[result.buffer].pointer) != target:
            memory.copy(c, source, target, result.buffer)
    f.finish()
    at_risk = [at for at in written if nest.arguments[at] in f.at_risk]
    is_long = any(isinstance(each, Routine) and each.listens for each in unit.functions)
    return Kernel(str(unit), outputs, written, at_risk, is_long)


def _variable_at(c: Context, pointer: Register, type: Type) -> Buffer:
    c.places[variable := Buffer(None, type)] = memory.place_at(c, pointer, ())
    return variable


def _layout(nest: Nest, result: Expr) -> tuple[tuple[int, ...], np.dtype[np.generic]]:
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
    initial = op.attr("initial_value")
    if not (initial is UNIT or isinstance(initial, DenseAttr)):
        raise UnsupportedError(f"the contents of @{buffer.name} are not in this module.", op.location)
    if is_written and op["constant"]:
        raise RunError(f"the function writes to the constant global @{buffer.name}.", location)
    memory.require_small(buffer, op.location)
    if isinstance(initial, DenseAttr) and not (initial.is_splat or is_written):
        c.places[buffer] = memory.place_at(c, c.f.unit.data(initial.data.tobytes()), buffer.shape)
        return
    memory.declare(c, buffer, op.location)
    if isinstance(initial, DenseAttr) and initial.is_splat:  # Spelled out, it could outgrow the machine's memory.
        memory.fill(c, buffer, literal(initial.data.flat[0], buffer.element))
    elif isinstance(initial, DenseAttr):
        memory.copy(c, c.f.unit.data(initial.data.tobytes()), c.places[buffer].pointer, buffer)
