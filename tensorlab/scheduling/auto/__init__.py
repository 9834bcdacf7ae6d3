"""The heuristics of `Schedule.auto`. Each proposes ordinary steps, and goes without those that are refused."""

from tensorlab.scheduling.auto.loops import fuse, interchange, parallelize, unroll, vectorize
from tensorlab.scheduling.auto.products import tile_products
from tensorlab.scheduling.plans import Plan


def auto(plan: Plan) -> Plan:
    for heuristic in tile_products, unroll, interchange, fuse, vectorize, parallelize:
        plan = heuristic(plan)
    return plan
