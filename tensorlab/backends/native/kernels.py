"""A function as the LLVM IR of a kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from tensorlab.backends.native import memory
from tensorlab.backends.native.context import RUN, Context, Place, Routine
from tensorlab.backends.native.numbers import in_memory, literal
from tensorlab.backends.native.statements import emit, is_oversized
from tensorlab.backends.native.values import evaluate
from tensorlab.backends.native.writer import Register, Unit, constant
from tensorlab.ir import UNIT, DenseAttr, Location, Module, Op, RunError, Type, UnsupportedError
from tensorlab.loops import Buffer, Declare, Expr, Loop, Nest, Store, Var, Whole
from tensorlab.loops.arithmetic import all_of, compare
from tensorlab.loops.bounds import MAX_SIZE
from tensorlab.loops.memrefs import view_of
from tensorlab.loops.pairs import as_pairs
from tensorlab.loops.statements import buffers_in, reads_of, writes_of

MAX_UNROLLED_NESTS = 24
"""LLVM unrolls short loops whole. That makes the many nests of a network 30 times as long, and as slow to compile."""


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
    sizes: list[tuple[int, int]]
    """The arguments' axes whose sizes it learns as it runs, from an array that follows the arguments."""
    weights: list[DenseAttr]
    """The large constants, whose buffers it takes last."""
    unsized: dict[int, tuple[np.dtype[np.generic], Location]]
    """The results whose shapes it learns as it runs. It makes their memory, and outputs the address and the sizes."""


def generate(module: Module, given: Nest) -> Kernel:
    location, nest = given.function.location, as_pairs(given)
    unit = Unit(unrolls=sum(isinstance(each, Loop) for each in nest.body) <= MAX_UNROLLED_NESTS)
    c = Context(f := Routine(unit, f"void @kernel({RUN})"))
    writes = writes_of(nest.body)
    used = writes.union(reads_of(nest.body), buffers_in(nest.results), *(result.reads for result in nest.results))
    written = [at for at, argument in enumerate(nest.arguments) if argument in writes]
    outputs = [_layout(given, result) for result in given.results]
    unsized = {at: x.buffer for at, x in enumerate(nest.results) if isinstance(x, Whole) and _is_unsized(x.buffer)}
    sizes = _open_sizes(nest)

    def buffer_of(is_result: bool, at: int) -> Register:
        return f.service("buffer", "ptr", constant(is_result), constant(at))

    for number, size in enumerate(sizes.values()):
        c.known[size] = f.load(f.offset(buffer_of(False, len(nest.arguments)), "i64", number), "i64")
        c.learn(all_of([compare("sge", size, 0), compare("sle", size, MAX_SIZE)]))
    for at, argument in enumerate(nest.arguments):
        if isinstance(argument, Var):
            c.known[argument] = evaluate(c, _variable_at(c, buffer_of(False, at), argument.type)[()])
            continue
        in_memory(argument.element)
        pointer = buffer_of(True, len(outputs)) if at in written else buffer_of(False, at)
        c.places[argument] = memory.place_at(c, pointer, argument.shape)
        if at in written:
            outputs.append(_layout(given, Whole(cast(Buffer, given.arguments[at]))))
    weights: list[DenseAttr] = []

    def address_of(contents: DenseAttr) -> Register:
        if not contents.is_large:
            return unit.data(contents.data.tobytes())
        weights.append(contents)
        return buffer_of(False, len(nest.arguments) + bool(sizes) + len(weights) - 1)

    for buffer in sorted(used, key=lambda each: each.name or ""):
        if buffer.home == "global":
            _global(c, module[str(buffer.name)], buffer, buffer in writes, address_of, location)
    targets = [buffer_of(True, at) for at in range(len(nest.results))]
    body = list(nest.body)
    for result, target in zip(nest.results, targets, strict=True):
        if not isinstance(result, Whole):  # As a statement, it keeps the memory that it reads from being freed.
            body.append(Store(_variable_at(c, target, result.type), (), result, location=location))
        elif result.buffer not in c.places and not _is_unsized(result.buffer):
            # It is built where the caller will find it.
            c.places[result.buffer] = memory.place_at(c, target, result.buffer.shape)

    c.is_in_parts = is_oversized(nest.body)
    emit(c, tuple(body))

    for at, (result, target) in enumerate(zip(nest.results, targets, strict=True)):
        if isinstance(result, Whole) and at not in unsized and (source := c.places[result.buffer].pointer) != target:
            memory.copy(c, source, target, result.buffer)
    ranks = {at: len(view_of(given.results[at]).shape) for at in unsized}  # A pair has one more axis.
    _hand_over(c, {targets[at]: (buffer, ranks[at]) for at, buffer in unsized.items()}, location)
    f.finish()
    at_risk = [at for at in written if nest.arguments[at] in f.at_risk]
    is_long = any(isinstance(each, Routine) and each.listens for each in unit.functions)
    made = {at: (given.results[at].type.dtype, _origin(nest, buffer)) for at, buffer in unsized.items()}
    return Kernel(str(unit), outputs, written, at_risk, is_long, list(sizes), weights, made)


def _open_sizes(nest: Nest) -> dict[tuple[int, int], Expr]:
    arrays = [(at, each) for at, each in enumerate(nest.arguments) if isinstance(each, Buffer)]
    return {(at, axis): size for at, each in arrays for axis, size in enumerate(each.shape) if size.number is None}


def _is_unsized(buffer: Buffer) -> bool:
    return any(size.number is None for size in buffer.shape)


def _hand_over(c: Context, results: dict[Register, tuple[Buffer, int]], location: Location) -> None:
    """Gives the caller the block of each result, and as many sizes as its rank.

    One that is an argument, or is given twice, is copied first.
    """
    f, places = c.f, list[Place]()
    for buffer, _ in results.values():
        if not (place := c.places[buffer]).holder or place in places:
            memory.declare(c, copy := Buffer(None, buffer.element, place.shape), location)
            memory.copy(c, place.pointer, c.places[copy].pointer, buffer)
            place = c.places[copy]
        places.append(place)
    for (target, (_, rank)), place in zip(results.items(), places, strict=True):
        assert place.holder
        for at, x in enumerate([f.load(place.holder, "ptr"), *(evaluate(c, size) for size in place.shape[:rank])]):
            f.store(x, f.offset(target, "i64", at))
        f.store(Register("null", "ptr"), place.holder)


def _origin(nest: Nest, buffer: Buffer) -> Location:
    made = (each.location for each in nest.body if isinstance(each, Declare) and each.buffer is buffer)
    return next(made, nest.function.location)


def _variable_at(c: Context, pointer: Register, type: Type) -> Buffer:
    c.places[variable := Buffer(None, type)] = memory.place_at(c, pointer, ())
    return variable


def _layout(nest: Nest, result: Expr) -> tuple[tuple[int, ...], np.dtype[np.generic]]:
    if not isinstance(result, Whole):
        in_memory(getattr(result.type, "part", result.type))
        return (), result.type.dtype
    buffer, location = result.buffer, _origin(nest, result.buffer)
    if _is_unsized(buffer):
        return (1 + len(buffer.shape),), np.dtype(np.int64)
    shape = tuple(size.number or 0 for size in buffer.shape)
    if min(shape, default=0) < 0:
        raise RunError(f"this allocates the shape {shape}, which has a negative size.", location)
    if buffer.is_local:
        memory.require_small(buffer, location)
    return shape, buffer.element.dtype


def _global(
    c: Context,
    op: Op,
    buffer: Buffer,
    is_written: bool,
    address_of: Callable[[DenseAttr], Register],
    location: Location,
) -> None:
    """Each run starts from the initial value, so a global that is written is a local with a copy of it."""
    initial = op.attr("initial_value")
    if not (initial is UNIT or isinstance(initial, DenseAttr)):
        raise UnsupportedError(f"the contents of @{buffer.name} are not in this module.", op.location)
    if is_written and op["constant"]:
        raise RunError(f"the function writes to the constant global @{buffer.name}.", location)
    memory.require_small(buffer, op.location)
    if isinstance(initial, DenseAttr) and not (initial.is_splat or is_written):
        c.places[buffer] = memory.place_at(c, address_of(initial), buffer.shape)
        return
    memory.declare(c, buffer, op.location)
    if isinstance(initial, DenseAttr) and initial.is_splat:  # Spelled out, it could outgrow the machine's memory.
        parts = np.ravel(initial.data.flat[0]).view(buffer.element.dtype)
        memory.fill(c, buffer, *(literal(part, buffer.element) for part in parts))
    elif isinstance(initial, DenseAttr):
        memory.copy(c, address_of(initial), c.places[buffer].pointer, buffer)
