"""Which open sizes of a function's arguments must be equal, as its structured ops tell.

Random sizes seldom suit `linalg.matmul`, and equal ones cannot show that a pass has taken one size for another.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import cycle

from tensorlab.checking.arrays import dims_of
from tensorlab.checking.values import Shape
from tensorlab.dialects.linalg.structure import Structure, loop_places, loops_in, structure_of
from tensorlab.ir import Block, IntegerAttr, Module, Op, Value
from tensorlab.ir.affine import AffineExpr, Dim
from tensorlab.ir.memory_access import ALLOCATION
from tensorlab.ir.uses import constant_of
from tensorlab.passes.flattening import flattened

Size = Hashable
"""An array and one of its axes, or a value of type `index`."""

_DISTINCT = (3, 5, 2, 4, 7, 6)
_OF_ONE_SHAPE = frozenset({"linalg.softmax", "memref.copy", "bufferization.to_buffer", "bufferization.to_tensor"})


class OpenSizes:
    """Sizes that must be equal form a class, which one of them stands for."""

    def __init__(self, module: Module, entry: str, stated: Sequence[Sequence[int | None]]) -> None:
        """`stated` has the sizes that each argument is already known to have."""
        function = flattened(module, entry)[entry]
        self._parents: dict[Size, Size] = {}
        ops = list(_unconditional(function.body))
        self._definitions = {result: op for op in ops for result in op.results}
        self._windows: list[tuple[Size, AffineExpr, list[Size]]] = []
        """An axis with a subscript such as `2 * i + k`, and the sizes of the loops."""
        for op in ops:
            self._relate(op)
        args = list(zip(function.body.args, stated, strict=False))
        self._stated = stated
        self._axes = [[self._class((arg, axis)) for axis in range(len(dims))] for arg, dims in args]
        known = [*((value, _dims(value)) for value in self._definitions), *args]
        self._fixed = {
            self._class((value, axis)): size
            for value, dims in known
            for axis, size in enumerate(dims)
            if size is not None
        }

    def fitted(self, shapes: Sequence[Shape]) -> list[Shape]:
        """Each class takes the least of its sizes."""
        pairs = (pair for axes, shape in zip(self._axes, shapes, strict=True) for pair in zip(axes, shape, strict=True))
        return self._shapes(dict(sorted(pairs, key=lambda pair: -pair[1])))

    def distinct(self) -> list[Shape]:
        """Each class has a size of its own."""
        classes = dict.fromkeys(each for axes in self._axes for each in axes if each not in self._fixed)
        return self._shapes(dict(zip(classes, cycle(_DISTINCT))))

    def _shapes(self, chosen: dict[Size, int]) -> list[Shape]:
        """An axis grows to hold its windows. Those of later ops come first, since they size the earlier results."""
        sizes = chosen | self._fixed
        for axis, subscript, loops in reversed(self._windows):
            axis, lengths = self._class(axis), [sizes.get(self._class(loop)) for loop in loops]
            if axis in sizes and axis not in self._fixed and all(lengths[loop] for loop in loops_in(subscript)):
                sizes[axis] = max(sizes[axis], int(subscript.evaluate([(length or 1) - 1 for length in lengths])) + 1)
        return [
            tuple(sizes[each] if size is None else size for each, size in zip(axes, dims, strict=True))
            for axes, dims in zip(self._axes, self._stated, strict=True)
        ]

    # What the ops say.

    def _relate(self, op: Op) -> None:
        if structure := structure_of(op):
            self._relate_loops(structure)
            for pair in zip(op.results, structure.outputs, strict=False):
                self._of_one_shape(pair)
        elif op.name in _OF_ONE_SHAPE or op.name.endswith(".cast") or "elementwise" in op.decl.traits:
            self._of_one_shape([value for value in op.operands + op.results if _dims(value)])
        elif op.decl in ALLOCATION or op.name == "tensor.empty":
            open_axes = [axis for axis, size in enumerate(_dims(op.result)) if size is None]
            for axis, size in zip(open_axes, op.operands, strict=False):
                self._join((op.result, axis), size)
        elif op.name in ("tensor.dim", "memref.dim"):
            array, number = op.operands
            if isinstance(constant := constant_of(self._definitions.get(number)), IntegerAttr):
                self._join(op.result, (array, constant.value))

    def _relate_loops(self, structure: Structure) -> None:
        operands = structure.operands
        places = [[(operands[at], axis) for at, axis in each] for each in loop_places(structure.maps)]
        for sizes in places:
            self._join(*sizes)
        for operand, map in zip(operands, structure.maps, strict=True):
            windows = [(axis, each) for axis, each in enumerate(map.results) if not isinstance(each, Dim)]
            self._windows += [((operand, axis), each, [sizes[0] for sizes in places]) for axis, each in windows]

    def _of_one_shape(self, arrays: Sequence[Value]) -> None:
        for axis in range(min(map(len, map(_dims, arrays)), default=0)):
            self._join(*((array, axis) for array in arrays))

    # Union and find.

    def _class(self, size: Size) -> Size:
        while size in self._parents:
            size = self._parents[size]
        return size

    def _join(self, *sizes: Size) -> None:
        first, *others = dict.fromkeys(map(self._class, sizes))
        self._parents.update(dict.fromkeys(others, first))


def _unconditional(block: Block) -> Iterator[Op]:
    """What a branch needs of the sizes does not hold where it is not taken."""
    for op in block.ops:
        yield op
        for inner in op.blocks if "loop" in op.decl.traits else ():
            yield from _unconditional(inner)


def _dims(value: Value) -> Sequence[int | None]:
    return dims_of(value.type) or ()
