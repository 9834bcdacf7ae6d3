"""Graphs, diffs and HTML.

A `Listing` is a program's text, an `Outline` groups its ops, and a `Drawing` makes a `Picture` of the groups; a
`comparison.Comparison` has text and pictures for the two sides of a diff.
`dot` and `layout` draw a picture, `texts` and `highlight` set a text, and a `View` puts them on a page.
"""

from __future__ import annotations

from typing import Any, Protocol

from tensorlab.analysis.diff import Diff
from tensorlab.analysis.lifetimes import Lifetimes
from tensorlab.analysis.memory_plan import MemoryPlan
from tensorlab.analysis.value_facts import ValueFacts
from tensorlab.autodiff.report import TapeReport
from tensorlab.backends.native.code import NativeCode
from tensorlab.checking import Blame, Verdict
from tensorlab.conversions.vectorize_loops.report import Vectorization
from tensorlab.frontends.toy import ast
from tensorlab.ir import Block, Error, Module, Op, Region, Value
from tensorlab.ir.limits import without_collection
from tensorlab.loops.polyhedral.report import DependenceReport
from tensorlab.loops.polyhedral.spaces import IterationSpace
from tensorlab.rewrite import Catalog, Rewrite, Step, Trace
from tensorlab.scheduling import Schedule
from tensorlab.timing import Comparison, Timings, Tuning
from tensorlab.view import markup
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.picture import Picture
from tensorlab.view.reports.blames import BlameView
from tensorlab.view.reports.catalogs import CatalogView
from tensorlab.view.reports.changes import DiffView, RewriteView
from tensorlab.view.reports.dependences import DependencesView
from tensorlab.view.reports.iteration_spaces import IterationSpaceView
from tensorlab.view.reports.lifetimes import LifetimesView
from tensorlab.view.reports.memory_plans import MemoryPlanView
from tensorlab.view.reports.native_code import NativeCodeView
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.reports.schedules import ScheduleView
from tensorlab.view.reports.syntax_trees import SyntaxTreeView
from tensorlab.view.reports.tapes import TapeView
from tensorlab.view.reports.timings import ComparisonView, TimingsView
from tensorlab.view.reports.traces import TraceView
from tensorlab.view.reports.tunings import TuningView
from tensorlab.view.reports.value_facts import ValueFactsView
from tensorlab.view.reports.vectorizations import VectorizationView
from tensorlab.view.reports.verdicts import VerdictView


class View(Protocol):
    def picture(self) -> Picture: ...

    def text(self) -> str:
        """The same on every run and every machine: no times, addresses or layout."""

    def html(self) -> str: ...


def view_of(subject: object) -> View:
    match subject:
        case ProgramView():
            return subject
        case Module() | Op() | Region() | Block() | Value():
            return ProgramView(subject)
        case Diff():
            return DiffView(subject)
        case Schedule():
            return ScheduleView(subject)
        case Trace():
            return TraceView(subject)
        case Step():
            return TraceView(Trace(subject.before, subject.after, (subject,)))
        case Rewrite():
            return RewriteView(subject)
        case Verdict():
            return VerdictView(subject, stands_alone=True)
        case Blame():
            return BlameView(subject)
        case MemoryPlan():
            return MemoryPlanView(subject)
        case Timings():
            return TimingsView(subject)
        case Comparison():
            return ComparisonView(subject)
        case Tuning():
            return TuningView(subject)
        case DependenceReport():
            return DependencesView(subject)
        case IterationSpace():
            return IterationSpaceView(subject)
        case TapeReport():
            return TapeView(subject)
        case Lifetimes():
            return LifetimesView(subject)
        case NativeCode():
            return NativeCodeView(subject)
        case Vectorization():
            return VectorizationView(subject)
        case ValueFacts():
            return ValueFactsView(subject)
        case Catalog():
            return CatalogView(subject)
        case ast.Node():
            return SyntaxTreeView(subject)
    raise Error(f"there is no view of a {type(subject).__name__}.")


def graph_of(subject: object, **options: Any) -> Graph:
    """The options are those of `ProgramView.picture`."""
    with without_collection():
        view = view_of(subject)
        known = ("kind", "expand") if isinstance(view, ProgramView) else ()
        for name in options:
            if name not in known:
                offer = "Its options are kind and expand." if known else "Only a program's graph has options."
                raise Error(f"graph() has no option {name!r}. {offer}")
        return Graph(view.picture(**options))


def bundle_of(subject: object) -> dict[str, str]:
    """What a notebook stores for the subject, by MIME type."""
    with without_collection():
        view = view_of(subject)
        return {"text/plain": view.text(), "text/html": markup.page(view.html())}
