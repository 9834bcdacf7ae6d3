"""Graphs, diffs and HTML.

A `Listing` is a program's text, an `Outline` groups its ops, and a `Drawing` makes a `Picture` of the groups; a
`comparison.Comparison` has text and pictures for the two sides of a diff.
`dot` and `layout` draw a picture, `texts` and `highlight` set a text, and a `View` puts them on a page.
"""

from __future__ import annotations

from typing import Any

from tensorlab.ir import Error
from tensorlab.ir.limits import without_collection
from tensorlab.view import markup
from tensorlab.view.graph.diagram import Graph

# Importing these registers their views.
from tensorlab.view.reports import (
    blames,
    catalogs,
    changes,
    dependences,
    iteration_spaces,
    lifetimes,
    memory_plans,
    native_code,
    optimizations,
    profiles,
    programs,
    reductions,
    schedules,
    syntax_trees,
    tapes,
    timings,
    traces,
    tunings,
    value_facts,
    vectorizations,
    verdicts,
)
from tensorlab.view.reports.base import view_of


def graph_of(subject: object, **options: Any) -> Graph:
    with without_collection():
        view = view_of(subject)
        for name in options:
            if name not in view.options:
                *first, last = view.options or [""]
                offer = (
                    f"Its options are {', '.join(first)} and {last}." if last else "Only a program's graph has options."
                )
                raise Error(f"graph() has no option {name!r}. {offer}")
        return Graph(view.picture(**options))


def bundle_of(subject: object) -> dict[str, str]:
    """What a notebook stores for the subject, by MIME type."""
    with without_collection():
        view = view_of(subject)
        return {"text/plain": view.text(), "text/html": markup.page(view.html())}
