"""Loop programs that are too large to interpret. They are compiled instead, if they are sure to end."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tensorlab.conversions.vectorize_loops.ranges import Ranges, longest, within
from tensorlab.dialects.loop.dialect import PARALLEL, VECTORIZE
from tensorlab.ir import IndexType, IntegerType, Module, UnsupportedError
from tensorlab.ir.machine import Array
from tensorlab.loops import Body, Effect, Loop, Nest, While, walk
from tensorlab.loops.polyhedral import Model
from tensorlab.loops.specialising import read_for
from tensorlab.passes.flattening import flattened

MAX_COMPILED_STEPS = 10**11


def nest_for(module: Module, name: str, args: Sequence[Array]) -> Nest | None:
    """With the sizes and the integers of this call. `None` if it cannot be read as loop nests."""
    types = [arg.type for arg in module[name].body.args]
    fixed = {at: int(args[at]) for at, type in enumerate(types) if isinstance(type, IndexType | IntegerType)}
    try:
        return read_for(flattened(module, name), name, [np.shape(arg) for arg in args], fixed)
    except UnsupportedError:
        return None


def steps_at_most(body: Body, ranges: Ranges) -> float:
    """Roughly how many ops run. Infinite if only running it can tell."""
    steps = 0.0
    for statement in body:
        if isinstance(statement, While) or (isinstance(statement, Effect) and _may_loop(statement)):
            return math.inf
        steps += 1 + sum(1 for expr in statement.expressions for part in expr.walk() if part.parts)
        if isinstance(statement, Loop):
            if (span := longest(statement, ranges)) > 0:
                inside = steps_at_most(statement.body, within(statement, ranges))
                steps += span / (statement.step.number or 1) * (1 + inside)
        else:
            steps += max((steps_at_most(inner, ranges) for inner in statement.bodies), default=0)
    return steps


def _may_loop(effect: Effect) -> bool:
    return any(not op.decl.traits.isdisjoint(("loop", "call")) for op in (effect.op, *effect.op.walk()))


def may_race(nest: Nest) -> bool:
    """Whether only the reference backend can tell if the iterations of some parallel loop conflict."""
    # These ops state their reductions, so an update of memory that commutes is still a race in them.
    places = {op.location for op in nest.function.walk() if "parallel" in op.decl.traits}
    loops = (each for each in walk(nest.body) if isinstance(each, Loop))
    parallel = [loop for loop in loops if loop.location in places or {PARALLEL, VECTORIZE} & loop.marks.keys()]
    if not parallel or any(loop.no_deps for loop in parallel):
        return bool(parallel)
    analysis = Model(nest.body)
    return any(
        not dependence.commutes or (loop.location in places and not dependence.buffer.is_variable)
        for loop in parallel
        for dependence in analysis.carried_by(loop)
    )
