"""`linalg.contract`: a sum of products whose maps are given, as the subscripts of an `einsum` are."""

from __future__ import annotations

from tensorlab.dialects.linalg.bodies import multiply_add
from tensorlab.dialects.linalg.dialect import CAST, MAPS
from tensorlab.dialects.linalg.implied import Computation, declare_implied
from tensorlab.dialects.linalg.structure import PARALLEL, REDUCTION, Indexing, projected_loops
from tensorlab.ir import Op, VerifyError, require


def _indexing(op: Op) -> Indexing:
    maps = op["indexing_maps"]
    kept = projected_loops(maps[-1]) or ()
    return Indexing(maps, tuple([PARALLEL if loop in kept else REDUCTION for loop in range(maps[-1].dims)]))


def _verify(op: Op) -> None:
    maps, loops = op["indexing_maps"], []
    require(len(maps) == 3, f"needs 3 indexing maps, but has {len(maps)}.")
    for map in maps:
        require(projected_loops(map) is not None, f"needs each subscript to be another loop, but has {map}.")
        loops.append(set(projected_loops(map) or ()))
    left, right, kept = loops
    if lone := (left ^ right) - kept:
        raise VerifyError(f"sums over d{min(lone)}, which only one of its inputs has.")
    require(left & right - kept, "needs a loop to sum over, which both inputs have and the output lacks.")


declare_implied(
    "contract",
    "Adds to its output the products of its two inputs, summed over each loop that the output's map lacks.",
    _indexing,
    lambda op: Computation(2, multiply_add),
    attrs={"indexing_maps": MAPS, "cast?": CAST},
    traits="contraction",
    verify=_verify,
)
