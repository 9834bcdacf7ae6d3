"""The `simplify-bounds` pass."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from tensorlab.analysis.nests import Facts, Nest
from tensorlab.analysis.nests.simplifying import simplify, simplify_expr
from tensorlab.ir import Module
from tensorlab.rewrite import Log, register
from tensorlab.transforms._nests import rewrite_nests


@register("simplify-bounds")
def simplify_bounds(module: Module, log: Log) -> Module:
    """Decides comparisons, branches, divisions and negative indices from loop bounds, guards and assumptions."""

    def simplified(nest: Nest) -> Nest | None:
        facts = reduce(Facts.after, nest.body, Facts())
        body, results = simplify(nest.body), tuple(simplify_expr(result, facts) for result in nest.results)
        return None if (body, results) == (nest.body, nest.results) else replace(nest, body=body, results=results)

    return rewrite_nests(module, log, "simplify-bounds", simplified)
