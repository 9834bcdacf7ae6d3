"""The order in which ops may run, as a flow for the dataflow solver."""

from __future__ import annotations

from collections.abc import Container

from tensorlab.analysis.dataflow import END, Flow, Jump, Point, Step
from tensorlab.ir import Op, Region
from tensorlab.ir.region_flow import OUTSIDE, region_flow, target_of


def flow_of(body: Region, steps: Container[Step]) -> Flow:
    """The ops in `steps` are its steps, whatever is inside them. Any other op counts only by its regions.

    `Point(op, n)` is the start of an op's region `n`, and `Point(op, OUTSIDE)` is just after the op.
    """
    flow: list[Flow] = []

    def add_region(region: Region, around: list[Op], onwards: Jump) -> None:
        for block in region.blocks:
            flow.append(Point(region, block.label) if block.label else [])
            for op in block.ops:
                if op in steps:
                    flow.append(op)
                elif op.regions:
                    add_op(op, [*around, op])
            flow.append(leaving(block.terminator, region, around) or onwards if block.ops else onwards)
        if not region.blocks:
            flow.append(onwards)

    def add_op(op: Op, around: list[Op]) -> None:
        def leaving_place(place: int) -> Jump:
            return Jump([Point(op, each) for each in region_flow(op).successors(op, place)])

        flow.append(leaving_place(OUTSIDE))
        for place, region in enumerate(op.regions):
            flow.append(Point(op, place))
            add_region(region, around, leaving_place(place))
        flow.append(Point(op, OUTSIDE))

    def leaving(end: Op, region: Region, around: list[Op]) -> Jump | None:
        if end.successors:
            return Jump([Point(region, label) for label in end.successors])
        if around and end.name in (catches := region_flow(target := target_of(end, around)).catches):
            return Jump([Point(target, catches[end.name])])
        return None

    add_region(body, [], Jump([END]))
    return flow
