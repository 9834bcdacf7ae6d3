"""The heuristics of `Schedule.auto`. Each proposes ordinary steps, and goes without those that are refused."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorlab.scheduling.auto.loops import fuse, interchange, parallelize, unroll, vectorize
from tensorlab.scheduling.auto.products import tile_products

if TYPE_CHECKING:
    from tensorlab.scheduling.schedule import Schedule


def auto(schedule: Schedule) -> Schedule:
    for heuristic in tile_products, unroll, interchange, fuse, vectorize, parallelize:
        schedule = heuristic(schedule)
    return schedule
