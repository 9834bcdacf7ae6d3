"""The `simplify-bounds` pass."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from tensorlab.ir import Module
from tensorlab.loops import Facts, Nest
from tensorlab.loops.cleanup import tighten_ranges
from tensorlab.loops.simplifying import simplify, simplify_expr
from tensorlab.passes.loop.nests import clean_nests, rewrite_nests
from tensorlab.rewrite import Log


def simplify_bounds(module: Module, log: Log, *, ranges: bool = True) -> Module:
    """Decides comparisons, branches, divisions and negative indices from loop bounds, guards and assumptions.

    Unless `ranges` is false, a guard around the whole body of a loop then becomes part of the loop's bounds.
    """

    def simplified(nest: Nest) -> Nest | None:
        facts = reduce(Facts.after, nest.body, Facts())
        body, results = simplify(nest.body), tuple(simplify_expr(result, facts) for result in nest.results)
        return None if (body, results) == (nest.body, nest.results) else replace(nest, body=body, results=results)

    module = rewrite_nests(module, log, "simplify-bounds", simplified)
    return clean_nests(module, log, tighten_ranges) if ranges else module
