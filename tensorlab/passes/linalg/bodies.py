"""Copying the body of a structured op to where one of its iterations is to run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from tensorlab.dialects.linalg.structure import loops_in
from tensorlab.ir import UNKNOWN, Block, Builder, Cloner, Location, Value
from tensorlab.ir.affine import AffineExpr, Dim
from tensorlab.ir.affine_maps import AffineMap


def used_arguments(body: Block) -> list[bool]:
    """For each operand, whether the body looks at its element."""
    used = {operand for op in body.walk() for operand in op.operands}
    return [arg in used for arg in body.args]


def iteration(
    builder: Builder, body: Block, element: Callable[[int], Value], index: Callable[[int], Value]
) -> list[Value]:
    """Adds a copy of the body, and gives what it yields. It asks only for the elements and the indices that it uses."""
    *ops, end = body.ops

    def relocate(location: Location) -> Location:
        return builder.location if location is UNKNOWN else location  # A named op's body has none.

    uses = zip(body.args, used_arguments(body), strict=True)
    cloner = Cloner({arg: element(at) for at, (arg, is_used) in enumerate(uses) if is_used}, relocate)
    cloner.values.update({op.result: index(op["dim"]) for op in ops if op.name == "linalg.index"})
    builder.ops += cloner.ops(op for op in ops if op.name != "linalg.index")
    return [cloner[value] for value in end.operands]


def subscript(builder: Builder, expr: AffineExpr, index: Callable[[int], Value]) -> Value:
    """The value of one result of an indexing map."""
    if isinstance(expr, Dim):
        return index(expr.position)
    used = sorted(loops_in(expr))
    renumbered = [Dim(used.index(at)) if at in used else 0 for at in range(max(used, default=-1) + 1)]
    map = AffineMap(len(used), 0, (expr.substitute(renumbered),))
    return builder.create("affine.apply", [index(at) for at in used], attrs={"map": map}).result


@lru_cache(maxsize=1024)
def is_permutation(map: AffineMap) -> bool:
    """Whether the iterations and the operand's elements pair off one to one."""
    return len(map.results) == map.dims and set(map.results) == set(AffineMap.identity(map.dims).results)


def whole_outputs(body: Block, maps: Sequence[AffineMap], count: int) -> list[bool]:
    """For each of the `count` outputs, whether the op overwrites all of it and reads none of it."""
    pairs = list(zip(used_arguments(body), maps, strict=True))[len(maps) - count :]
    return [not is_used and is_permutation(map) for is_used, map in pairs]
