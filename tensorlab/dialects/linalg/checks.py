"""What the verifier asks of every structured op."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects.linalg.structure import Indexing, is_array, loop_places, shape_of
from tensorlab.ir import Op, Shape, TensorType, Type, Value, VerifyError, counted, listed, require, types_of
from tensorlab.ir.affine import Dim
from tensorlab.ir.affine_maps import AffineMap


def infer_results(outputs: Sequence[Value]) -> tuple[Type, ...]:
    """An output that is a tensor gives a result. One that is a memref is written."""
    return tuple([output.type for output in outputs if isinstance(output.type, TensorType)])


def verify_results(op: Op, wanted: tuple[Type, ...]) -> None:
    """Exactly, where inference would allow a size to be `?` on one side."""
    if (given := types_of(op.results)) != wanted:
        raise VerifyError(f"gives its tensor outputs, {listed(wanted)}, but is written as giving {listed(given)}.")


def verify_indexing(types: tuple[Type, ...], indexing: Indexing) -> None:
    maps, loops = indexing.maps, len(indexing.iterators)
    kinds = {type(each) for each in types if is_array(each)}
    require(len(kinds) == 1 or not types, "needs either tensors or memrefs among its operands, and not both.")
    require(len(maps) == len(types), f"has {counted(len(types), 'operand')}, but indexing maps for {len(maps)}.")
    for number, (each, map) in enumerate(zip(types, maps, strict=True)):
        require(not map.symbols, f"cannot have symbols in its indexing map #{number}.")
        require(map.dims == loops, f"has {counted(loops, 'loop')}, but its indexing map #{number} takes {map.dims}.")
        if len(map.results) != len(shape_of(each)):
            raise VerifyError(f"has {counted(len(map.results), 'subscript')} in its map #{number}, for {each}.")
    places, shapes = loop_places(maps), [shape_of(each) for each in types]
    for loop in range(loops):
        require(maps and places[loop], f"has no size for the loop d{loop}: no subscript is that loop alone.")
    sizes = [shapes[operand][axis] for (operand, axis), *_ in places]
    if None not in sizes and (fault := _misfit(maps, shapes, [size or 0 for size in sizes])):
        raise VerifyError(fault)


def _misfit(maps: Sequence[AffineMap], shapes: Sequence[Shape], sizes: Sequence[int]) -> str | None:
    """Why loops of these sizes do not fit the operands. As in MLIR, only the first and last points are tried."""
    first, last = [0] * len(sizes), [size - 1 for size in sizes]
    for number, (map, shape) in enumerate(zip(maps, shapes, strict=True)):
        for axis, (subscript, size) in enumerate(zip(map.results, shape, strict=True)):
            if not size:
                continue
            place = f"dimension {axis} of its operand #{number}"
            if isinstance(subscript, Dim):
                if sizes[subscript.position] != size:
                    return f"needs {place} to be {sizes[subscript.position]}, as its loop {subscript} is, not {size}."
                continue
            for reached in subscript.evaluate(first), subscript.evaluate(last):
                if not 0 <= reached < size:
                    return f"reaches the index {reached} with {subscript} in {place}, which has the size {size}."
    return None
