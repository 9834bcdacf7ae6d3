"""The one meaning of all structured ops, on tensors and memrefs, for NumPy and JAX alike.

It is that of the nest of loops, which `points` runs as it stands. But most ops can run on whole arrays, in which each
loop is an axis: `tiling` decides how much of each loop to take at once, and `sweep` runs the body on those tiles.
"""

from __future__ import annotations

from tensorlab.dialects.linalg.running.bounds import checked_sizes
from tensorlab.dialects.linalg.running.lanes import lanewise_body
from tensorlab.dialects.linalg.running.overlap import has_overlap
from tensorlab.dialects.linalg.running.points import run_points
from tensorlab.dialects.linalg.running.sweep import Sweep
from tensorlab.dialects.linalg.running.tiling import plan_for
from tensorlab.dialects.linalg.structure import Structure, is_array, shape_of
from tensorlab.ir import Machine, TensorType, Values


def run_structure(machine: Machine, structure: Structure, operands: Values) -> Values:
    pairs = list(zip(structure.operands, operands, strict=True))
    shapes = tuple(
        [tuple(given.shape[: len(shape_of(each.type))]) if is_array(each.type) else () for each, given in pairs]
    )
    sizes = checked_sizes(machine, structure, shapes)
    if 0 in sizes:
        return tuple([given for each, given in pairs[len(structure.inputs) :] if isinstance(each.type, TensorType)])
    body = lanewise_body(structure.body)
    plan = body and plan_for(body, structure.maps, shapes, sizes)
    if plan and plan.is_regrouped and any(plan.reduced) and not machine.may_regroup:
        plan = None
    if body and plan and not has_overlap(machine, structure, operands, body, plan):
        return Sweep(machine, structure, operands, body, plan).run()
    return run_points(machine, structure, operands, sizes)
