"""A structured op as a nest of loops. On tensors, the loops carry the outputs and replace one element at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tensorlab.conversions.building import Values, scf_loop
from tensorlab.dialects.affine.bindings import Binding
from tensorlab.dialects.linalg.structure import (
    LOOP_NAMES,
    PARALLEL,
    REDUCTION,
    STRUCTURE,
    Structure,
    is_array,
    loop_places,
    loop_sizes,
    structure_of,
)
from tensorlab.dialects.tensor.sizes import Size, empty, require_equal, sizes_of
from tensorlab.ir import Builder, MemRefType, Op, ShapedType, TensorType, Value, index, types_of
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.passes.linalg.bodies import iteration, subscript, whole_outputs
from tensorlab.rewrite import OpRule


def as_loops(op: Op, builder: Builder) -> Values:
    structure = structure_of(op)
    assert structure
    shapes, first_output = [sizes_of(builder, operand) for operand in structure.operands], len(structure.inputs)
    sizes, outputs = _agreed_sizes(builder, structure, shapes), list(structure.outputs)
    for at, is_whole in enumerate(whole_outputs(structure.body, structure.maps, len(op.results))):
        if is_whole:  # Its old elements need not be copied.
            outputs[at] = empty(builder, outputs[at].type, shapes[first_output + at])
    return loops_for(op, builder, structure._replace(outputs=tuple(outputs)), sizes)


def loops_for(op: Op, builder: Builder, structure: Structure, sizes: Sequence[Size]) -> Values:
    """The loops of a structure, with these lengths. Their results are like those of `op`, which they replace."""
    operands, body, first_output = structure.operands, structure.body, len(structure.inputs)
    outputs = structure.outputs if op.results else ()
    is_affine, names = all(isinstance(size, int) for size in sizes), _loop_names(op, structure)
    access = partial(_access, builder, is_affine)

    def innermost(point: Values, carried: Values) -> Values:
        arrays = (*structure.inputs, *carried) if op.results else operands

        def element(at: int) -> Value:
            return access([arrays[at]], structure.maps[at], point).result if is_array(arrays[at].type) else arrays[at]

        new = iteration(builder, body, element, point.__getitem__)
        rows = zip(new, arrays[first_output:], structure.maps[first_output:], strict=True)
        return [result for value, array, map in rows for result in access([value, array], map, point).results]

    def nest(point: Values, carried: Values) -> Values:
        if (depth := len(point)) == len(sizes):
            return innermost(point, carried)
        if op.results and sizes[depth] == 1:  # It would only stand between the loops that a schedule wants to swap.
            return nest([*point, builder.constant(0, index)], carried)
        args = [Value(index, names[depth]), *(Value(result.type, result.name) for result in op.results)]
        loop = _affine_loop if is_affine else scf_loop  # An open size may not be an affine symbol.
        return loop(builder, sizes[depth], args, carried, lambda i, *carried: nest([*point, i], carried))

    return outputs if 0 in sizes else nest([], outputs)


AS_LOOPS = OpRule("structured-op-to-loops", STRUCTURE.__contains__, as_loops)


def _agreed_sizes(builder: Builder, structure: Structure, shapes: Sequence[Sequence[Size]]) -> list[Size]:
    """Each loop's length. All the axes that its variable indexes by itself must have that size."""
    sizes = loop_sizes(structure, shapes)
    for size, places in zip(sizes, loop_places(structure.maps), strict=True):
        for operand, axis in places:
            require_equal(builder, size, shapes[operand][axis])
    return sizes


def _loop_names(op: Op, structure: Structure) -> Sequence[str]:
    """As in a matrix product, unless the op names its loops."""
    if LOOP_NAMES in op.attrs and len(op[LOOP_NAMES]) == len(structure.iterators):
        return tuple(op[LOOP_NAMES])
    has_reduction = REDUCTION in structure.iterators
    letters = {PARALLEL: iter("ijlmnpq" if has_reduction else "ijklmnpq"), REDUCTION: iter("krstuvw")}
    return [next(letters[kind], "q") for kind in structure.iterators]


def _affine_loop(builder: Builder, size: Size, args: Values, inits: Values, body: Callable[..., Values]) -> Values:
    assert isinstance(size, int)
    bounds = {"lowerBoundMap": AffineMap.constant(0), "upperBoundMap": AffineMap.constant(size), "step": 1}
    region = builder.region(args, body, "affine.yield")
    results: Values = builder.affine.for_([], [], inits, region=region, results=types_of(inits), **bounds)
    return results


def _access(builder: Builder, is_affine: bool, operands: Values, map: AffineMap, point: Values) -> Op:
    """Reads an element of `[array]`, or writes one given `[value, array]`."""
    type, is_read = operands[-1].type, len(operands) == 1
    assert isinstance(type, ShapedType)
    if is_affine and isinstance(type, MemRefType):
        function, indices = Binding(map, tuple(point)).tidied()
        return builder.create(
            "affine.load" if is_read else "affine.store", [*operands, *indices], attrs={"map": function}
        )
    names = ("tensor.extract", "tensor.insert") if isinstance(type, TensorType) else ("memref.load", "memref.store")
    subscripts = [subscript(builder, expr, point.__getitem__) for expr in map.results]
    return builder.create(names[not is_read], [*operands, *subscripts])
