"""A plan says where each alternative is to act. A candidate is the pipeline that follows from it, and its result."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tensorlab.ir import Module
from tensorlab.passes.stablehlo.sites import site_of
from tensorlab.rewrite import Pipeline, Step, Trace, trace
from tensorlab.timing.optimizing.alternatives import Alternative, Stage


class Change(NamedTuple):
    alternative: Alternative
    where: str = ""
    """A site, a kind of layer, or nothing for the whole model."""
    is_on: bool = True

    def __str__(self) -> str:
        return f"{'' if self.is_on else 'no '}{self.alternative.name}{self.where and ' at '}{self.where}"


def kind_in(where: str) -> str:
    return where.partition(":")[0]


def _widening(where: str) -> tuple[str, str, str]:
    return where, kind_in(where), ""


@dataclass(frozen=True)
class Plan:
    """What is said of a site overrules what is said of its kind. So a plan still holds when sites change shape."""

    switches: Mapping[tuple[Alternative, str], bool] = field(default_factory=dict)

    def has(self, alternative: Alternative, where: str = "") -> bool:
        keys = ((alternative, each) for each in _widening(where))
        return next((self.switches[key] for key in keys if key in self.switches), False)

    def changed(self, changes: Iterable[Change]) -> Plan:
        switches = dict(self.switches)
        for alternative, where, is_on in changes:
            switches = {k: x for k, x in switches.items() if k[0] is not alternative or where not in _widening(k[1])}
            switches[alternative, where] = is_on
        return Plan(switches)

    def at(self, alternative: Alternative, module: Module) -> str | None:
        """The shortest value of its option `at`, or `None` if it is to act nowhere."""
        if not alternative.kinds:
            return "" if self.has(alternative) else None
        if not any(is_on and other is alternative for (other, _), is_on in self.switches.items()):
            return None
        sites = [site for site in dict.fromkeys(map(site_of, module.walk())) if site]
        sites = [site for site in sites if kind_in(site) in alternative.kinds]
        chosen = [site for site in sites if self.has(alternative, site)]
        partial = {kind_in(site) for site in sites if site not in chosen}
        names = dict.fromkeys(site if kind_in(site) in partial else kind_in(site) for site in chosen)
        return None if not chosen else ",".join(names) if partial else ""


@dataclass(frozen=True, eq=False)
class Candidate:
    plan: Plan
    module: Module
    acting: Mapping[Alternative, frozenset[str]]
    """The alternatives that changed the program. Those that take `at` have the sites that they replaced."""
    reaching: Mapping[Alternative, Module]
    """The program that each alternative was given, or would have been."""
    traces: Mapping[tuple[Module, Stage, str], Trace]
    """Of each stage that ran, in order. Another candidate need not run it again on the same program."""

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for each in self.traces.values() for step in each.steps if step.after is not step.before)

    @property
    def key(self) -> Hashable:
        """Equal for candidates with the same result."""
        return frozenset(self.acting.items())

    def acts(self, alternative: Alternative, where: str) -> bool:
        sites = self.acting.get(alternative)
        return sites is not None and (not where or any(where in _widening(site) for site in sites))


def built(module: Module, stages: Sequence[Stage], plan: Plan, like: Candidate | None = None) -> Candidate:
    acting: dict[Alternative, frozenset[str]] = {}
    reaching: dict[Alternative, Module] = {}
    traces: dict[tuple[Module, Stage, str], Trace] = {}

    def after(stage: Stage, at: str, pipeline: Pipeline) -> Module:
        key = module, stage, at
        traces[key] = (like and like.traces.get(key)) or trace(module, pipeline)
        return traces[key].module

    for stage in stages:
        if isinstance(stage, str):
            module = after(stage, "", stage)
        elif not (stage.own and stage in acting):
            reaching[stage] = module
            if (at := plan.at(stage, module)) is not None:
                module = after(stage, at, stage.pipeline(at))
                if module is not reaching[stage]:
                    acting[stage] = _replaced_sites(traces[reaching[stage], stage, at]) if stage.kinds else frozenset()
    return Candidate(plan, module, acting, reaching, traces)


def _replaced_sites(done: Trace) -> frozenset[str]:
    removed = (op for step in done.steps for rewrite in step.rewrites for op in rewrite.removed)
    return frozenset(filter(None, map(site_of, removed)))
