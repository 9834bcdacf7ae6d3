"""Checking, before a structured op runs, that its loops have sizes and stay inside its operands."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from tensorlab.dialects._shaped import misfit_if
from tensorlab.dialects.linalg.structure import Structure, loop_places, loop_sizes, loops_in
from tensorlab.ir import Machine
from tensorlab.ir.affine import AffineExpr
from tensorlab.ir.affine_maps import AffineMap

Sizes = tuple[int, ...]


def checked_sizes(machine: Machine, structure: Structure, shapes: tuple[Sizes, ...]) -> Sizes:
    sizes = tuple(loop_sizes(structure, shapes))
    fault = _fault(structure.maps, shapes, sizes)
    misfit_if(machine, bool(fault), fault)
    return sizes


@lru_cache(maxsize=1024)
def _fault(maps: tuple[AffineMap, ...], shapes: tuple[Sizes, ...], sizes: Sizes) -> str:
    for loop, ((first, _), *others) in enumerate(loop_places(maps)):
        for operand, axis in others:
            if shapes[operand][axis] != sizes[loop]:
                return (
                    f"has two sizes for its loop d{loop}: {sizes[loop]} from its operand #{first}, of shape"
                    f" {shapes[first]}, and {shapes[operand][axis]} from #{operand}, of shape {shapes[operand]}."
                )
    for operand, (map, shape) in enumerate(zip(maps, shapes, strict=True)) if all(sizes) else ():
        for axis, (subscript, size) in enumerate(zip(map.results, shape, strict=True)):
            for reached in _extremes(subscript, sizes):
                if not 0 <= reached < size:
                    return f"reaches {reached} in dimension {axis} of its operand #{operand}, whose shape is {shape}."
    return ""


def _extremes(subscript: AffineExpr, sizes: Sizes) -> tuple[int, int]:
    if linear := subscript.linear():
        spans = [step * (sizes[loop.position] - 1) for loop, step in linear.terms.items()]
        below, above = sum(span for span in spans if span < 0), sum(span for span in spans if span > 0)
        return linear.constant + below, linear.constant + above
    own = loops_in(subscript)
    reached = subscript.evaluate(
        np.indices([size if loop in own else 1 for loop, size in enumerate(sizes)], sparse=True)
    )
    return int(np.min(reached)), int(np.max(reached))
