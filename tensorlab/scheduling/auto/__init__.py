"""The heuristics of `Schedule.auto`. Each proposes ordinary steps, and goes without those that are refused."""

from collections.abc import Callable
from functools import partial

from tensorlab.scheduling.auto.edges import separate_edges
from tensorlab.scheduling.auto.fusion import fuse
from tensorlab.scheduling.auto.loops import interchange, interleave, parallelize, unroll, vectorize
from tensorlab.scheduling.auto.products import tile_products
from tensorlab.scheduling.auto.sweeps import skew, tile_in_waves
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.steps.inlining import drop_temporaries


def _drop(plan: Plan) -> Plan:
    after = plan.then(drop_temporaries)
    return plan if after.draft is plan.draft else after


_HEURISTICS: list[Callable[[Plan], Plan]] = [
    _drop,
    tile_products,
    unroll,
    partial(interchange, may_cut=False),
    fuse,
    _drop,
    interchange,
    skew,
    separate_edges,
    vectorize,
    interleave,
    tile_in_waves,
    parallelize,
]


def auto(plan: Plan) -> Plan:
    for heuristic in _HEURISTICS:
        plan = heuristic(plan)
    return plan
