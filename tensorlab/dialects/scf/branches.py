"""Ops that run one of their regions once: `if`, `index_switch` and `execute_region`."""

from __future__ import annotations

from collections import Counter
from functools import partial

import numpy as np

from tensorlab.dialects._integers import choose
from tensorlab.dialects._regions import (
    RESULTS,
    run_body,
    run_if,
    verify_arm,
    verify_if,
    verify_takes,
    verify_yields,
    yielded_types,
)
from tensorlab.dialects.scf.dialect import YIELD, scf
from tensorlab.ir import Block, Machine, Op, Region, Type, Values, counted, i64, require, types_of
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import BRANCH, REGION_FLOW
from tensorlab.syntax import Custom, Draft, Parser, Printer

scf.op(
    "if",
    "Runs its first region if the condition holds, and otherwise its second, if it has one.",
    operands={"condition": "i1"},
    results={"results*": "any"},
    regions={"thenRegion": YIELD, "elseRegion?": YIELD},
    traits="recursive implicit_terminator typed_regions",
    syntax=["$condition", RESULTS, "$thenRegion (`else` $elseRegion^)? attr-dict"],
    infer=yielded_types,
    verify=verify_if,
    run=run_if,
)
REGION_FLOW[scf.ops["if"]] = BRANCH


def _parse_cases(parser: Parser, draft: Draft) -> None:
    draft.all_results = parser.types() if parser.accept("->") else []
    cases, regions = [], []
    while parser.accept("case"):
        cases.append(parser.number(i64).value)
        regions.append(parser.region())
    if not parser.accept("default"):
        parser.expected("'case' or 'default'")
    draft.attrs["cases"], draft.regions = cases, [parser.region(terminator=YIELD), *regions]


def _show_cases(printer: Printer, op: Op) -> str:
    default, *regions = op.regions
    lines = [f" -> {printer.types(op.results)}" if op.results else ""]
    lines += [f"case {case} {printer.region(region)}" for case, region in zip(op["cases"], regions, strict=True)]
    return printer.newline.join([*lines, f"default {printer.region(default)}"])


def _verify_switch(op: Op) -> None:
    cases, (default, *regions) = op["cases"], op.regions
    require(len(cases) == len(regions), f"has {counted(len(cases), 'case')}, but regions for {len(regions)}.")
    for case, count in Counter(cases).items():
        require(count == 1, f"has the case {case} more than once.")
    verify_arm(op, default, "its default region")
    for case, region in zip(cases, regions, strict=True):
        verify_arm(op, region, f"its case {case}")


def _switch(machine: Machine, op: Op, key: Array) -> Values:
    position = np.int32(0)
    for number, case in enumerate(op["cases"], start=1):
        position = choose(machine.xp, key == case, np.int32(number), position)
    return machine.branch(position, [partial(machine.region, region) for region in op.regions])


scf.op(
    "index_switch",
    "Runs the case whose number is the operand, or else the default.",
    operands={"arg": "index"},
    results={"results*": "any"},
    attrs={"cases": "i64s"},
    regions={"defaultRegion": YIELD, "caseRegions*": YIELD},
    traits="recursive",
    syntax=["$arg attr-dict", Custom(_parse_cases, _show_cases, attrs=["cases"], glued=True)],
    infer=yielded_types,
    verify=_verify_switch,
    run=_switch,
)
REGION_FLOW[scf.ops["index_switch"]] = BRANCH


def _exits(region: Region) -> list[Block]:
    return [block for block in region.blocks if block.ops and block.terminator.name == YIELD]


def _infer_from_exit(op: Op) -> tuple[Type, ...] | None:
    return next((types_of(block.terminator.operands) for block in _exits(op.regions[0])), None)


def _verify_execute_region(op: Op) -> None:
    verify_takes(op.body, (), "its region")
    for block in _exits(op.regions[0]):
        verify_yields(block, types_of(op.results), "its region")


scf.op(
    "execute_region",
    "Runs its region once, which lets blocks and branches stand where only one block is allowed.",
    results={"results*": "any"},
    attrs={"no_inline": "flag"},
    regions={"region": None},
    traits="recursive transparent may_trap",  # Its blocks may loop for ever.
    syntax=[RESULTS, "(`no_inline` $no_inline^)? $region attr-dict"],
    infer=_infer_from_exit,
    verify=_verify_execute_region,
    run=run_body,
    safe=lambda op: len(op.regions[0].blocks) == 1,
)
REGION_FLOW[scf.ops["execute_region"]] = BRANCH
