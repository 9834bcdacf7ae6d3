"""Ops that make a tensor from sizes and scalars."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from tensorlab.dialects._shaped import is_known, known_shape, shaped, verify_element, verify_sizes, with_sizes
from tensorlab.dialects.tensor.dialect import tensor
from tensorlab.ir import Machine, Op, Values, VerifyError, counted, index, listed, require, types_of
from tensorlab.ir.machine import Array

_MAX_UNROLLED = 16
"""A tensor this small may be a shape, so `generate` computes it in a way that lets it be known while tracing."""


def _shape(machine: Machine, op: Op, sizes: Sequence[Array]) -> tuple[int, ...]:
    type = shaped(op.result)
    return known_shape(machine, with_sizes(type.shape, sizes), type)


def _are_sizes(op: Op, *constants: Array) -> bool:
    count = shaped(op.result).shape.count(None)
    return all(size is not None and size >= 0 for size in constants[len(constants) - count :])


def run_empty(machine: Machine, op: Op, *sizes: Array) -> Array:
    shape = _shape(machine, op, sizes)
    machine.poison_if(np.broadcast_to(True, shape), "has an element that was never set.")
    return np.broadcast_to(op.result.type.dtype.type(0), shape)


tensor.op(
    "empty",
    "A tensor that has only a shape. Each element is poison until it is replaced.",
    operands={"dynamicSizes*": "index"},
    results={"result": "ranked-tensor"},
    traits="may_trap",
    syntax="`(` $dynamicSizes `)` attr-dict `:` type($result)",
    verify=lambda op: verify_sizes(shaped(op.result), op.operands),
    run=run_empty,
    safe=_are_sizes,
)


def _verify_splat(op: Op) -> None:
    verify_element(shaped(op.result), op["input"])
    verify_sizes(shaped(op.result), op["dynamicSizes"])


def _splat(machine: Machine, op: Op, element: Array, *sizes: Array) -> Array:
    shape = _shape(machine, op, sizes)
    return machine.move(lambda element: machine.xp.broadcast_to(element, shape), element)


tensor.op(
    "splat",
    "A tensor whose elements are all the same.",
    operands={"input": "any", "dynamicSizes*": "index"},
    results={"aggregate": "ranked-tensor"},
    traits="may_trap",
    syntax="$input (`[` $dynamicSizes^ `]`)? attr-dict `:` type($aggregate)",
    verify=_verify_splat,
    run=_splat,
    safe=_are_sizes,
)


def _verify_elements(op: Op) -> None:
    type = shaped(op.result)
    require(len(op.operands) == type.size, f"needs {counted(type.size, 'element')}, but has {len(op.operands)}.")
    for element in op.operands:
        verify_element(type, element)


def _gathered(machine: Machine, elements: Sequence[Array], shape: Sequence[int], op: Op) -> Array:
    if not elements:
        return np.zeros(shape, op.result.type.dtype)
    xp = np if all(map(is_known, elements)) else machine.xp
    return xp.asarray(elements).reshape(shape)


def _from_elements(machine: Machine, op: Op, *elements: Array) -> Array:
    shape = _shape(machine, op, ())
    return machine.move(lambda *elements: _gathered(machine, elements, shape, op), *elements)


tensor.op(
    "from_elements",
    "A tensor of the operands, with the last dimension varying fastest.",
    operands={"elements*": "any"},
    results={"result": "static-tensor"},
    traits="pure",
    syntax="$elements attr-dict `:` type($result)",
    verify=_verify_elements,
    run=_from_elements,
)


def verify_element_body(op: Op) -> None:
    """The op's body takes the indices of an element of its result, and yields that element."""
    type, taken, end = shaped(op.result), types_of(op.body.args), op.body.terminator
    if taken != (index,) * type.rank:
        raise VerifyError(f"needs its body to take an index for each dimension of {type}, not {listed(taken)}.")
    require(
        end.operands[0].type is type.element, f"needs its body to yield {type.element}, not {end.operands[0].type}."
    )


def _verify_generate(op: Op) -> None:
    verify_sizes(shaped(op.result), op.operands)
    verify_element_body(op)


def generated(machine: Machine, op: Op, shape: Sequence[int], element: Callable[..., Values]) -> Array:
    """A result for the op, in which each element is what `element` yields for its indices."""
    if (count := math.prod(shape)) <= _MAX_UNROLLED:
        points = product(*(np.arange(size, dtype=np.int64) for size in shape)) if count else ()
        return _gathered(machine, [element(*point)[0] for point in points], shape, op)
    memory = machine.allocate(shape, op.result.type.scalar)

    def fill(*point: Array) -> Values:
        if len(point) < len(shape):
            return machine.loop(np.int64(0), np.int64(shape[len(point)]), np.int64(1), lambda i: fill(*point, i), ())
        machine.store(memory, element(*point)[0], point)
        return ()

    fill()
    return machine.load(memory)


def _generate(machine: Machine, op: Op, *sizes: Array) -> Array:
    return generated(machine, op, _shape(machine, op, sizes), partial(machine.region, op.regions[0]))


tensor.op(
    "generate",
    """A tensor in which each element is what the body yields for its indices.

    The body must not yield poison.
    """,
    operands={"dynamicExtents*": "index"},
    results={"result": "ranked-tensor"},
    regions={"body": "tensor.yield"},
    traits="recursive may_trap",
    syntax="$dynamicExtents $body attr-dict `:` type($result)",
    verify=_verify_generate,
    run=_generate,
    safe=_are_sizes,
)
tensor.op(
    "yield",
    "Gives one element of a `tensor.generate` or a `tensor.pad`.",
    operands={"value": "any"},
    traits="returns pure",
    parents=["tensor.generate", "tensor.pad"],
    syntax="$value attr-dict `:` type($value)",
)
