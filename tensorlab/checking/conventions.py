"""How two functions with different signatures stand for each other, as they do before and after bufferisation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from tensorlab.analysis.aliasing import changed_by
from tensorlab.checking.arrays import dims_of
from tensorlab.checking.observation import MAX_STEPS, Arguments, IncomparableError, SignatureError, Subject
from tensorlab.ir import MemRefType, ShapedType, TensorType, Type, compatible_shapes, counted, listed
from tensorlab.ir.effects import is_container

_WRITABLE = "bufferization.writable"


def common_inputs(a: Subject, b: Subject) -> list[Type]:
    """Argument types that suit both. Each subject is told which of its arguments stand for the other's results."""
    for plain, passing in (a, b), (b, a):
        _find_holders(plain, passing)
    if len(a.inputs) != len(b.inputs):
        raise SignatureError(
            f"the first program takes {counted(len(a.inputs), 'argument')}, and the second {len(b.inputs)}."
        )
    # Nobody can see a tensor change, so the buffer that it has become is the callee's to overwrite.
    b.donated = {at for at in range(len(b.inputs)) if _has_become_a_buffer(a, b, at) and _is_writable(a, b, at)}
    a.donated = {at for at in a.holders.values() if at < len(a.inputs) and _has_become_a_buffer(b, a, at)}
    return [_meet(first, second, a, b) for first, second in zip(a.inputs, b.inputs, strict=True)]


def _find_holders(plain: Subject, passing: Subject) -> None:
    """A result that `passing` lacks may be in an extra argument, or in one that it has updated in place."""
    wanted, given, count = plain.signature.results, passing.signature.results, len(plain.signature.inputs)
    extra = passing.signature.inputs[count:]
    buffers = [type for type in extra if isinstance(type, ShapedType) and type.dims is not None]
    in_place = len(wanted) - len(given) - len(extra)
    if in_place < 0 or len(buffers) < len(extra) or len(passing.signature.inputs) < count:
        return
    holders = _updated_in_place(plain, passing, in_place) if in_place else {}
    if len(holders) != in_place:
        return
    rest = [at for at in range(len(wanted)) if at not in holders]
    passed = _passed_out([wanted[at] for at in rest], given)
    passing.holders = holders | {rest[at]: position for position, at in enumerate(passed, count)}
    passing.destinations = buffers
    if not all(type.is_static for type in buffers):
        passing.destination_shapes = partial(_shapes_of_results, plain, [rest[at] for at in passed], buffers)


def _passed_out(wanted: Sequence[Type], given: Sequence[Type]) -> list[int]:
    """The positions of those that are not given: all the arrays, as in MLIR, or else the last."""
    arrays = [at for at, type in enumerate(wanted) if isinstance(type, ShapedType)]
    are_all_arrays = len(arrays) == len(wanted) - len(given) and not any(isinstance(t, ShapedType) for t in given)
    return arrays if are_all_arrays else list(range(len(given), len(wanted)))


def _updated_in_place(plain: Subject, passing: Subject, count: int) -> dict[int, int]:
    """For that many results, the argument that holds each. Empty if there is none that could."""
    function, inputs = plain.signature.function, passing.signature.inputs[: len(plain.signature.inputs)]
    origins = {op.result: op.operands[0] for op in function.walk() if "cast" in op.decl.traits and op.operands}
    positions = {arg: at for at, arg in enumerate(function.body.args)}
    ends = [block.terminator for block in function.blocks if not block.terminator.successors]
    changed, candidates = _changed_arguments(passing), dict[int, list[int]]()
    for at, type in enumerate(plain.signature.results):
        returned = {positions.get(origins.get(end.operands[at], end.operands[at])) for end in ends}
        is_known = len(returned) == 1 and None not in returned
        places = [place for place in returned if place is not None] if is_known else sorted(changed)
        if isinstance(type, TensorType) or is_known:
            fitting = [place for place in places if place < len(inputs) and isinstance(inputs[place], MemRefType)]
            candidates[at] = [place for place in fitting if _fits(type, inputs[place])]
    candidates = {at: places for at, places in candidates.items() if places}
    if len(candidates) > count or (len(candidates) == count and any(len(each) > 1 for each in candidates.values())):
        raise IncomparableError(
            f"one program has {counted(count, 'result')} fewer, and it is not clear which of its arguments hold those."
        )
    return {at: places[0] for at, places in candidates.items()}


def _changed_arguments(subject: Subject) -> set[int]:
    """Those that the function may write, also through a view or in a call."""
    function = subject.signature.function
    sources = {arg: {at} for at, arg in enumerate(function.body.args) if isinstance(arg.type, MemRefType)}
    changed: set[int] = set()
    for op in function.walk():
        used = {at for operand in op.operands for at in sources.get(operand, ())}
        made = (*op.results, *(arg for block in op.blocks for arg in block.args))
        sources.update((value, used) for value in made if isinstance(value.type, MemRefType))
        if not is_container(op):
            changed.update(at for memref in changed_by(op) for at in (sources.get(memref, ()) if memref else used))
    return changed


def _shapes_of_results(
    subject: Subject, positions: Sequence[int], buffers: Sequence[ShapedType], args: Arguments
) -> list[tuple[int, ...]]:
    """Only the program that returns them can tell."""
    outputs = subject.observe(args, MAX_STEPS).outputs
    shapes = [np.shape(outputs.get(f"result {at}", 0)) for at in positions]
    return [
        shape if compatible_shapes(shape, type.dims) else tuple(size or 0 for size in type.dims or ())
        for shape, type in zip(shapes, buffers, strict=True)
    ]


def _has_become_a_buffer(a: Subject, b: Subject, at: int) -> bool:
    return isinstance(a.inputs[at], TensorType) and isinstance(b.inputs[at], MemRefType)


def _is_writable(a: Subject, b: Subject, at: int) -> bool:
    marks = (attr.value[at] for each in (a, b) if (attr := each.signature.function.attrs.get("arg_attrs")))
    return all(mark.get(_WRITABLE, True) for mark in marks)


def _fits(first: Type, second: Type) -> bool:
    return first.scalar is second.scalar and compatible_shapes(dims_of(first), dims_of(second))


def _meet(first: Type, second: Type, a: Subject, b: Subject) -> Type:
    dims = dims_of(first), dims_of(second)
    if not _fits(first, second):
        raise SignatureError(f"no arguments suit both programs: they take {listed(a.inputs)} and {listed(b.inputs)}.")
    if not isinstance(first, ShapedType) or dims[1] is None:
        return first
    if dims[0] is None:
        return first.with_shape(dims[1])
    return first.with_shape(y if x is None else x for x, y in zip(dims[0], dims[1], strict=True))
